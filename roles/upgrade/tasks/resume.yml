---
- name: Make sure that no other run has taken the node over
  ampnode_upgrade:
    step: confirm
    run: "{{ __upgrade_need.run }}"
    prefix: "{{ ampnode_prefix }}"

- name: Take jobs again
  ansible.builtin.import_role:
    name: scheduler
    tasks_from: resume

- name: Discard the journal and the kept packages
  ampnode_upgrade:
    step: leave
    run: "{{ __upgrade_need.run }}"
    prefix: "{{ ampnode_prefix }}"
