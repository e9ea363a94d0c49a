---
- name: Plan the upgrade, whatever tags were asked for
  tags: [always]
  block:
    - name: Know the gate's variables
      ansible.builtin.import_role:
        name: gate
        tasks_from: defaults

    - name: Refuse a gate that could not tell a bad stack from a good one
      ansible.builtin.assert:
        that:
          - gate_level != 'health'
          - 0 < upgrade_max_slowdown | float <= 1
        fail_msg: >-
          An upgrade needs a gate_level that trains (it is {{ gate_level }}), and an upgrade_max_slowdown above 0 and up
          to 1, such as 0.1 for 10% (it is {{ upgrade_max_slowdown }}).
        quiet: true

    - name: Copy the lock, which stays as it is until a node has passed
      ampnode_rollout:
        step: draft
        lock: "{{ ampnode_lock }}"
      register: __upgrade_draft

    - name: Find out what would change
      ansible.builtin.import_tasks: survey.yml
