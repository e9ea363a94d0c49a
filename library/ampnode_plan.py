#!/usr/bin/python

DOCUMENTATION = r"""
module: ampnode_plan
short_description: Plan the settings of a GPU node
description:
  - Turns an inspected node and the user's wishes into the settings that the tuning roles write and the gate
    expects. It changes nothing, and fails on a wish that cannot be met.
author: The ampnode project
options:
  node:
    description: The node, from M(ampnode.gpu.ampnode_facts).
    type: dict
    required: true
  wishes:
    description: The tuning variables of the C(ampnode) role, named without their C(ampnode_) prefix.
    type: dict
    default: {}
  prefix:
    description: The folder under which the files will be written. With one, nothing is put in force.
    type: path
    default: ""
"""

EXAMPLES = r"""
- name: Plan a pool of huge pages
  ampnode.gpu.ampnode_plan:
    node: "{{ ansible_facts['ampnode'] }}"
    wishes:
      hugepages_pool: 16G
  register: plan
"""

RETURN = r"""
settings:
  description: The values to save, under C(limits), C(sysctl), C(hugepages) and C(nccl).
  returned: success
  type: dict
writes:
  description: Under C(sysctl) and C(hugepages), the kernel's files that differ now and can be written.
  returned: success
  type: dict
owns_nccl_conf:
  description: False where someone else wrote C(nccl.conf), which is then kept.
  returned: success
  type: bool
notes:
  description: What is left out or kept, and why. Each note is also a warning.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.ampnode.errors import InputError
from ..module_utils.ampnode.node.model import Node
from ..module_utils.ampnode.records import from_json
from ..module_utils.ampnode.tuning.settings import plan_for_roles, plan_settings
from ..module_utils.ampnode.tuning.wishes import read_wishes


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "node": {"type": "dict", "required": True},
            "wishes": {"type": "dict", "default": {}},
            "prefix": {"type": "path", "default": ""},
        },
        supports_check_mode=True,
    )
    try:
        node = from_json(Node, module.params["node"])
    except TypeError as error:
        module.fail_json(msg=f"node is not what ampnode_facts returns: {error}")
    for_this_host = not module.params["prefix"].strip("/")
    try:
        settings = plan_settings(node, read_wishes(module.params["wishes"]), for_this_host)
    except InputError as error:
        module.fail_json(msg=str(error))
    for note in settings.notes:
        module.warn(f"{node.hostname}: {note}")
    module.exit_json(changed=False, **plan_for_roles(settings, for_this_host))


if __name__ == "__main__":
    main()
