"""One node's result: the format of `ampnode gate --json` and of reports/HOST.json."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Optional

from ..checks.judge import Judgement
from ..checks.model import Evidence, Finding
from ..records import to_json

SCHEMA = 1


@dataclass(frozen=True)
class Result:
    schema: int
    run: str
    host: str
    level: str
    verdict: str
    go: bool
    ready: bool  # a go, and every GPU trained in this run
    finished: str
    seconds: float
    findings: list[Finding]
    node: Optional[dict[str, object]]  # None where the gate never ran
    measurements: dict[str, object]


def new_result(
    run: str, host: str, level: str, judgement: Judgement, evidence: Optional[Evidence] = None, seconds: float = 0.0
) -> Result:
    node: Any = to_json(evidence.node) if evidence else None
    return Result(
        schema=SCHEMA,
        run=run,
        host=host,
        level=level,
        verdict=judgement.verdict,
        go=judgement.go,
        ready=judgement.ready,
        finished=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        seconds=round(seconds, 1),
        findings=judgement.findings,
        node=node,
        measurements=to_json(evidence.jobs) if evidence else {},
    )
