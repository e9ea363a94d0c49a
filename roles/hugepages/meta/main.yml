---
galaxy_info:
  standalone: false
  description: Turn on transparent huge pages and reserve a static pool
dependencies:
  - role: ampnode
    tags: [always]
