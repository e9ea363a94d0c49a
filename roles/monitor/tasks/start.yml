---
- name: Make the spool in which trainings publish
  ansible.builtin.file:
    path: "{{ item.key }}"
    state: directory
    owner: root
    mode: "{{ item.value }}"
  loop: "{{ {'/run/ampnode': '0755', '/run/ampnode/training': '1777'} | dict2items }}"

- name: Say how to start the exporter without systemd
  ansible.builtin.debug:
    msg: systemd does not run here. Have your init system run the ExecStart line of /{{ __monitor_unit }}
  when: not __ampnode_inspection.ansible_facts.ampnode.services.systemd

- name: Run the service
  when: __ampnode_inspection.ansible_facts.ampnode.services.systemd
  block:
    # Read from the machine, so that a run that was cut short is finished. It fails where the service does not run.
    - name: Look for code and settings that are newer than the service
      ansible.builtin.command: find /opt/ampnode/node/current /{{ __monitor_settings }} -maxdepth 0 -newer /run/ampnode-metrics
      register: __monitor_newer
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Start it anew
      ansible.builtin.command: systemctl restart ampnode-metrics.service  # noqa: command-instead-of-module
      register: __monitor_start
      changed_when: true
      when: __monitor_newer.rc != 0 or __monitor_newer.stdout != ''

    - name: Wait for its first file, or else read journalctl -u ampnode-metrics
      ansible.builtin.wait_for:
        path: "{{ __monitor_textfile }}"
        timeout: 90
      when: __monitor_start is not skipped and monitor_mode == 'textfile'

    - name: Wait for its first answer, or else read journalctl -u ampnode-metrics
      ansible.builtin.uri:
        url: http://{{ __monitor_endpoint }}/metrics?name[]=ampnode_reading_timestamp_seconds
        use_proxy: false
        return_content: true
        timeout: 5
      register: __monitor_answer
      until: "'ampnode_reading' in __monitor_answer.content | default('')"
      retries: 30
      delay: 3
      when: __monitor_start is not skipped and monitor_mode == 'listener'
