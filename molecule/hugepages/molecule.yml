---
provisioner:
  inventory:
    group_vars:
      all:
        ampnode_transparent_hugepages: always
        ampnode_hugepages_pool: 64MiB
