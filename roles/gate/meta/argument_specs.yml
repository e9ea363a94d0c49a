---
argument_specs:
  main:
    short_description: Judge whether a node trains in mixed precision, and stop the host if it does not
    options:
      gate_level:
        description: How deep to look. `health` starts no job.
        type: str
        choices: [health, quick, standard, deep]
        default: standard
      gate_python:
        description: The interpreter to judge. By default, the one that the `pytorch` role installs.
        type: str
      gate_framework:
        description: What to train with.
        type: str
        choices: [pytorch]
        default: pytorch
      gate_rehearse:
        description: Where there is no GPU, run the job on the CPU. Such a node is a go, but never ready.
        type: bool
        default: false
      gate_expect_gpus:
        description: Fail unless NVML shows this many GPUs.
        type: raw
      gate_strict:
        description: Make the verdict `warn` a no go.
        type: bool
        default: false
      gate_timeout:
        description: Seconds for the whole gate. By default the level's.
        type: raw
      gate_allow_busy:
        description: Also load GPUs that run someone's job.
        type: bool
        default: false
      gate_seed:
        description: Seed of the job's model and data.
        type: int
        default: 0
      gate_user:
        description: Who runs the job. By default the user that Ansible logs in as; any other needs sudo.
        type: str
        default: ""
      gate_login:
        description: Start the job in a new login. When false, it inherits Ansible's own user and environment.
        type: bool
        default: true
      gate_report_dir:
        description: Where the controller writes the reports. A relative folder lies in its working folder.
        type: str
        default: reports
