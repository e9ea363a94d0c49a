---
- name: Refuse a prefix that is not absolute
  ansible.builtin.assert:
    that: ampnode_prefix == '' or ampnode_prefix is abs
    fail_msg: ampnode_prefix must be an absolute path, not {{ ampnode_prefix }}
    quiet: true

- name: Inspect the node
  ampnode_facts:
    prefix: "{{ ampnode_prefix }}"
    sysctl_keys: "{{ ampnode_sysctl | list }}"
  register: __ampnode_inspection

- name: Plan its settings
  ampnode_plan:
    node: "{{ __ampnode_inspection.ansible_facts.ampnode }}"
    prefix: "{{ ampnode_prefix }}"
    wishes:
      open_files: "{{ ampnode_open_files }}"
      sysctl: "{{ ampnode_sysctl }}"
      transparent_hugepages: "{{ ampnode_transparent_hugepages }}"
      hugepages_pool: "{{ ampnode_hugepages_pool }}"
      hugepages_page_size: "{{ ampnode_hugepages_page_size }}"
      nccl_interface: "{{ ampnode_nccl_interface }}"
      nccl_settings: "{{ ampnode_nccl_settings }}"
  register: __ampnode_plan
