---
# First, so that a value which the kernel refuses is never saved for the next boot.
- name: Put the values in force
  ansible.builtin.command:
    argv: [tee, "{{ item.key }}"]
    stdin: "{{ item.value }}"
  loop: "{{ __ampnode_plan.writes.sysctl | dict2items }}"
  changed_when: true

# Unlike the file module, this leaves the mode of a folder that exists, whatever the umask.
- name: Make sure that the folder exists
  ansible.builtin.command:
    argv: [install, --directory, --mode=0755, "{{ ampnode_prefix }}/etc/sysctl.d"]
    creates: "{{ ampnode_prefix }}/etc/sysctl.d"

- name: Save the values for the next boot
  ansible.builtin.template:
    src: sysctl.conf.j2
    dest: "{{ ampnode_prefix }}/etc/sysctl.d/90-ampnode.conf"
    mode: "0644"
