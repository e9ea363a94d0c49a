---
provisioner:
  inventory:
    group_vars:
      all:
        ampnode_open_files: 65535
