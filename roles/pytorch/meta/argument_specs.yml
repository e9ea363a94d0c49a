---
argument_specs:
  main:
    short_description: Install PyTorch into an environment of its own
    options:
      pytorch_index_url:
        description: >-
          The package index, such as `https://download.pytorch.org/whl/cu128`. By default, whatever pip is
          configured to use on the node.
        type: str
        default: ""
      pytorch_python:
        description: The interpreter that the environment is made from.
        type: str
        default: python3
