---
- name: Select the hosts
  ansible.builtin.import_playbook: select.yml

- name: Install the ampnode command on the nodes
  hosts: "{{ ampnode_hosts | default('gpu') }}"
  gather_facts: false
  roles:
    - role: node
      become: "{{ ampnode_prefix == '' }}"
