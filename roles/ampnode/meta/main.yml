---
galaxy_info:
  standalone: false
  description: Inspect a node and plan its settings
