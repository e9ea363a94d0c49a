---
# What `make try` uses: no root, and nothing written outside the checkout.
ampnode_prefix: "{{ (inventory_dir ~ '/../../.try') | realpath }}"
ampnode_pytorch_version: "2.13.0"
pytorch_python: "{{ ansible_playbook_python }}"
gate_level: quick
gate_rehearse: true
gate_login: false
