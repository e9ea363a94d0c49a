---
- name: Select the hosts
  ansible.builtin.import_playbook: select.yml

- name: Judge the nodes
  hosts: "{{ ampnode_hosts | default('gpu') }}"
  gather_facts: false
  roles:
    - role: gate
