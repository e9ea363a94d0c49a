---
- name: Ask the scheduler about the node
  ampnode_scheduler:
    action: look
    settings: "{{ __scheduler_settings }}"
    prefix: "{{ ampnode_prefix | default('') }}"
  register: __scheduler
