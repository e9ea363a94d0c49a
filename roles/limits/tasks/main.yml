---
# Unlike the file module, this leaves the mode of a folder that exists, whatever the umask.
- name: Make sure that the folder exists
  ansible.builtin.command:
    argv: [install, --directory, --mode=0755, "{{ ampnode_prefix }}/etc/security/limits.d"]
    creates: "{{ ampnode_prefix }}/etc/security/limits.d"

- name: Set the limits of logins
  ansible.builtin.template:
    src: limits.conf.j2
    dest: "{{ ampnode_prefix }}/etc/security/limits.d/90-ampnode.conf"
    mode: "0644"
