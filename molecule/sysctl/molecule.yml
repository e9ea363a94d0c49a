---
provisioner:
  inventory:
    group_vars:
      all:
        ampnode_sysctl:
          net.ipv4.tcp_keepalive_probes: 4
          net.ipv4.tcp_rmem: 4096  131072  33554432
          vm.no_such_key: 1
