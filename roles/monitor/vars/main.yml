---
__monitor_unit: etc/systemd/system/ampnode-metrics.service
__monitor_settings: etc/ampnode/metrics.env
__monitor_textfile: "{{ monitor_textfile_directory }}/ampnode.prom"
__monitor_host: "{{ monitor_address | trim | trim('[]') }}"
__monitor_endpoint: "{{ '[' ~ __monitor_host ~ ']' if ':' in __monitor_host else __monitor_host }}:{{ monitor_port | int }}"
__monitor_is_live: "{{ ampnode_prefix == '' and not ampnode_image | bool }}"

__monitor_work:
  files: >-
    {{ {__monitor_unit: lookup('ansible.builtin.file', 'ampnode-metrics.service', rstrip=false),
        __monitor_settings: lookup('ansible.builtin.template', 'metrics.env.j2'),
        'etc/tmpfiles.d/ampnode-metrics.conf': lookup('ansible.builtin.file', 'tmpfiles.conf', rstrip=false)} }}
  links:
    etc/systemd/system/multi-user.target.wants/ampnode-metrics.service: /{{ __monitor_unit }}
  obsolete: []
  commands: []
