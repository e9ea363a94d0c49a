---
argument_specs:
  main:
    short_description: What the pytorch, jax and tensorflow roles share
    description: It is not for use alone.
    options:
      framework_wheel_cache:
        description: >-
          A folder on the node that keeps the downloaded wheels. Where nodes share it, one downloads for all. Whoever can
          write there decides what they install. By default no wheel is kept.
        type: str
        default: ""
