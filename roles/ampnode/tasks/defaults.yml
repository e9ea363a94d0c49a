---
# No task: importing this gives a role the defaults, with no inspection.
[]
