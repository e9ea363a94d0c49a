"""`ampnode gate --detach`, `--status` and `--stop`."""

import argparse
import json
import time

from ..base.records import to_json
from ..base.terminal import tell
from ..gate.config import Config
from ..gate.detached.control import find, start, stop
from ..gate.detached.state import own_folder
from ..gate.evidence.options import Options
from ..gate.request import Request
from ..gate.result import with_commands
from ..node.nvml import find_pynvml
from ..report.names import printable
from .started import invocation, repeating
from .verdict import conclude

RUNNING = 3
POLL_SECONDS = 1.0


def add_to(gate: argparse.ArgumentParser) -> None:
    flags = gate.add_mutually_exclusive_group()
    for flag, purpose in (
        ("--detach", "start the gate in the background, and exit 0 with no verdict"),
        ("--status", f"print a detached gate's result, or its progress and exit {RUNNING}; --wait waits for its end"),
        ("--stop", "end a detached gate, and print what it had"),
    ):
        flags.add_argument(flag, action="store_true", help=purpose)


def detach(arguments: argparse.Namespace, config: Config, options: Options) -> int:
    request = Request(options, config.wishes, config.storage, config.lock)
    state = start(own_folder(arguments.root), request, find_pynvml(), tell).state
    about = {"running": True, "id": state.id, "started": state.started}
    text = f"The gate started at {state.started}, and takes at most {state.most_seconds:g} s. It has no verdict yet."
    follow = invocation(arguments).command("ampnode gate --status")
    print(json.dumps(about, indent=1) if arguments.json else f"{text}\nFollow it with: {follow}")
    return 0


def report(arguments: argparse.Namespace) -> int:
    folder, until, told = own_folder(arguments.root), time.monotonic() + arguments.wait, None
    found = stop(folder) if arguments.stop else find(folder)
    while not found.result and time.monotonic() < until:
        if found.state.progress != told:
            told = found.state.progress
            tell(printable(found.text))
        time.sleep(POLL_SECONDS)
        found = find(folder, found.state.id)
    state, result = found.state, found.result
    if not result:
        about = {"running": True, "id": state.id, "started": state.started, "progress": to_json(state.progress)}
        print(json.dumps(about, indent=1) if arguments.json else printable(found.text))
        return RUNNING
    for text in (*state.warnings, f"this is the result of the detached gate of {state.started}"):
        tell(text)
    return conclude(arguments, with_commands(result, invocation(arguments, repeating(result.command_line[2:]))))
