"""Exit status: 0 go, 1 no go or no stack fits, 2 wrong usage or input."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from ..errors import InputError
from ..gate.options import FRAMEWORKS, LEVELS, Options, default_python, read_number
from ..gate.run import run_gate
from ..node.installation import with_installation
from ..node.nvml import find_pynvml
from ..node.observe import observe
from ..records import to_json
from ..report.node_text import describe_node
from ..report.result import SCHEMA
from ..report.text import describe_result
from ..stack.lock import read_lock
from ..variables import read_switch
from . import metrics, plan, report, slurm
from .config import read_config

PAIRS = {"waivers": "--waive", "thresholds": "--threshold"}


def main(argv: Optional[Sequence[str]] = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parser().parse_args(words)
    try:
        if arguments.command is _gate and arguments.config:  # flags that are typed come later, and win
            arguments = _parser().parse_args([words[0], *_flags_in_config(arguments), *words[1:]])
        return int(arguments.command(arguments))
    except InputError as error:
        print(f"ampnode: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _flags_in_config(arguments: argparse.Namespace) -> list[str]:
    flags = []
    for name, value in read_config(arguments.config).gate.items():
        flag = f"--{name.replace('_', '-')}"
        if name in PAIRS and isinstance(value, dict):
            flags += [f"{PAIRS[name]}={check}={'' if item is None else item}" for check, item in value.items()]
        elif name in PAIRS and value:
            raise InputError(f"gate_{name} must be a mapping by check id, not {value!r}")
        elif name in vars(arguments) and value not in (None, ""):
            flags += [flag] * read_switch(value) if isinstance(getattr(arguments, name), bool) else [f"{flag}={value}"]
    return flags


def _inspect(arguments: argparse.Namespace) -> int:
    node = with_installation(observe(find_pynvml(), arguments.root), arguments.root)
    print(json.dumps({"schema": SCHEMA, "node": to_json(node)}, indent=1) if arguments.json else describe_node(node))
    return 0


def _gate(arguments: argparse.Namespace) -> int:
    given = {
        name: value for name, value in vars(arguments).items() if name not in ("command", "json", "config", "lock")
    }
    given["waivers"] = dict(pair.partition("=")[::2] for pair in arguments.waivers)
    given["thresholds"] = {pair.partition("=")[0]: read_number(pair.partition("=")[2]) for pair in arguments.thresholds}
    if arguments.python is None:
        installed = default_python(arguments.framework, arguments.launcher)
        given["python"] = installed if os.path.exists(installed) else "python3"
    if arguments.lock and not arguments.lock.is_file():
        raise InputError(f"there is no lock at {arguments.lock}")
    lock = read_lock(arguments.lock) if arguments.lock else None
    options, config = Options(**given), read_config(arguments.config)
    if options.trains and not arguments.json:
        print(f"Judging this node with {options.python} (at most {options.seconds:g} s)...", file=sys.stderr)
    result = run_gate(options, config.wishes, find_pynvml(), storage=config.storage, lock=lock)
    print(json.dumps(to_json(result), indent=1) if arguments.json else describe_result(result))
    return 0 if result.go else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ampnode", description="Plan a GPU node, and prove that it trains.")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--json", action="store_true", help="print JSON")
    shared.add_argument("--root", default="/", metavar="DIR", help="read proc, sys and etc under DIR")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("inspect", parents=[shared], help="print this node").set_defaults(command=_inspect)
    plan.add_to(commands.add_parser("plan", parents=[shared], help="print the stack that fits", epilog=__doc__))
    report.add_to(commands.add_parser("report", help="make the fleet's reports from its results", epilog=__doc__))
    metrics.add_to(commands.add_parser("metrics", help="give this node's metrics to Prometheus"))
    slurm.add_to(commands.add_parser("slurm", help="be Slurm's health check, prolog or epilog"))

    gate = commands.add_parser("gate", parents=[shared], help="judge this node", epilog=__doc__)
    gate.set_defaults(command=_gate)
    gate.add_argument(
        "--level", choices=LEVELS, default=Options.level, help="health starts no job (default: %(default)s)"
    )
    gate.add_argument(
        "--python",
        metavar="PATH",
        type=os.path.expanduser,
        help="an interpreter that has the framework (default: the one that ampnode installed, or python3)",
    )
    gate.add_argument("--launcher", default="", metavar="COMMAND", help="put before it, as 'conda run -n train'")
    gate.add_argument("--framework", choices=FRAMEWORKS, default=Options.framework, help="what to train with")
    gate.add_argument("--rehearse", action="store_true", help="where there is no GPU, run the job on the CPU")
    gate.add_argument("--expect-gpus", type=int, metavar="N", help="fail unless NVML shows N GPUs")
    gate.add_argument("--strict", action="store_true", help="make the verdict warn a no go")
    gate.add_argument("--timeout", type=float, metavar="SECONDS", help="limit for the whole gate (default: by level)")
    gate.add_argument("--allow-busy", action="store_true", help="also load GPUs that run someone's job")
    gate.add_argument("--seed", type=int, default=Options.seed, metavar="N", help="seed of the job's model and data")
    gate.add_argument("--burn-in", type=float, metavar="SECONDS", help="for level deep (default: 300)")
    gate.add_argument("--lock", type=Path, metavar="FILE", help="expect the stack of this lock")
    for name, what in (("waivers", "ID=REASON"), ("thresholds", "ID=NUMBER")):
        gate.add_argument(PAIRS[name], dest=name, action="append", default=[], metavar=what, help="for a check")
    gate.add_argument("--config", type=Path, metavar="FILE", help="an inventory's variables, as in group_vars/gpu.yml")
    return parser
