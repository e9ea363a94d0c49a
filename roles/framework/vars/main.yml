---
__framework_plan: "{{ __stack_plan.install.environments[__framework_name] }}"
__framework_home: "{{ ampnode_prefix }}/opt/ampnode/{{ __framework_name }}"
__framework_folder: "{{ __framework_home }}/{{ __framework_plan.folder }}"
__framework_probe: ["{{ __framework_folder }}/bin/python", -I, -B, -c, "{{ __framework_loads }}", "{{ __framework_plan.cuda }}"]
# The plan's index has no secrets, since Ansible prints results. Use this one, and only where no log sees it.
__framework_index_url: >-
  {{ (lookup('ansible.builtin.vars', __framework_name ~ '_index_url', default='') or '') | trim
     or (ampnode_pytorch_builds_url.strip().rstrip('/') ~ '/' ~ __framework_plan.index_url | basename
         if __framework_plan.index_url and '@' in ampnode_pytorch_builds_url | string else __framework_plan.index_url) }}
__framework_has_secrets: "{{ (__framework_index_url ~ ampnode_proxy) is search('[@?]') }}"
# They go in on standard input: sudo would log a password in `environment`.
__framework_pip_settings:
  PIP_INDEX_URL: "{{ __framework_index_url }}"
  PIP_CERT: "{{ ampnode_ca_file }}"
  PIP_PROXY: "{{ '' if ampnode_no_proxy else ampnode_proxy }}"  # goes before pip.conf, but knows no exceptions
  http_proxy: "{{ ampnode_proxy }}"
  https_proxy: "{{ ampnode_proxy }}"
  no_proxy: "{{ [ampnode_no_proxy] | flatten | join(',') }}"
  TMPDIR: "{{ '' if ampnode_prefix else '/var/tmp' }}"  # /tmp may lie in memory
