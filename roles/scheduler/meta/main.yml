---
galaxy_info:
  standalone: false
  description: Drain a node, wait for its jobs, and return it to service
