---
- name: Take the node out of service, and bring it back only through the gate
  become: "{{ __upgrade_becomes }}"
  vars:
    __scheduler_holder: upgrade
  block:
    - name: Drain it
      ansible.builtin.import_tasks: drain.yml
      tags: [always]

    - name: Change it
      ansible.builtin.include_tasks: change.yml
      when: __upgrade_journal.stage != 'rolling_back'
      tags: [always]

    - name: Take it back
      ansible.builtin.include_tasks:
        file: rollback.yml
        apply:
          tags: [always]
      when: __upgrade_journal.stage == 'rolling_back'
      tags: [always]

    - name: Return it to service
      ansible.builtin.import_tasks: resume.yml
      tags: [always]

    - name: Note the outcome
      ansible.builtin.set_fact:
        upgrade_outcome:
          state: "{{ 'rolled_back' if __upgrade_journal.why else 'upgraded' }}"
          msg: >-
            {{ 'It has its earlier stack again, and passed the gate. The new stack failed: '
               ~ __upgrade_journal.why if __upgrade_journal.why else 'It passed with the new stack.' }}
      tags: [always]

    - name: Let the rollout go on
      ansible.builtin.group_by:
        key: ampnode_upgraded
      changed_when: false
      when: upgrade_outcome.state == 'upgraded'
      tags: [always]
  rescue:
    - name: Leave it where it does no harm
      ansible.builtin.import_tasks: strand.yml
      tags: [always]
