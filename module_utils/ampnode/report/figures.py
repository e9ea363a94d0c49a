"""Every figure of a result: one by one, as figures.csv, and as the headline of a go."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

from ..gate.checks.model import NODE
from .digest import FABRIC, WHOLE_NODE, Digest, GpuDigest
from .names import count, natural, printable
from .outliers import unit
from .problems import waivers_in

COLUMNS = ("host", "gpu", "uuid", "address", "model", "sizes", "figure", "value", "unit")
COLUMNS_OF_THE_RESULT = ("finished", "verdict", "waivers")
HEADER = ",".join((*COLUMNS, *COLUMNS_OF_THE_RESULT))
# Also after a separator, since a spreadsheet may split at the other one and so ignore the quotes.
FORMULA = re.compile(r"""(?:^|(?<=[;,]))(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


class Figure(NamedTuple):
    of: GpuDigest  # its subject is a UUID, "cpu", or one of WHOLE_NODE
    name: str
    value: float
    unit: str


def figures_of(digest: Digest) -> Iterator[Figure]:
    for each in digest.measured:
        for name, value in each.figures.items():
            yield Figure(each, name, value, unit(name))


def measured(digest: Digest) -> list[GpuDigest]:
    """What is worth following over time. A rehearsal has nothing: a CPU's times vary much."""
    return [each for each in digest.measured if each.figures and "cpu" not in digest.result.measurements]


def is_gpu(subject: str) -> bool:
    """Whether it is the UUID of a GPU or of a MIG slice. Other subjects mean something only on their own node."""
    return subject.startswith(("GPU-", "MIG-"))


def figures_csv(digests: Iterable[Digest]) -> str:
    """Without the byte-order mark, Excel would not read it as UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    with_figures = (digest for digest in digests if any(each.figures for each in digest.measured))
    for digest in sorted(with_figures, key=lambda each: natural(each.result.host)):
        result, cells = digest.result, _Cells()
        waivers = "; ".join(sorted({f"{each.check}: {each.waiver}" for each in waivers_in(result)}))
        host, *of_the_result = (cells[each] for each in (result.host, result.finished, result.verdict, waivers))
        for gpu, name, value, measure in figures_of(digest):
            uuid = "" if gpu.subject in (*WHOLE_NODE, "cpu", gpu.label) else gpu.subject
            about = [cells[each] for each in (gpu.label, uuid, gpu.address, gpu.kind.model, gpu.kind.sizes, name)]
            writer.writerow((host, *about, f"{value:.6g}", measure, *of_the_result))
    return f"\ufeff{HEADER}\n{text.getvalue()}".removesuffix("\n")


class _Cells(dict[str, str]):
    """Texts that a spreadsheet will not take for formulas. Most repeat from row to row."""

    def __missing__(self, text: str) -> str:
        return self.setdefault(text, FORMULA.sub("'", printable(text)))


def headline_figures(digests: Iterable[Digest]) -> list[str]:
    """A line for each model of GPU, with the medians of the nodes that are a go."""
    models: dict[str, list[GpuDigest]] = {}
    for gpu in (gpu for digest in digests if digest.result.go for gpu in digest.measured):
        if gpu.subject != "cpu" and gpu.figures:
            models.setdefault(gpu.kind.model, []).append(gpu)
    lines = (_headline(model, members) for model, members in sorted(models.items(), key=lambda item: -len(item[1])))
    return [line for line in lines if line]


def _headline(model: str, members: list[GpuDigest]) -> str:
    gpus = [each for each in members if each.subject not in WHOLE_NODE]
    matmul = "bf16 matmul" if any("bf16 matmul" in gpu.figures for gpu in gpus) else "fp16 matmul"
    within, across = ([each for each in members if each.subject == subject] for subject in (NODE, FABRIC))
    told = []
    for title, name, some in (
        (matmul, matmul, gpus),
        ("memory", "memory", gpus),
        ("all-reduce busbw", "all-reduce busbw", within),
        ("across nodes", "all-reduce busbw", across),
    ):
        if values := [each.figures[name] for each in some if name in each.figures]:
            told.append(f"{title} {median(values):.4g} {unit(name)}")
    of = f"medians of {count(len(gpus), 'GPU')}, " * (len(gpus) > 1)
    return f"{', '.join(told)} ({of}{model or 'unknown model'})" if told else ""
