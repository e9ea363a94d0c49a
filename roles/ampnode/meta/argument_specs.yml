---
argument_specs:
  main:
    short_description: Inspect a node and plan its settings
    options:
      ampnode_prefix:
        description: >-
          An absolute folder to write under instead of `/`. With one, no root is needed and nothing is put in force.
        type: str
        default: ""
      ampnode_pytorch_version:
        description: The release, in quotes. With no patch number, the newest patch at the time of installing.
        type: raw
        default: "2.13.0"
      ampnode_open_files:
        description: The least limit on open files for every login. A higher limit is never lowered.
        type: int
        default: 65535
      ampnode_sysctl:
        description: Keys to add to the planned ones or to override. A value of null leaves a key alone.
        type: dict
        default: {}
      ampnode_transparent_hugepages:
        description: "`auto` keeps `always` where the host has it, and sets `madvise` elsewhere."
        type: str
        choices: [auto, always, madvise, never]
        default: auto
      ampnode_hugepages_pool:
        description: The size of a static pool, such as `16G`; at most half of the memory. 0 leaves pools alone.
        type: str
        default: "0"
      ampnode_hugepages_page_size:
        description: The size of the pool's pages, such as `2M` or `1G`.
        type: str
        default: 2M
      ampnode_nccl_interface:
        description: The interface for NCCL's sockets. By default that of the default route, unless another is faster.
        type: str
        default: ""
      ampnode_nccl_settings:
        description: Lines to add to `nccl.conf` or to override. A value of null leaves a line out.
        type: dict
        default: {}
