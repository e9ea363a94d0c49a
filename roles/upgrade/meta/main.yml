---
galaxy_info:
  standalone: false
  description: Drain a node, take it to the planned stack, and take it back unless it passes
