---
- name: Install the command, with the variables and the lock that it goes by
  ampnode_node:
    prefix: "{{ ampnode_prefix }}"
    # The builder's user may be gone from the image, and its id given to anyone.
    user: "{{ node_user or ('root' if ampnode_image | bool and ampnode_prefix == '' else '') }}"
    group: "{{ node_group }}"
    wishes: "{{ __ampnode_wishes }}"
    storage: "{{ __ampnode_storage_wishes }}"
    lock: "{{ __ampnode_lock | default(ampnode_lock) }}"
  register: node_outcome
