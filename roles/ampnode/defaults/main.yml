---
ampnode_prefix: ""
ampnode_pytorch_version: "2.13.0"
ampnode_open_files: 65535
ampnode_sysctl: {}
ampnode_transparent_hugepages: auto
ampnode_hugepages_pool: "0"
ampnode_hugepages_page_size: 2M
ampnode_nccl_interface: ""
ampnode_nccl_settings: {}
