---
galaxy_info:
  standalone: false
  description: Judge whether a node trains in mixed precision, and stop the host if it does not
# Ansible would drop a second gate in one play.
allow_duplicates: true
