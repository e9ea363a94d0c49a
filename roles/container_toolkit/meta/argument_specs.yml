---
argument_specs:
  main:
    short_description: Install NVIDIA's container toolkit, with CDI
    options:
      container_toolkit_version:
        description: A release such as `"1.20"` or `"1.20.0"`. By default one that works is kept, or else the newest is installed.
        type: str
        default: ""
      container_toolkit_allow_restart:
        description: Restart Docker, and let the toolkit's packages reload systemd, though containers run.
        type: bool
        default: false
