---
argument_specs:
  main:
    short_description: Install the ampnode command on the node
    options:
      node_user:
        description: >-
          Who may record a verdict on the node besides root. Unless `gate_user` is set, a gate that root starts there
          trains as this user. By default the user that Ansible logs in as; in an image, root.
        type: str
        default: ""
      node_group:
        description: A group whose members may record a verdict too, for administrators who log in under their own names.
        type: str
        default: ""
