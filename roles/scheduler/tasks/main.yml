---
- name: Look at the scheduler
  ansible.builtin.import_tasks: look.yml
