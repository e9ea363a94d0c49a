---
# Unlike the file module, this leaves the mode of a folder that exists, whatever the umask.
- name: Make sure that the folder exists
  ansible.builtin.command:
    argv: [install, --directory, --mode=0755, "{{ ampnode_prefix }}/etc"]
    creates: "{{ ampnode_prefix }}/etc"

- name: Write NCCL's settings
  ansible.builtin.template:
    src: nccl.conf.j2
    dest: "{{ ampnode_prefix }}/etc/nccl.conf"
    mode: "0644"
  when: __ampnode_plan.owns_nccl_conf
