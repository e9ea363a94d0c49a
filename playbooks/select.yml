---
# Ansible exits 0 when a play matches no host. A gate that judged nothing must not.
- name: Select the hosts
  # The task below runs on any host there is, and contacts none. Only a limit on an empty inventory leaves it none.
  hosts: >-
    {{ undef(hint='the inventory has no host in ' ~ ampnode_hosts | default('gpu') ~ ', nor any other: check -i')
       if ansible_limit is defined and not groups['all'] else 'all:localhost' }}
  gather_facts: false
  tags: [always]
  vars:
    __pattern: "{{ ampnode_hosts | default('gpu') }}"
    __matching: "{{ query('ansible.builtin.inventory_hostnames', __pattern) }}"
  tasks:
    - name: Refuse to run on no host  # noqa: run-once[task]
      ansible.builtin.assert:
        that: ansible_play_hosts_all | intersect(__matching) | length > 0
        fail_msg: >-
          {{ '--limit leaves no host of' if __matching else 'the inventory has no host in' }} {{ __pattern }}.
          Check -i and --limit, or name another group with -e ampnode_hosts=GROUP.
        quiet: true
      run_once: true
