---
argument_specs:
  main:
    short_description: Raise the limits of logins on open files and locked memory
    description: Its variables are those of the ampnode role.
    options: {}
