"""Exit status: 0 go, 1 no go, a failure or no consent, 2 wrong usage or input, 3 a reboot is needed."""

import argparse
import contextlib
import dataclasses
import fcntl
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Optional

from ..base.errors import InputError
from ..base.files import locked, write_atomically
from ..base.invocation import STARTED_BY, Command
from ..base.masking import masked
from ..base.records import to_json
from ..base.spelling import spelling_beside
from ..base.terminal import tell
from ..base.variables import read_switch
from ..base.yaml_text import read_yaml
from ..catalog.catalog_file import read_catalog_file
from ..catalog.frameworks import FRAMEWORKS
from ..catalog.in_use import use_additions
from ..gate.config import read_config
from ..node.own_files import NODE_CONFIG, SETUP, SETUP_CONFIG, SETUP_VARIABLES, TUNING_FILES
from ..node.public_files import make_folder, write_public
from ..operate.agent.bundle import render_config
from ..provision.install.driver import driver_state
from ..provision.plan import Plan, make_plan, target_of
from ..provision.stack.config import read_stack_config
from ..provision.stack.lock import read_lock
from ..provision.storage.config import StorageConfig, read_storage_config
from ..provision.tuning.config import TuningConfig, read_tuning_config
from ..provision.tuning.settings import plan_for_roles, plan_settings
from ..report.names import is_plain, printable
from ..report.plan_text import describe_plan, describe_settings
from . import plan
from .ansible_run import leave_the_environment, run_playbook
from .plan_variables import plan_variables
from .started import add_limit, hostname, invocation, is_set_up_from_elsewhere, playbooks_home, refuse_another_machine

REBOOT = 3
WITHOUT_A_STACK = (*TUNING_FILES, "storage")
ROLES = ("nvidia_driver", *FRAMEWORKS, *WITHOUT_A_STACK, "all")
FOR_ONE_RUN = ("ampnode_lock_update", "ampnode_raid_wipe", "ampnode_allow_kernel_upgrade")
Variables = dict[str, Any]


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=_setup)
    parser.epilog = __doc__
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    plan.add_stack_flags(parser)
    parser.add_argument("--config", type=Path, metavar="FILE", help="any of the roles' variables, as in group_vars")
    parser.add_argument("--catalog", default="", metavar="FILE", help="add these rows to the catalog")
    parser.add_argument("--lock", type=Path, metavar="FILE", help=f"the lock (default: /{SETUP}/ampnode.lock)")
    parser.add_argument(
        "--repair", choices=ROLES, metavar="ROLE", help="run only this role, or all, with the last run's variables"
    )
    parser.add_argument("--verbose", "-v", action="count", default=0, help="give Ansible's own output")
    add_limit(parser)


def _setup(arguments: argparse.Namespace) -> int:
    refuse_another_machine(arguments)
    home = playbooks_home()
    if not home:
        raise InputError("this ampnode has no playbooks or no Ansible. Run site.yml from the controller")
    variables, flags = _read_variables(arguments.config, home), _read_flags(arguments)
    prefix = str(variables.get("ampnode_prefix") or "")
    started = _invocation(arguments, prefix)
    again = shlex.join(masked(started.as_root(*arguments.words)))
    if not prefix and os.geteuid() != 0:
        raise InputError(f"only root can set a machine up: `{again}`")
    root = Path(prefix or "/")
    if os.path.lexists(root / NODE_CONFIG):
        raise InputError(f"a controller manages this machine, as {root / NODE_CONFIG} shows. Run site.yml from there")
    if is_set_up_from_elsewhere(root) and not arguments.config:
        raise InputError(
            "a playbook has set this machine up, and the defaults could undo that. Run site.yml from the controller, "
            "or give its variables in --config and its lock in --lock"
        )
    folder = root / SETUP
    last_run = _last_run(root / SETUP_VARIABLES) if arguments.repair else {}
    variables = _with_paths({**last_run, **variables, **flags}, folder)
    python = leave_the_environment()

    planned, settings = _plan(variables, prefix)
    if arguments.repair in WITHOUT_A_STACK:
        print("The settings of this machine", *describe_settings(settings), sep="\n")
    else:
        print(describe_plan(planned, settings))
        if not planned.solution.stack:
            return 1
    print(*map(printable, _besides(arguments, variables)), sep="\n", flush=True)
    if not (arguments.yes or _consents(again)):
        print("Nothing was changed.")
        return 1
    with _alone(folder):
        _remember(root, variables, arguments.repair in (None, "all"))
        status = _run(arguments, home, started, {**variables, "ansible_python_interpreter": python})
    return _conclude(arguments, variables, prefix, again) if status else 0


def _invocation(arguments: argparse.Namespace, prefix: str) -> Command:
    """The program is found now, since the playbook has another PATH."""
    started = invocation(arguments)
    start = [shutil.which(started.start[0]) or started.start[0], *started.start[1:]]
    return dataclasses.replace(started, start=start, sudo=started.sudo and not prefix, in_setup=True)


def _read_flags(arguments: argparse.Namespace) -> Variables:
    """As variables."""
    plan.stack_config(arguments, {})  # so that an error names the flag
    flags = {**plan.stack_flags(arguments), "lock": arguments.lock, "catalog": arguments.catalog}
    return {name if name.endswith("_python") else f"ampnode_{name}": value for name, value in flags.items() if value}


def _with_paths(variables: Variables, folder: Path) -> Variables:
    """They are made absolute, for a repair from another folder."""
    paths = {"ampnode_lock": folder / "ampnode.lock", "gate_report_dir": folder / "reports"}
    names = (*paths, "ampnode_catalog", *(f"{name}_requirements" for name in FRAMEWORKS))
    paths.update({name: Path(str(variables[name])) for name in names if variables.get(name)})
    return {**variables, **{name: os.path.abspath(os.path.expanduser(path)) for name, path in paths.items()}}


def _read_variables(file: Optional[Path], home: Path) -> Variables:
    """But for Ansible's own, which say how to reach another machine."""
    read_config(file)  # which names the file in an error
    variables = (read_yaml(file) if file else None) or {}
    variables = {name: value for name, value in variables.items() if not str(name).startswith("ansible_")}
    spelling_beside(str(home / "playbooks")).check(variables, tell)
    if not os.path.isabs(variables.get("ampnode_prefix") or "/"):
        raise InputError(f"ampnode_prefix must be an absolute path, not {variables['ampnode_prefix']}")
    for name in filter(variables.get, ("ampnode_gpus", "ampnode_os", "ampnode_architecture", "ampnode_hosts")):
        raise InputError(f"{name} is about other machines, and this command sets up the one that it runs on")
    return variables


def _last_run(file: Path) -> Variables:
    try:
        return dict(json.loads(file.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} cannot be read: {error}. Run the command without --repair") from None


def _named(record: Any, variables: Variables) -> Variables:
    names = (each.name for each in dataclasses.fields(record))
    return {name: variables[f"ampnode_{name}"] for name in names if f"ampnode_{name}" in variables}


def _plan(variables: Variables, prefix: str) -> tuple[Plan, dict[str, Any]]:
    """As the playbook will make it. The lock is only read."""
    chosen = plan_variables(variables)
    use_additions(read_catalog_file(chosen.catalog))
    config, tuning = read_stack_config(chosen.stack), read_tuning_config(_named(TuningConfig, variables))
    node = plan.this_machine(config, "/", prefix, tuning.sysctl)
    work, target = (
        plan_for_roles(plan_settings(node, tuning, not prefix), not prefix),
        target_of(node, config, not prefix),
    )
    target.notes.extend(work["notes"])
    afresh = read_switch(variables.get("ampnode_lock_update") or False)
    return make_plan(node, target, config, read_lock(Path(variables["ampnode_lock"])), afresh), work["settings"]


def _besides(arguments: argparse.Namespace, variables: Variables) -> Iterator[str]:
    storage = read_storage_config(_named(StorageConfig, variables))
    if storage.raid_drives:
        yield f"  {'storage':16}an array at {storage.raid_mount}, of {variables['ampnode_raid_drives']}"
    if storage.raid_wipe:
        yield f"  {'WIPED':16}{variables['ampnode_raid_wipe']}"
    yield ""
    if arguments.repair:
        yield f"This runs {'every role' if arguments.repair == 'all' else f'only the role {arguments.repair}'}."
    else:
        yield "This installs and tunes the above, and then trains on every GPU. It never reboots."
    yield f"Lock:    {variables['ampnode_lock']}"
    yield f"Reports: {variables['gate_report_dir']}"


def _consents(again: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(f"there is no terminal to ask on, so nothing was changed. To go ahead: `{again} --yes`")
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextlib.contextmanager
def _alone(folder: Path) -> Iterator[None]:
    make_folder(folder / "run")  # not the folder itself, which the playbook locks to save the lock
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(locked(folder / "run", fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise InputError("another ampnode setup is running on this machine. Let it end") from None
        yield


def _remember(root: Path, variables: Variables, tunes_all: bool) -> None:
    """All of them for a repair. Those that `gate` and `tune` go by hold no secret, and every user may read them."""
    kept = {name: value for name, value in variables.items() if name not in FOR_ONE_RUN}
    write_atomically(root / SETUP_VARIABLES, json.dumps(kept, indent=1) + "\n", mode=0o600)
    tuning, storage = _named(TuningConfig, kept), _named(StorageConfig, kept)
    if tunes_all or tuning or storage:  # one role's repair does not make the defaults this machine's
        write_public(root / SETUP_CONFIG, render_config({}, tuning, storage, ""))


def _run(arguments: argparse.Namespace, home: Path, started: Command, variables: Variables) -> int:
    caller = os.environ.get("SUDO_USER") if os.geteuid() == 0 else None
    variables = {
        "gate_user": caller or "",  # who will train here
        **variables,
        "ansible_connection": "local",
        **dict.fromkeys(("ampnode_allow_reboot", "gate_detach", "gate_stop"), False),
    }
    os.environ[STARTED_BY] = json.dumps(to_json(started))
    options = ["-v"] * arguments.verbose + ["--tags", arguments.repair] * bool(arguments.repair)
    host = hostname() if is_plain(hostname()) else "localhost"
    return run_playbook(home, "provision" if arguments.repair else "site", host, variables, options)


def _conclude(arguments: argparse.Namespace, variables: Variables, prefix: str, again: str) -> int:
    """Whether a reboot would help is read from the machine, as the driver's role reads it."""
    planned, _ = _plan(variables, prefix)
    stack, driver = planned.solution.stack, planned.install and planned.install.driver
    if stack and driver and driver.applies and arguments.repair in (None, "all", "nvidia_driver"):
        node = plan.this_machine(read_stack_config({}), "/", prefix)
        assert node.installation
        state = driver_state(node.installation, node.pci_gpus or [], stack.kernel_modules, stack.fabric_manager)
        is_installed = planned.install and state.release and not planned.install.work["nvidia_driver"].requests
        if is_installed and state.reboot_reasons and not (state.unbootable or state.stale_initramfs):
            tell(f"the driver needs a reboot: {'; '.join(state.reboot_reasons)}. Reboot, and then finish: `{again}`")
            return REBOOT
    tell(f"the run has failed, and the lines above say why. Once that is mended, it goes on from there: `{again}`")
    return 1
