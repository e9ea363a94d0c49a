"""run.jsonl: whom the folder's last run had to judge. Without it, a result that is missing could not be missed."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Optional

from ..files import write_atomically
from ..records import from_json, to_json
from .loose import table
from .reading import UnusableError, read_json

ROLL = "run.jsonl"  # any .json could be a host's


@dataclass(frozen=True)
class Claim:
    """The hosts whose files belong to a run for as long as it is alive."""

    ansible_local_tmp: str
    hosts: list[str]


@dataclass(frozen=True)
class Roll:
    run: str
    written: str
    hosts: list[str]
    earlier_runs: list[str]  # whose results lay here already: nodes' clocks cannot be trusted to tell
    connections: dict[str, dict[str, object]] = field(default_factory=dict)
    claims: dict[str, Claim] = field(default_factory=dict)  # by run


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


def write_roll(folder: Path, roll: Roll) -> None:
    write_atomically(folder / ROLL, json.dumps(to_json(roll)) + "\n")


def read_roll(folder: Path) -> Optional[Roll]:
    if not (folder / ROLL).exists():
        return _from_summary(folder)
    try:
        return from_json(Roll, read_json(folder / ROLL))
    except TypeError:
        raise UnusableError("is not the record of a run") from None


def _from_summary(folder: Path) -> Optional[Roll]:
    """Version 0.1 kept no roll, but its summary names the run and the hosts."""
    try:
        summary = read_json(folder / "summary.json")
    except UnusableError:
        return None
    run, hosts = summary.get("run"), list(table(summary.get("verdicts")))
    return Roll(run, "", hosts, []) if run and isinstance(run, str) else None
