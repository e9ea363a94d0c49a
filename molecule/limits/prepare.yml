---
- name: Give the site a higher limit of its own
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Raise root's soft limit
      ansible.builtin.copy:
        content: |
          root soft nofile 70000
        dest: /etc/security/limits.d/10-site.conf
        mode: "0644"
