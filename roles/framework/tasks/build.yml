---
- name: Say what a real run would install
  ansible.builtin.debug:
    msg: Would install {{ __framework_plan.requirements | join(' ') }} into {{ __framework_folder }}
  changed_when: true
  when: ansible_check_mode

- name: Build it
  when: not ansible_check_mode
  block:
    # The pip module would need the `packaging` library on the node, which a fresh OS lacks.
    # Every user must be able to run what root installs, whatever root's umask.
    - name: Make the environment
      ansible.builtin.command:
        argv: [sh, -c, 'umask 022 && exec "$@"', sh, "{{ __framework_plan.python }}", -m, venv, "{{ __framework_folder }}"]
      changed_when: true

    - name: Download and install, which takes minutes for several GB, {{ __framework_plan.requirements[0] }}
      ansible.builtin.command:
        argv: >-
          {{ ['sh', '-c', 'umask 022 && eval "$(cat)" && exec "$@"', 'sh']
             + [__framework_folder ~ '/bin/python', '-m', 'pip', 'install']
             + ['--quiet', '--no-input', '--disable-pip-version-check']
             + (['--ignore-installed'] if __framework_plan.begun else [])
             + __framework_plan.requirements }}
        stdin: |
          {% for name, value in __framework_pip_settings.items() if value %}
          export {{ name }}={{ value | quote }}
          {% endfor %}
      no_log: "{{ __framework_has_secrets }}"
      changed_when: true

    - name: Load it once before anyone relies on it
      ansible.builtin.command:
        argv: "{{ __framework_probe }}"
      changed_when: false
  rescue:
    - name: Take away what this run began
      ansible.builtin.file:
        path: "{{ __framework_folder }}"
        state: absent
      when: not __framework_plan.begun

    - name: Say why it failed
      ansible.builtin.fail:
        msg: >-
          {{ __framework_plan.requirements[0] }} could not be installed, and the current environment is as it was:
          {{ (ansible_failed_result.stderr_lines | default([]) or [ansible_failed_result.msg])[-3:] | join(' ')
             | regex_replace('(?<=://)[^ ]*@|[?][^ ]+', '') }}
