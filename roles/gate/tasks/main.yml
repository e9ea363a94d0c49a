---
- name: Gate the node, whatever tags were asked for
  tags: [always]
  block:
    - name: Withdraw the verdicts of earlier runs
      ansible.builtin.import_tasks: report.yml

    - name: Judge the node
      ansible.builtin.import_tasks: judge.yml

    - name: Report, and stop a host that is no go
      ansible.builtin.import_tasks: conclude.yml
