---
- name: Look at the toolkit, the CDI spec and Docker
  ampnode_containers:
    version: "{{ container_toolkit_version }}"
    allow_restart: "{{ container_toolkit_allow_restart }}"
    image: "{{ ampnode_image }}"
  register: __container_toolkit_plan
  check_mode: true
  diff: false
  changed_when: false

- name: Install the toolkit's packages, or only simulate that
  ampnode_packages:
    requests: "{{ __container_toolkit_plan.requests }}"
    access: "{{ __ampnode_access }}"
  check_mode: "{{ ansible_check_mode or __container_toolkit_dry_run | default(false) }}"
  register: __container_toolkit_packages
  changed_when: __container_toolkit_packages.changed and not __container_toolkit_dry_run | default(false)
  when: __container_toolkit_plan.requests is truthy
