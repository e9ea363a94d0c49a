---
galaxy_info:
  standalone: false
  description: Install Slurm's health check, prolog and epilog
dependencies:
  - role: node
