---
galaxy_info:
  standalone: false
  description: Raise the limits of logins on open files and locked memory
dependencies:
  - role: ampnode
    tags: [always]
