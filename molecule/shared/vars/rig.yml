---
# Another release of ansible-core has a Python of its own, without the tests' libraries.
rig_python: "{{ lookup('ansible.builtin.env', 'RIG_PYTHON') or ansible_playbook_python }}"
rig_module: "{{ 'rig.containers' if lookup('ansible.builtin.env', 'MOLECULE_IMAGE') else 'rig.servers' }}"
