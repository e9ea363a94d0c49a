---
# Ansible exits 0 when a play matches no host. A gate that judged nothing must not.
- name: Select the hosts
  hosts: >-
    {{ 'all' if query('ansible.builtin.inventory_hostnames', ampnode_hosts | default('gpu'))
       else undef(hint='the inventory has no host in ' ~ ampnode_hosts | default('gpu')
                       ~ ': check -i, or name another group with -e ampnode_hosts=GROUP') }}
  gather_facts: false
  tags: [always]
  tasks:
    - name: Refuse a limit that leaves none of them  # noqa: run-once[task]
      ansible.builtin.assert:
        that: >-
          ansible_play_hosts_all
          | intersect(query('ansible.builtin.inventory_hostnames', ampnode_hosts | default('gpu')))
          | length > 0
        fail_msg: --limit leaves no host of {{ ampnode_hosts | default('gpu') }}
        quiet: true
      run_once: true
