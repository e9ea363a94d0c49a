---
- name: See whether CUDA starts in each
  ansible.builtin.command:
    argv: ["{{ item }}", -I, -B, -c, "import sys, torch; sys.exit(not torch.cuda.is_available())"]
  loop: ["{{ __pytorch_home }}/current/bin/python", "{{ __pytorch_interpreter }}"]
  register: __pytorch_cuda
  check_mode: false
  changed_when: false
  failed_when: false

- name: Refuse to lose CUDA
  ansible.builtin.assert:
    that: __pytorch_cuda.results[0].rc != 0 or __pytorch_cuda.results[1].rc == 0
    fail_msg: >-
      CUDA starts in the current environment but not in {{ __pytorch_name }}, so the current one is kept. Choose a
      build that suits the driver with pytorch_index_url, or remove {{ __pytorch_home }}/current to switch anyway.
      {{ __pytorch_cuda.results[1].stderr | default('') }}
    quiet: true
