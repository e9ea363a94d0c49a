---
galaxy_info:
  standalone: false
  description: Give the node's metrics to Prometheus
dependencies:
  - role: ampnode
    tags: [always]
