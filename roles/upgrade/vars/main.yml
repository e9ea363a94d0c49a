---
# site.yml sets __upgrade_for_site. It takes the same turns, with the real lock and no way back.
__upgrade_keeps_way_back: "{{ not __upgrade_for_site | default(false) }}"
__upgrade_lock: "{{ __upgrade_draft.path if __upgrade_keeps_way_back | bool else ampnode_lock }}"
__upgrade_becomes: "{{ ampnode_prefix | default('') == '' }}"
__upgrade_kind: "{{ __upgrade_need.candidate.need.kind | default('none') }}"
__upgrade_all_roles: [nvidia_driver, cuda, cudnn, nccl, pytorch, jax, tensorflow]
__upgrade_roles: >-
  {{ __upgrade_all_roles | intersect(__upgrade_all_roles if 'all' in ansible_run_tags else ansible_run_tags)
     | difference(ansible_skip_tags) }}
__upgrade_failure: "{{ ansible_failed_result.msg | default('a task failed') | string | trim }}"
