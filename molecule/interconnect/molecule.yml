---
provisioner:
  inventory:
    group_vars:
      all:
        ampnode_nccl_settings:
          NCCL_IB_SL: 1
