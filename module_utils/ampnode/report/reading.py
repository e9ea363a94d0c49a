"""A stored result is believed only if it is whole and agrees with itself."""

import contextlib
import json
import os
import re
from datetime import datetime, timezone
from operator import itemgetter
from pathlib import Path
from typing import Any, Optional

from ..gate.checks.model import TROUBLE, Finding
from ..gate.result import SCHEMA, Result
from .lenient import Table, number, table

MOST_BYTES = 2**25
VERDICTS = ("pass", "warn", "fail", "error", "rehearsal")
STATUSES = ("pass", "skip", *TROUBLE)
KINDS: dict[str, Any] = {
    **dict.fromkeys(("run", "host", "level", "verdict", "finished"), str),
    **dict.fromkeys(("go", "ready"), bool),
    "seconds": (int, float),
    "findings": list,
    "node": (dict, type(None)),
    "measurements": dict,
}
FINDING = ("check", "subject", "status", "observed", "expected", "cause", "remedy")
START = re.compile(rb'\{\s*"schema": 1,\s*"run": "(\w+)"')
NEWER = ("blame", "command", "waiver", "unchecked", "part")
_ABSENT, _parts = dict.fromkeys(NEWER, ""), itemgetter(*FINDING, *NEWER)
_last_of_check: dict[str, tuple[Table, Finding]] = {}


class UnusableError(Exception):
    """The message completes "the file ..."."""


def read_json(path: Path) -> Table:
    return parse(read_bytes(path))


def read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():  # a pipe would block
            raise UnusableError("is not a plain file")
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise UnusableError(f"is larger than {MOST_BYTES >> 20} MiB")
            return file.readall()
    except OSError as error:
        raise UnusableError(f"cannot be read: {error.strerror}") from None


def parse(data: bytes) -> Table:
    try:
        return table(json.loads(data))
    except (ValueError, RecursionError):
        raise UnusableError("is cut short, or is not JSON") from None


def named_run(path: Path) -> Optional[str]:
    """From the first bytes of a result as the gate writes it. None says nothing."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb", buffering=0) as file:
                match = START.match(file.read(128))
            return match[1].decode() if match else None
    return None


def brief_result(stored: Table) -> Result:
    """Without its bulk: no node, no figures, and a check's first pass in the place of its other passes.

    Written out, since `records.from_json` takes many times as long as parsing the file.
    """
    if stored.get("schema") != SCHEMA:
        schema = number(stored.get("schema"))
        raise UnusableError("is not a result" if schema is None else f"has schema {schema}, not {SCHEMA}")
    for key, kind in KINDS.items():
        if not isinstance(stored.get(key, ...), kind) or (key in ("run", "host") and not stored[key]):
            raise UnusableError(f"is not a whole result: it has no proper {key!r}")
    blame = stored.get("blame")
    briefly: Table = {
        "seconds": number(stored["seconds"]) or 0.0,
        "findings": _findings(stored["findings"]),
        "node": None,
        "measurements": dict.fromkeys(stored["measurements"]),
        "blame": blame if isinstance(blame, str) else "",
    }
    result = Result(SCHEMA, **{**{key: stored[key] for key in KINDS}, **briefly})
    if contradiction := _contradiction(result):
        raise UnusableError(f"contradicts itself: {contradiction}")
    return result


def _findings(stored: list[Any]) -> list[Finding]:
    passes: dict[str, Finding] = {}
    try:
        return [
            (passes.get(each["check"]) or passes.setdefault(each["check"], _finding(each)))
            if each["status"] == "pass" and not each.get("unchecked")
            else _finding(each)
            for each in stored
        ]
    except (KeyError, TypeError):
        raise UnusableError("is not a whole result: a finding is malformed") from None


def _finding(stored: Table) -> Finding:
    """Like nodes share most of their findings, and comparing one is quicker than making it."""
    last = _last_of_check.get(stored["check"])
    if last and last[0] == stored:
        return last[1]
    parts = _parts({**_ABSENT, **stored})
    "".join(parts)  # a quick TypeError for all but text, of which Ansible has its own kinds
    if (finding := Finding(*parts)).status not in STATUSES:
        raise TypeError
    _last_of_check[finding.check] = dict(stored), finding
    return finding


def _contradiction(result: Result) -> Optional[str]:
    if result.verdict not in VERDICTS:
        return "its verdict is none that the gate gives"
    if result.go and {result.verdict, *(each.status for each in result.findings)} & {"fail", "error"}:
        return "it claims a go beside a failure"
    if result.ready and (not result.go or result.verdict == "rehearsal" or result.level == "health"):
        return "it claims to be ready with no go, or with no training on a GPU"
    return None


def moment(stamp: str) -> Optional[float]:
    try:
        parsed = datetime.fromisoformat(stamp.replace("Z", "+00:00"))
        return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return None
