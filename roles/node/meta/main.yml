---
galaxy_info:
  standalone: false
  description: Install the ampnode command on the node
dependencies:
  - role: ampnode
    tags: [always]
