---
- name: Select the hosts
  ansible.builtin.import_playbook: select.yml

- name: Give the nodes' metrics to Prometheus
  hosts: "{{ ampnode_hosts | default('gpu') }}"
  gather_facts: false
  roles:
    - role: monitor
      become: "{{ ampnode_prefix == '' }}"
