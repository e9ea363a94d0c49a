---
- name: Hold back the nodes that follow
  ansible.builtin.group_by:
    key: ampnode_begun
  changed_when: false

- name: Open the journal, or go on with the one that is there
  ampnode_upgrade:
    step: enter
    run: "{{ __upgrade_need.run }}"
    prefix: "{{ ampnode_prefix }}"
  register: __upgrade_journal

- name: Find the scheduler
  ansible.builtin.import_role:
    name: scheduler
    tasks_from: look

- name: Say that nothing keeps new jobs away
  ansible.builtin.debug:
    msg: No scheduler was found, so nothing keeps new jobs off this node. Name your commands in scheduler_drain_command.
  when: __scheduler.kind == 'none' and scheduler_kind != 'none'

- name: Take no new job
  ansible.builtin.import_role:
    name: scheduler
    tasks_from: drain
  vars:
    __scheduler_reason: its stack is being changed

# With no scheduler, site.yml does not wait: the install roles refuse to disturb a job.
- name: Wait for the jobs
  ansible.builtin.import_role:
    name: scheduler
    tasks_from: wait
  vars:
    __scheduler_seconds: "{{ upgrade_wait }}"
  when: __upgrade_keeps_way_back | bool or __scheduler.kind != 'none'
