---
__pytorch_home: "{{ ampnode_prefix }}/opt/ampnode/pytorch"
__pytorch_version: "{{ ampnode_pytorch_version | string | trim }}"
# Another index or interpreter is another build. Credentials are no part of that, and may change.
__pytorch_origin: "{{ (pytorch_index_url | regex_replace('//[^/]*@', '//') ~ ' ' ~ pytorch_python) | hash('sha256') }}"
__pytorch_name: "{{ __pytorch_version }}-{{ __pytorch_origin[:8] }}"
__pytorch_interpreter: "{{ __pytorch_home }}/{{ __pytorch_name }}/bin/python"
__pytorch_packages:
  - "torch=={{ __pytorch_version }}{{ '.*' if __pytorch_version.count('.') == 1 else '' }}"
  # Releases before 2.3 need NumPy 1 and do not say so.
  - "{{ 'numpy<2' if __pytorch_version.split('.')[1] | int < 3 else 'numpy' }}"
# Every user must be able to run what root installs, whatever root's umask.
__pytorch_for_everyone: [sh, -c, 'umask 022 && exec "$@"', sh]
__pytorch_probe: ["{{ __pytorch_interpreter }}", -I, -B, -c, "import numpy, torch; torch.ones(1).numpy()"]
