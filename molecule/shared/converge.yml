---
- name: Run the scenario's role alone
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Run the role
      ansible.builtin.include_role:
        name: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_NAME') }}"
