---
# Only hosts that pass the gate reach the second play. Use ampnode.gpu.select and ampnode.gpu.gate
# as the names where the collection is installed.
- name: Fail if there is no host to judge
  ansible.builtin.import_playbook: ../playbooks/select.yml

- name: Judge the nodes
  hosts: gpu
  gather_facts: false
  # any_errors_fatal: true  # deploy to none unless all are a go
  roles:
    - role: gate

- name: Deploy
  hosts: gpu
  gather_facts: false
  tags: [deploy]
  tasks:
    - name: Refuse a host that the gate never saw
      ansible.builtin.assert:
        that: gate_outcome is defined and gate_outcome is not skipped
        quiet: true

    - name: Put your own deployment here
      ansible.builtin.copy:
        content: "{{ inventory_hostname }} was judged: {{ gate_outcome.verdict }}\n"
        dest: "{{ deploy_marker | default('~/deployed.txt') }}"
        mode: "0644"
