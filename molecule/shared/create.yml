---
- name: Start the hosts
  hosts: localhost
  gather_facts: false
  vars_files: [vars/rig.yml]
  tasks:
    - name: Start a host
      ansible.builtin.command:
        argv: ["{{ rig_python }}", -m, "{{ rig_module }}", start, "{{ item | to_json }}"]
        chdir: "{{ playbook_dir }}/../../tests"
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
