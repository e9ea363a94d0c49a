---
provisioner:
  inventory:
    group_vars:
      all:
        ampnode_pytorch_version: "2.13.0"
        pytorch_index_url: file:///srv/index
