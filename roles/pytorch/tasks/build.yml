---
- name: See whether Python can make environments
  ansible.builtin.command:
    argv:
      - "{{ pytorch_python }}"
      - -c
      - |
        import importlib.util, json, os, sys
        print(json.dumps({
            "can": bool(importlib.util.find_spec("ensurepip")),
            "package": "python%d.%d-venv" % sys.version_info[:2],
            "begun": os.path.exists(sys.argv[1]),
        }))
      - "{{ __pytorch_interpreter }}"
  register: __pytorch_base_reply
  check_mode: false
  changed_when: false

- name: Build it
  vars:
    __pytorch_base: "{{ __pytorch_base_reply.stdout_lines[-1] | from_json }}"
    __pytorch_os: "{{ __ampnode_inspection.ansible_facts.ampnode.os }}"
  block:
    - name: Refuse a Python that cannot, where ampnode cannot mend it
      ansible.builtin.assert:
        that: __pytorch_base.can or (ampnode_prefix == '' and 'debian' in [__pytorch_os.id] + __pytorch_os.like)
        fail_msg: "{{ pytorch_python }} has no venv module. On Debian and Ubuntu, install {{ __pytorch_base.package }}."
        quiet: true

    - name: Say what a real run would install
      ansible.builtin.debug:
        msg: Would install {{ __pytorch_packages | join(' ') }} into {{ __pytorch_home }}/{{ __pytorch_name }}
      changed_when: true
      when: ansible_check_mode

    - name: Install Python's venv module
      ansible.builtin.apt:
        name: "{{ __pytorch_base.package }}"
        update_cache: true
        install_recommends: false
      when: not __pytorch_base.can and not ansible_check_mode

    # The pip module would need the `packaging` library on the node, which a fresh OS lacks.
    - name: Make the environment
      ansible.builtin.command:
        argv: "{{ __pytorch_for_everyone + [pytorch_python, '-m', 'venv', __pytorch_home ~ '/' ~ __pytorch_name] }}"
      changed_when: true

    - name: Download and install, which takes minutes for several GB, PyTorch {{ __pytorch_version }}
      ansible.builtin.command:
        argv: >-
          {{ __pytorch_for_everyone
             + [__pytorch_interpreter, '-m', 'pip', 'install', '--quiet', '--no-input', '--disable-pip-version-check']
             + (['--ignore-installed'] if __pytorch_base.begun else [])
             + __pytorch_packages }}
      environment: "{{ {'PIP_INDEX_URL': pytorch_index_url} if pytorch_index_url else {} }}"
      changed_when: true

    - name: Load it once before anyone relies on it
      ansible.builtin.command:
        argv: "{{ __pytorch_probe }}"
      changed_when: false
