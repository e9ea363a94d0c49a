---
gate_level: standard
gate_python: "{{ ampnode_prefix | default('') }}/opt/ampnode/pytorch/current/bin/python"
gate_framework: pytorch
gate_rehearse: false
gate_expect_gpus: null
gate_strict: false
gate_timeout: null
gate_allow_busy: false
gate_seed: 0
gate_user: ""
gate_login: true
gate_report_dir: reports
