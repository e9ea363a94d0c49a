"""The ampnode engine. It imports nothing from Ansible."""
