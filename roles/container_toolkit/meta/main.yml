---
galaxy_info:
  standalone: false
  description: Install NVIDIA's container toolkit, with CDI
dependencies:
  - role: ampnode
    tags: [always]
