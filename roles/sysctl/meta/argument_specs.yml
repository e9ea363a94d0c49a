---
argument_specs:
  main:
    short_description: Set kernel parameters for training
    description: Its variables are those of the ampnode role.
    options: {}
