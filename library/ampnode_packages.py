#!/usr/bin/python

DOCUMENTATION = r"""
module: ampnode_packages
short_description: Install parts of a planned stack in one transaction
description:
  - Picks a release that has every package of a request, simulates the transaction with apt or dnf, checks the room on
    the disks and who is at work on the GPUs, and only then downloads, installs, verifies and holds.
  - NVIDIA's repository and EPEL are read for this transaction only. Neither is added to the host.
  - Check mode does all but the download and what follows, so it finds whatever would be refused.
author: The ampnode project
options:
  requests:
    description: From C(install.work) of M(ampnode.gpu.ampnode_plan).
    type: list
    elements: dict
    required: true
  wheels:
    description: From there too. Their indexes must list them; they are not installed.
    type: list
    elements: dict
    default: []
  access:
    description: The C(ampnode) role's variables for repositories, keys, the proxy and the CA, without C(ampnode_).
    type: dict
    default: {}
  after_drain:
    description: In check mode, expect the jobs that run now to have ended.
    type: bool
    default: false
  lock:
    description: The lock on the controller, in which to note the exact releases.
    type: path
  lock_key:
    description: The node's entry in it, from M(ampnode.gpu.ampnode_plan).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Install the planned NCCL from a mirror
  ampnode.gpu.ampnode_packages:
    requests: "{{ plan.install.work.nccl.requests }}"
    access:
      nvidia_url: https://mirror.example.com/cuda/repos
"""

RETURN = r"""
changes:
  description: Each package that was, or would be, installed, moved or removed.
  returned: success
  type: list
  elements: str
releases:
  description: The release chosen for each request.
  returned: success
  type: dict
"""

import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import open_url

from ..module_utils.ampnode.errors import InputError, InstallError
from ..module_utils.ampnode.install.repositories import Access, Listing, check_listing, without_secrets
from ..module_utils.ampnode.install.request import Request
from ..module_utils.ampnode.install.transaction import Outcome, install
from ..module_utils.ampnode.records import from_json

MOST_BYTES = 2**25  # of a key or an index page


def main() -> None:
    kinds = {
        name: {"type": type(value).__name__, "default": value, "no_log": False}
        for name, value in vars(Access()).items()
    }
    module = AnsibleModule(
        argument_spec={
            "requests": {"type": "list", "elements": "dict", "required": True},
            "wheels": {"type": "list", "elements": "dict", "default": []},
            "access": {"type": "dict", "options": kinds, "apply_defaults": True},
            "after_drain": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    os.umask(0o022)  # package scripts inherit it
    try:
        access = Access(**module.params["access"])
        os.environ.update(access.environment)

        def fetch(url: str) -> bytes:
            return bytes(open_url(url, ca_path=access.ca_file or None, timeout=30).read(MOST_BYTES))

        for listing in module.params["wheels"]:
            check_listing(from_json(Listing, listing), fetch)
        requests = [from_json(Request, each) for each in module.params["requests"]]
        after_drain = module.check_mode and module.params["after_drain"]
        outcome = install(requests, access, fetch, module.check_mode, after_drain) if requests else Outcome()
    except (InstallError, InputError, OSError) as error:
        module.fail_json(msg=without_secrets(str(error)))
    for warning in outcome.warnings:
        module.warn(without_secrets(warning))
    diff = {"prepared": "\n".join(outcome.changes)}
    module.exit_json(changed=outcome.changed, changes=outcome.changes, releases=outcome.releases, diff=diff)


if __name__ == "__main__":
    main()
