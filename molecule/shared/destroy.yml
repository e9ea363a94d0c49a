---
- name: Stop the hosts
  hosts: localhost
  gather_facts: false
  vars_files: [vars/rig.yml]
  tasks:
    - name: Stop a host
      ansible.builtin.command:
        argv: ["{{ rig_python }}", -m, "{{ rig_module }}", stop, "{{ item | to_json }}"]
        chdir: "{{ playbook_dir }}/../../tests"
      loop: "{{ molecule_yml.platforms }}"
      changed_when: true
