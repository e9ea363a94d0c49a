---
namespace: ampnode
name: gpu
version: 0.1.0
readme: README.md
authors:
  - The ampnode project
description: Take a GPU server from a fresh OS to a node that is proven to train in mixed precision.
tags: [linux, infrastructure, nvidia, gpu, pytorch]
# Never list the target of a link in plugins/: it would install as a dangling link.
build_ignore:
  - ".*"
  - "*/.*"
  - "*.lock"
  - "*.log"
  - "*.tar.gz"
  - "*.whl"
  - "*~"
  - "*reports"
  - Makefile
  - ansible.cfg
  - benchmarks
  - dist
  - group_vars
  - host_vars
  - inventories
  - locks
  - molecule
  - pyproject.toml
  - tests
  - tools
