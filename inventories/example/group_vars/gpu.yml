---
ansible_user: admin  # provisioning needs sudo; the gate alone does not
ampnode_pytorch_version: "2.13.0"
gate_expect_gpus: 8
# pytorch_index_url: https://download.pytorch.org/whl/cu126  # for a driver older than 580
# gate_user: trainer
