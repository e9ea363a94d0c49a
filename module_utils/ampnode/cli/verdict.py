"""How `ampnode gate` ends, in the foreground or with a detached gate's result."""

import argparse
import json

from ..base.records import to_json
from ..gate.result import Result
from ..report.digest import digest_result
from ..report.figures import headline_figures
from ..report.sweep_text import describe_sweeps
from ..report.text import describe_result


def conclude(arguments: argparse.Namespace, result: Result) -> int:
    """Prints the result, and gives the exit status."""
    print(json.dumps(to_json(result), indent=1) if arguments.json else _described(result, bool(arguments.sweep)))
    return 0 if result.go else 1


def _described(result: Result, with_sweeps: bool) -> str:
    """The verdict comes last, where a terminal leaves it in sight."""
    digest = digest_result(result)
    sweeps = describe_sweeps(digest.sweeps) if with_sweeps else ""
    return "\n\n".join(filter(None, [sweeps, describe_result(result, figures=headline_figures([digest]))]))
