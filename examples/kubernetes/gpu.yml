---
# For group_vars/gpu.yml. Copy `cordon` beside your inventory. kubectl runs on the controller, as its user.
scheduler_commands_on: controller
scheduler_node_name: "{{ inventory_hostname }}"
scheduler_drain_command: ["{{ inventory_dir }}/cordon", drain]
scheduler_resume_command: ["{{ inventory_dir }}/cordon", resume]
scheduler_state_command: ["{{ inventory_dir }}/cordon", state]
scheduler_jobs_command: ["{{ inventory_dir }}/cordon", jobs]
