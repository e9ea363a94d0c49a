"""One id for a whole run of ansible-playbook, with no variable to hand from play to play."""

import uuid


def run_id(ansible_local_tmp: str) -> str:
    """Ansible makes this folder once for each run, with a random name, and all its workers share it."""
    return uuid.uuid5(uuid.NAMESPACE_URL, ansible_local_tmp).hex
