"""Results for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from ..checks.model import NODE, Finding
from .result import Result

WIDTH = 110
TROUBLE = ("fail", "error", "warn")


def printable(text: str) -> str:
    """Text from a node must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def headline(result: Result) -> str:
    if result.verdict == "rehearsal":
        job = "the smoke job passed on the CPU" if result.measurements else "no job runs at this level"
        meaning = f"no GPU; {job}. This is not a ready node"
    elif result.ready:
        meaning = "ready: every GPU trained in mixed precision"
    else:
        meaning = "a go, but not listed as ready: not every GPU trained" if result.go else "no go"
    return printable(f"{result.host}: {result.verdict.upper()} ({meaning})")


def describe_result(result: Result, with_passes: bool = True) -> str:
    """The headline, what the smoke job showed, and every finding that needs attention."""
    shown = [finding for finding in result.findings if finding.status in TROUBLE]
    if with_passes:
        shown = [finding for finding in result.findings if _has_smoke_figures(finding, result.go)] + shown
    lines = [headline(result)]
    for group in _grouped(shown):
        lines.extend(_describe_group(group))
    return "\n".join(lines)


def describe_fleet(results: list[Result]) -> str:
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(r.verdict for r in results).items())
    total = f"{sum(result.ready for result in results)} of {len(results)} ready ({verdicts})"
    return "\n".join([*(describe_result(result, with_passes=len(results) == 1) for result in results), total])


def _has_smoke_figures(finding: Finding, go: bool) -> bool:
    if (finding.check, finding.status) == ("amp.speedup", "skip"):
        return go  # a rehearsal reports its speed without judging it
    return finding.status == "pass" and finding.check.startswith("amp.") and finding.check != "amp.job"


def _grouped(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Like findings on several GPUs are said once. Of passes, the first GPU's figures stand for all."""
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in findings:
        key = (finding.check, finding.status, "" if finding.status == "pass" else finding.observed)
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def _describe_group(group: list[Finding]) -> Iterator[str]:
    first = group[0]
    subjects = [finding.subject for finding in group if finding.subject not in (NODE, "cpu")]
    if first.status == "pass":
        subjects = [f"{len(subjects)} GPUs, the first"] if len(subjects) > 1 else []
    label = f"  {first.status.upper():5} {first.check:17} "
    observed = f"{', '.join(subjects)}: {first.observed}" if subjects else first.observed
    indent = " " * len(label)
    for start, text in ((label, observed), (f"{indent}cause:  ", first.cause), (f"{indent}remedy: ", first.remedy)):
        yield from textwrap.wrap(
            printable(text),
            WIDTH,
            initial_indent=start,
            subsequent_indent=" " * len(start),
            break_long_words=False,
            break_on_hyphens=False,
        )
