---
galaxy_info:
  standalone: false
  description: Write NCCL's settings
dependencies:
  - role: ampnode
    tags: [always]
