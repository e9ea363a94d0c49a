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
    pythons:
      - "{{ pytorch_python | default(ampnode_python) }}"
      - "{{ jax_python | default(ampnode_python) }}"
      - "{{ tensorflow_python | default(ampnode_python) }}"
    certificates: ["{{ ampnode_signing_certificate }}"]
  register: __ampnode_inspection

- name: Plan its settings
  ampnode_plan:
    node: "{{ __ampnode_inspection.ansible_facts.ampnode }}"
    prefix: "{{ ampnode_prefix }}"
    wishes: "{{ __ampnode_wishes }}"
    only_settings: true
  register: __ampnode_plan
  when: __ampnode_inspection is not unreachable
