---
- name: Know the variables of the stack
  ansible.builtin.import_role:
    name: ampnode
    tasks_from: defaults

- name: Stop the rollout at the first node that was not upgraded
  ansible.builtin.set_fact:
    upgrade_outcome:
      state: waiting
      msg: It was not touched, since the rollout stopped at {{ __upgrade_stopped_at | sort | join(', ') }}.
  vars:
    __upgrade_stopped_at: "{{ groups['ampnode_begun'] | default([]) | difference(groups['ampnode_upgraded'] | default([])) }}"
  when: __upgrade_stopped_at | length > 0 and __upgrade_kind != 'none'
  tags: [always]

# Neither this nor a block within may hand `always` on to the install roles.
- name: Take the node's turn
  ansible.builtin.include_tasks: node.yml
  when: upgrade_outcome is undefined and inventory_hostname in groups['ampnode_queued'] | default([])
  tags: [always]
