---
- name: Install the packages
  ansible.builtin.import_tasks: ../../stack/tasks/packages.yml
  vars:
    __stack_roles: [cuda]

- name: Put this toolkit on the path of every login
  ansible.builtin.import_tasks: ../../ampnode/tasks/save.yml
  vars:
    __ampnode_work: "{{ __stack_plan.install.files.cuda }}"
