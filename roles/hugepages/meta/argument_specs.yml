---
argument_specs:
  main:
    short_description: Turn on transparent huge pages and reserve a static pool
    description: Its variables are those of the ampnode role.
    options: {}
