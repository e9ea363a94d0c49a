---
- name: Refuse a version that is not a release in quotes
  ansible.builtin.assert:
    that:
      - ampnode_pytorch_version is string
      - __pytorch_version is match('2\\.[0-9]+(\\.[0-9]+(\\+[a-z0-9.]+)?)?$')
    fail_msg: >-
      ampnode_pytorch_version is {{ ampnode_pytorch_version }}. Give a release from 2.0 on, in quotes, such as
      "2.13.0": YAML reads an unquoted 2.10 as 2.1, and both exist.
    quiet: true

# Loading it is the test: a run that was cut short leaves packages that only look installed.
- name: See whether the environment works
  ansible.builtin.command:
    argv: "{{ __pytorch_probe }}"
  register: __pytorch_works
  check_mode: false
  changed_when: false
  # A host that is short of memory says nothing about the environment, which jobs may be using.
  failed_when: __pytorch_works.rc == -9 or __pytorch_works.stderr | default('') is search('MemoryError|allocate memory')

- name: Build the environment
  ansible.builtin.include_tasks: build.yml
  when: __pytorch_works.rc != 0

- name: Look at the current environment
  ansible.builtin.stat:
    path: "{{ __pytorch_home }}/current"
  register: __pytorch_current

- name: Keep a working one rather than switch to a build that cannot use the GPUs
  ansible.builtin.include_tasks: compare.yml
  when:
    - __pytorch_current.stat.lnk_target | default(__pytorch_name) != __pytorch_name
    - __pytorch_works.rc == 0 or not ansible_check_mode

- name: Make it the current environment
  ansible.builtin.file:
    src: "{{ __pytorch_name }}"
    dest: "{{ __pytorch_home }}/current"
    state: link
    follow: false
  when: __pytorch_works.rc == 0 or not ansible_check_mode
