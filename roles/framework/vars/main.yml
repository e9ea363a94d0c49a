---
__framework_plan: "{{ __stack_plan.install.environments[__framework_name] }}"
__framework_home: "{{ ampnode_prefix }}/opt/ampnode/{{ __framework_name }}"
__framework_folder: "{{ __framework_home }}/{{ __framework_plan.folder }}"
# The plan's index has no secrets, since Ansible prints results. ampnode_environment masks this one.
__framework_index_url: >-
  {{ (lookup('ansible.builtin.vars', __framework_name ~ '_index_url', default='') or '') | trim
     or (ampnode_pytorch_builds_url.strip().rstrip('/') ~ '/' ~ __framework_plan.index_url | basename
         if __framework_plan.index_url and '@' in ampnode_pytorch_builds_url | string else __framework_plan.index_url) }}
