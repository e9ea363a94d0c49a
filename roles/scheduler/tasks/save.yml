---
# For Slurm's hooks, which drain the node with no controller.
- name: Refuse settings that cannot be used
  ampnode_scheduler:
    action: validate
    settings: "{{ __scheduler_settings }}"

- name: Make the folder of the scheduler's settings
  ansible.builtin.file:
    path: "{{ ampnode_prefix | default('') }}/etc/ampnode"
    state: directory
    mode: "0755"

- name: Save the scheduler's settings on the node
  ansible.builtin.copy:
    content: "{{ (__scheduler_settings if scheduler_commands_on == 'node' else {'kind': 'none'}) | to_nice_json }}\n"
    dest: "{{ ampnode_prefix | default('') }}/etc/ampnode/scheduler.json"
    mode: "0600"
  diff: false # a command may hold a token
