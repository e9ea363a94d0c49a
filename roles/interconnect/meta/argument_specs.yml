---
argument_specs:
  main:
    short_description: Write NCCL's settings
    description: Its variables are those of the ampnode role.
    options: {}
