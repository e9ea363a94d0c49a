"""Writes the fleet's reports on the controller."""

from pathlib import Path
from typing import Any, Optional

from ansible import constants
from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

LOADER = Path(__file__).resolve().parents[1] / "module_utils/ampnode/loader.py"
exec(LOADER.read_text(), {"__file__": str(LOADER)})

from ampnode.errors import InputError
from ampnode.gate.options import Options
from ampnode.report.fleet import summarise
from ampnode.report.run_id import run_id
from ampnode.report.store import save_fleet
from ampnode.report.text import describe_fleet


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Optional[dict[str, Any]] = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, given = self.validate_argument_spec(
            {
                "hosts": {"type": "list", "elements": "str", "required": True},
                "failed_hosts": {"type": "list", "elements": "str", "default": []},
                "report_dir": {"type": "path", "default": "reports"},
                "level": {"type": "str", "default": Options.level},
            }
        )
        folder, run = Path(given["report_dir"]).absolute(), run_id(constants.DEFAULT_LOCAL_TMP)
        try:
            results = save_fleet(folder, run, given["hosts"], given["level"], set(given["failed_hosts"]))
        except (InputError, OSError) as error:
            raise AnsibleActionFail(f"cannot write the reports: {error}") from error
        return {
            "changed": False,
            "summary": summarise(run, results),
            "lines": describe_fleet(results).splitlines(),
            "path": str(folder / "index.html"),
        }
