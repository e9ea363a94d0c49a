"""Exit status: 0 go, 1 no go or no stack fits, 2 wrong usage or input, or a file that cannot be written."""

import argparse
import importlib
import json
import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Callable, Optional

from ..base.durations import duration_flag
from ..base.errors import InputError
from ..base.process.hangup import hang_up_when, output_is_closed
from ..base.process.supervisor import keep_exit_statuses
from ..base.records import to_json
from ..base.terminal import drop_unwritten_output, escape_what_cannot_be_shown, show, tell
from ..base.version import version
from ..catalog.catalog_file import read_catalog_file
from ..catalog.in_use import use_additions
from ..gate.checks.unused_options import across_nodes
from ..gate.config import Config, read_config, read_node_config, read_wait
from ..gate.detached.control import withdraw_go
from ..gate.detached.state import own_folder
from ..gate.evidence.options import FRAMEWORKS, LEVELS, SWEEP_CHOICES, Options
from ..gate.evidence.waivers import waivers_of
from ..gate.result import SCHEMA, with_commands
from ..node.catalog_copy import use_node_catalog
from ..node.installation import with_installation
from ..node.nvml import find_pynvml
from ..node.observe import observe
from ..node.own_files import NODE_CONFIG
from ..provision.stack.lock import read_lock
from ..report.expect_text import expect_text, expectations_of
from ..report.names import printable
from ..report.node_text import describe_node
from . import detached
from .active_python import Choice, choose_python
from .started import add_limit, invocation, refuse_another_machine, repeating
from .verdict import conclude

COMMANDS = {
    "bundle": "pack the evidence of this node's faults for its vendor",
    "plan": "print the stack that fits",
    "report": "make the fleet's reports from its results",
    "sweep": "print a result's collectives in the columns of nccl-tests",
    "setup": "install, tune and judge this machine",
    "tune": "do here what the tuning roles do",
    "metrics": "give this node's metrics to Prometheus",
    "slurm": "be Slurm's health check, prolog or epilog",
}
PAIRS = {"waivers": "--waive", "thresholds": "--threshold"}
FOR_THE_JOB = ("python", "launcher", "framework", "user", "seed")
POLL_SECONDS = 5.0
CONFIGURED = True  # --train with no command
PACKAGES = {"jinja2": "python3-jinja2", "yaml": "python3-yaml (python3-pyyaml on Red Hat)"}


def main(argv: Optional[Sequence[str]] = None) -> int:
    escape_what_cannot_be_shown()
    keep_exit_statuses()
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parser(words[0] if words else "").parse_args(words, argparse.Namespace(words=words))
    try:
        use_additions(read_catalog_file(getattr(arguments, "catalog", "")))
        status = int(arguments.command(arguments))
        print(end="", flush=True)
        return status
    except InputError as error:
        tell(invocation(arguments).in_text(str(error)))
        return 2
    except OSError as error:
        tell(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        return 2
    except ModuleNotFoundError as error:
        if error.name not in PACKAGES:
            raise
        remedy = f"Install {PACKAGES[error.name]}, or run it on the controller"
        tell(f"this needs the module {error.name}, which {sys.executable} lacks. {remedy}")
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        use_additions("")
        drop_unwritten_output()


def _inspect(arguments: argparse.Namespace) -> int:
    use_node_catalog(arguments.root)
    node = with_installation(observe(find_pynvml(), arguments.root), arguments.root)
    if arguments.expect:
        stated = expectations_of(node)
        print(json.dumps({"gate_expect": stated}, indent=1) if arguments.json else expect_text(stated))
        return 0
    print(json.dumps({"schema": SCHEMA, "node": to_json(node)}, indent=1) if arguments.json else describe_node(node))
    return 0


def _gate(arguments: argparse.Namespace) -> int:
    refuse_another_machine(arguments)
    if arguments.status or arguments.stop:
        return detached.report(arguments)
    config = read_config(arguments.config) if arguments.config else read_node_config(arguments.root)
    if arguments.lock:
        if not arguments.lock.is_file():
            raise InputError(f"there is no lock at {arguments.lock}")
        config = replace(config, lock=read_lock(arguments.lock))
    typed: dict[str, Any] = {each.name: getattr(arguments, each.name, None) for each in fields(Options)}
    typed.update(waivers={}, thresholds=dict(pair.partition("=")[::2] for pair in arguments.thresholds))
    for check, _, text in (pair.partition("=") for pair in arguments.waivers):
        typed["waivers"].setdefault(check, []).extend(waivers_of(check, text))
    typed["train"] = "" if arguments.no_train else None if arguments.train is CONFIGURED else arguments.train
    options = config.options(**typed)
    choice, usual = _choose(config, options, arguments.python), options.python
    if choice:
        options = config.options(**{**typed, "python": choice.python, "user": choice.user or arguments.user})
    if arguments.train is not None and not options.train.strip():
        raise InputError("--train has no command, and the configuration has no gate_train")
    if typed["train"] and options.user and not options.launcher:  # a new login starts in its home
        options = replace(options, train=f"cd {shlex.quote(os.getcwd())} || exit; {options.train}")
    for warning in (
        *config.warnings,
        *_unused(arguments, config, options),
        *map(printable, choice.notes if choice else ()),
    ):
        tell(warning)
    with hang_up_when(output_is_closed):
        _wait_for_health(config, options, arguments.wait)
        shows_stages = options.trains and not (arguments.json or arguments.detach)
        if shows_stages or options.python != usual:
            python = options.python + (f" as {options.user}" if options.user else "")
            why = f", {choice.why}" if choice else ""
            show(printable(f"Judging this node with {python}{why}, for at most {options.seconds:g} s..."))
        if arguments.detach:
            return detached.detach(arguments, config, options)
        result = config.run_gate(options, on_stage=_stage_printer() if shows_stages else None)
    # sudo would find another interpreter.
    flags = [*arguments.words[1:], *["--python", options.python] * bool(choice)]
    result = with_commands(result, invocation(arguments, repeating(flags or ["--level", options.level])))
    if result.verdict == "fail":
        withdraw_go(own_folder(arguments.root))
    return conclude(arguments, result)


def _choose(config: Config, options: Options, typed: Optional[str]) -> Optional[Choice]:
    """None where the interpreter is named, is a launcher's or is not needed."""
    if typed is not None or config.gate.get("python") or options.launcher or not options.trains:
        return None
    return choose_python(options.framework, options.user, options.python if os.path.isabs(options.python) else "")


def _stage_printer() -> Callable[[str], None]:
    start = time.monotonic()
    return lambda stage: show(printable(f"{time.monotonic() - start:5.0f} s  {stage}"))


def _unused(arguments: argparse.Namespace, config: Config, options: Options) -> Iterator[str]:
    """What only the command leaves undone. The gate warns of the rest."""
    for name in () if options.trains else FOR_THE_JOB:
        if getattr(arguments, name) is not None:
            yield f"--{name} is not used: level {options.level} starts no job"
    for name in sorted(across_nodes() & {pair.partition("=")[0] for pair in arguments.thresholds}):
        yield f"the threshold of {name} is not used: only fabric.yml runs that check"
    if arguments.config and options.trains and config.gate.get("user") and not options.user:
        yield f"gate_user is not used: the job runs as you. Root can give --user {config.gate['user']}"
    if arguments.train_timeout is not None and not options.train:
        yield "--train-timeout is not used: there is no training to run"
    if config.lock_path and not arguments.lock:
        yield f"ampnode_lock is not used: to expect its stack, give --lock {config.lock_path}"


def _wait_for_health(config: Config, options: Options, seconds: float) -> None:
    """After a boot the NVLink fabric, RDMA ports and mounts take their time. Only the last gate warns and records."""
    until = time.monotonic() + seconds
    health = replace(options, level="health", timeout=min(options.seconds, LEVELS["health"].timeout))
    while time.monotonic() < until and not config.run_gate(health, warn=lambda _: None, records=False).go:
        time.sleep(min(POLL_SECONDS, max(0.0, until - time.monotonic())))


def _parser(chosen: str = "") -> argparse.ArgumentParser:
    """Of the commands in other files, only the `chosen` one is loaded, so that each starts quickly."""
    parser = argparse.ArgumentParser(prog="ampnode", description="Plan a GPU node, and prove that it trains.")
    parser.add_argument("--version", action="version", version=f"ampnode {version()}")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--json", action="store_true", help="print JSON")
    shared.add_argument("--root", default="/", metavar="DIR", help="read proc, sys and etc under DIR")
    shared.add_argument("--catalog", default="", metavar="FILE", help="add these rows to the catalog")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    inspect = commands.add_parser("inspect", parents=[shared], help="print this node")
    inspect.set_defaults(command=_inspect)
    inspect.add_argument("--expect", action="store_true", help="print the gate_expect that nodes like this one meet")
    for name, purpose in COMMANDS.items():
        is_shared, epilog = name in ("plan", "tune"), __doc__ if name in ("plan", "report") else None
        command = commands.add_parser(name, parents=[shared] * is_shared, help=purpose, epilog=epilog)
        if chosen == name or chosen not in (*COMMANDS, "inspect", "gate"):
            importlib.import_module(f".{name}", __package__).add_to(command)

    gate = commands.add_parser("gate", parents=[shared], help="judge this node", epilog=__doc__)
    gate.set_defaults(command=_gate)
    detached.add_to(gate)
    add_limit(gate)
    switch = argparse.BooleanOptionalAction
    gate.add_argument("--level", choices=LEVELS, help=f"health starts no job (default: {Options.level})")
    gate.add_argument(
        "--python",
        metavar="PATH",
        help="an interpreter that has the framework (default: the one that ampnode installed, or the active one)",
    )
    gate.add_argument("--launcher", metavar="COMMAND", help="runs the interpreter, as in 'conda run -n train'")
    gate.add_argument("--framework", choices=FRAMEWORKS, help="what to train with")
    gate.add_argument("--user", metavar="NAME", help="run the job in a new login of this user; needs root")
    gate.add_argument("--rehearse", action=switch, help="where there is no GPU, run the job on the CPU")
    gate.add_argument("--expect-gpus", type=int, metavar="N", help="fail unless NVML shows N GPUs")
    gate.add_argument("--expect", metavar="JSON", help="what was ordered, in place of the configuration's gate_expect")
    gate.add_argument("--strict", action=switch, help="make the verdict warn a no go")
    gate.add_argument(
        "--timeout", type=duration_flag, metavar="TIME", help="limit for the whole gate (default: by level)"
    )
    gate.add_argument(
        "--wait", type=read_wait, default=0, metavar="TIME", help="wait up to this long for level health to be a go"
    )
    gate.add_argument("--allow-busy", action=switch, help="also load GPUs that run someone's job")
    gate.add_argument("--seed", type=int, metavar="N", help="seed of the job's model and data")
    gate.add_argument(
        "--burn-in", type=duration_flag, metavar="TIME", help="length of level deep's burn-in, as 4h (default: 5m)"
    )
    gate.add_argument("--keep-going", action=switch, help="let the burn-in go on after a fault")
    gate.add_argument("--power-pulses", action=switch, help="at level deep, also load all GPUs in pulses")
    gate.add_argument(
        "--sweep", choices=SWEEP_CHOICES, help="the sweep of collectives to run and print; auto is full at level deep"
    )
    gate.add_argument(
        "--import", dest="imports", action="append", metavar="NAME", help="fail unless this module loads in the job"
    )
    train = gate.add_mutually_exclusive_group()
    train.add_argument(
        "--train", nargs="?", const=CONFIGURED, metavar="COMMAND", help="also run and judge your own training"
    )
    train.add_argument("--no-train", action="store_true", help="leave out the configuration's gate_train")
    gate.add_argument(
        "--train-timeout", type=duration_flag, metavar="TIME", help=f"limit for it (default: {Options.train_timeout})"
    )
    gate.add_argument("--lock", type=Path, metavar="FILE", help="expect the stack of this lock")
    for name, pair, purpose in (
        ("waivers", "ID=REASON", "let this check fail without stopping the node; for limits, give REASON as JSON"),
        ("thresholds", "ID=NUMBER", "replace this check's limit"),
    ):
        gate.add_argument(PAIRS[name], dest=name, action="append", default=[], metavar=pair, help=purpose)
    gate.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help=f"an inventory's variables, as in group_vars/gpu.yml (default: /{NODE_CONFIG}, if there is one)",
    )
    return parser
