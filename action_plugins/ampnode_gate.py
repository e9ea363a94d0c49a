"""Opens a new login for the gate, and turns every way of not getting a result into an `error`."""

import dataclasses
import re
from pathlib import Path
from typing import Any, Optional

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase

LOADER = Path(__file__).resolve().parents[1] / "module_utils/ampnode/loader.py"
exec(LOADER.read_text(), {"__file__": str(LOADER)})

from ampnode.checks.judge import cannot_tell
from ampnode.errors import InputError
from ampnode.gate.options import LEVELS, Options
from ampnode.node.nvml import find_pynvml, pack
from ampnode.process.deadline import NoAnswer, answer_within
from ampnode.records import from_json, to_json
from ampnode.report.result import Result, new_result
from ampnode.report.run_id import run_id
from ampnode.report.store import save_result
from ampnode.report.text import describe_result
from ampnode.stack.lock import read_lock


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Optional[dict[str, Any]] = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        task_vars = task_vars or {}
        arguments = {
            name: value for name, value in self._task.args.items() if value not in (None, "") or name == "python"
        }
        report_dir, login = arguments.pop("report_dir", None), boolean(arguments.pop("login", True))
        lock, awaits_fabric = arguments.pop("lock", None), boolean(arguments.pop("awaits_fabric", False))
        in_cluster = boolean(arguments.get("wishes", {}).get("cluster"), strict=False)
        run, host = run_id(constants.DEFAULT_LOCAL_TMP), str(task_vars["inventory_hostname"])

        def unjudged(observed: str, cause: str, remedy: str) -> Result:
            level = str(arguments.get("level", Options.level))
            return new_result(run, host, level, cannot_tell(observed, cause, [], remedy))

        answer: dict[str, Any] = {"changed": False}
        dry_run = False
        try:
            with answer_within(0, self._connection):
                if login and self._connection.transport != "local":
                    self._connection.reset()  # a kept connection has the limits of when it was opened
                login_user = self._login_user()
            if self._task.check_mode:
                dry_run = True
                result = unjudged("no job ran", "Ansible is in check mode", "run it without --check")
            else:
                arguments["user"] = arguments.get("user") or (login_user if login else None)
                arguments["locked"] = to_json(read_lock(Path(lock).expanduser().absolute())) if lock else {}
                arguments["pynvml"] = pack(find_pynvml())
                with answer_within(_seconds(arguments), self._connection):
                    answer.update(self._execute_module(module_args=arguments, task_vars=task_vars))
                if answer.get("failed") or "result" not in answer:
                    raise AnsibleError(f"{answer.get('msg', '')} {answer.get('module_stderr', '')[-500:]}".strip())
                result = dataclasses.replace(from_json(Result, answer["result"]), run=run, host=host)
        except AnsibleConnectionFailure as error:
            result = unjudged(str(error).strip(), "the host is unreachable", "check that it is up and that SSH works")
        except NoAnswer as error:
            remedy = "look at its console, and for a hung mount such as the home folder of Ansible's user"
            result = unjudged(str(error), "the host took the connection and then hung", remedy)
        except (AnsibleError, InputError) as error:
            result = unjudged(str(error).strip(), "the gate could not start, or was cut short", "mend that, then retry")

        answer.update(trained=result.ready, awaits_fabric=awaits_fabric and result.go)
        result = dataclasses.replace(result, ready=result.ready and not (awaits_fabric or in_cluster))
        answer.update(verdict=result.verdict, go=result.go, ready=result.ready, result=to_json(result))
        answer.update(failed=not (result.go or dry_run), dry_run=dry_run, msg=describe_result(result, False))
        if report_dir:
            if answer["awaits_fabric"]:  # a run that is cut short must not leave a go
                cause = "the run has yet to reach that test, or ended before it"
                result = unjudged("it has not been tested with the other nodes", cause, "run fabric.yml")
            answer["path"] = str(save_result(Path(report_dir).expanduser().absolute(), result))
        return answer

    def _login_user(self) -> str:
        # Marked, because a login may print a banner.
        reply = self._low_level_execute_command('echo "user=<$(id -un)>"', sudoable=False)
        name = re.search(r"user=<(.+)>", reply["stdout"])
        if not name:
            raise AnsibleError(f"the login ran no command: {reply['stdout']} {reply['stderr']}")
        return name[1]


def _seconds(arguments: dict[str, Any]) -> float:
    """The time-out that the gate keeps to on the node, unless the node itself hangs."""
    try:
        timeout, burn_in = (float(arguments[name]) if name in arguments else None for name in ("timeout", "burn_in"))
        return Options(arguments.get("level", Options.level), timeout=timeout, burn_in=burn_in).seconds
    except (ValueError, TypeError):  # the module says what is wrong with it
        return LEVELS["deep"].timeout
