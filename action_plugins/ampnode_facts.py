"""Sends the controller's pynvml along, so that a bare node can be inspected."""

from pathlib import Path
from typing import Any, Optional

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

LOADER = Path(__file__).resolve().parents[1] / "module_utils/ampnode/loader.py"
exec(LOADER.read_text(), {"__file__": str(LOADER)})

from ampnode.errors import InputError
from ampnode.node.nvml import find_pynvml, pack


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Optional[dict[str, Any]] = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            arguments = {**self._task.args, "pynvml": pack(find_pynvml())}
        except InputError as error:
            raise AnsibleActionFail(str(error)) from error
        return dict(self._execute_module(module_args=arguments, task_vars=task_vars))
