---
galaxy_info:
  standalone: false
  description: Set kernel parameters for training
dependencies:
  - role: ampnode
    tags: [always]
