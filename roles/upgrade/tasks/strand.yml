---
- name: See how far it came
  ampnode_upgrade:
    step: confirm
    run: "{{ __upgrade_need.run }}"
    prefix: "{{ ampnode_prefix }}"
  register: __upgrade_journal

- name: Note the outcome
  ansible.builtin.set_fact:
    upgrade_outcome:
      state: "{{ 'unchanged' if __upgrade_journal.stage == 'draining' else 'out_of_service' }}"
      msg: "{{ __upgrade_words[__upgrade_journal.stage] }}: {{ __upgrade_failure }}"
  vars:
    __upgrade_words:
      draining: It is unchanged and in service
      judging: It is unchanged, and stays drained since it fails the gate as it is
      changing: It stays drained until a run has finished its change
      rolling_back: "It stays drained. The new stack failed ({{ __upgrade_journal.why }}), and so did the way back"

- name: Return a node that was neither judged nor changed
  ansible.builtin.import_tasks: resume.yml
  when: upgrade_outcome.state == 'unchanged'

- name: Tell the scheduler why it stays out
  ansible.builtin.import_role:
    name: scheduler
    tasks_from: drain
  vars:
    __scheduler_reason: "{{ upgrade_outcome.msg }}"
  when: upgrade_outcome.state == 'out_of_service'
