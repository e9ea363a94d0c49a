"""What the reports keep of one result. A large fleet's results would not fit in memory whole."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Optional

from ..base.records import to_json
from ..gate.checks.model import NODE, TROUBLE
from ..gate.evidence.user_training import LEAST_TIMED_STEPS
from ..gate.result import Result
from .collectives import BEST_PAIR, Pair, SweepTable, bus_figures, read_pairs, read_sweeps, whole_trials
from .identity import firmware_versions, serials
from .layout import Layout, read_layout
from .lenient import Table, number, numbers, table, tables, word
from .reading import brief_result
from .timelines import BurnInDigest, digest_burn_in

FRAMEWORKS = {"pytorch": "PyTorch", "jax": "JAX", "tensorflow": "TensorFlow"}
LIBRARIES = {"cuda": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL"}
TRAINING, FABRIC = "training", "fabric"
WHOLE_NODE = (TRAINING, NODE, FABRIC)  # the subjects that are no single GPU
Curve = list[Optional[float]]


class Kind(NamedTuple):
    """Only GPUs that agree in all of this are compared."""

    model: str
    device_id: str  # some models share a name
    framework: str
    sizes: str


@dataclass(frozen=True)
class GpuDigest:
    """A GPU, a MIG slice, the CPU of a rehearsal, or all of a node's GPUs in the user's training or in collectives."""

    subject: str
    label: str
    address: str
    kind: Kind
    status: str  # the gravest of its findings; else pass if it trained, and skip if not
    figures: dict[str, float]  # such as "bf16 matmul", "bf16 step" and "memory"
    gap: Optional[float]  # the furthest that a 16-bit loss strays from FP32's; infinite if a curve breaks off


@dataclass(frozen=True)
class Curves:
    label: str
    gap: float
    losses: dict[str, Curve]  # by precision
    scales: dict[str, Curve]


@dataclass(frozen=True)
class Digest:
    result: Result  # brief, with only the index and UUID of each GPU for a node
    model: str
    cards: list[GpuDigest]
    versions: dict[str, str]
    curves: list[Curves]  # of the GPU that strays most from FP32, then of those that an amp check names
    layout: Layout
    file: str = ""
    training: Optional[GpuDigest] = None  # the user's own, on the node as a whole
    serials: list[tuple[str, str]] = field(default_factory=list)  # each with its part
    burn_in: Optional[BurnInDigest] = None
    groups: list[GpuDigest] = field(default_factory=list)  # bus bandwidths, within the node and across nodes
    sweeps: list[SweepTable] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    healthy: Optional[Curves] = None  # of a GPU that passed, where `curves` has none

    @property
    def measured(self) -> list[GpuDigest]:
        """All that may have figures."""
        return [*self.cards, *self.groups, *filter(None, [self.training])]


def digest_result(result: Result) -> Digest:
    return digest(to_json(result))


def digest(stored: Table, file: str = "", with_layout: bool = True) -> Digest:
    result, node = brief_result(stored), table(stored["node"])
    gpus, jobs = tables(node.get("gpus")), {name: table(job) for name, job in stored["measurements"].items()}
    trouble = [each for each in result.findings if each.status in TROUBLE]
    statuses = {each.subject: each.status for each in sorted(trouble, key=lambda each: -TROUBLE.index(each.status))}
    digests = [
        _gpu_digest(
            subject, label, gpu, jobs.get(subject, {}), statuses.get(subject) or statuses.get(word(gpu.get("uuid")))
        )
        for subject, label, gpu in _devices(gpus, jobs)
    ]
    named = {each.subject for each in trouble if each.check.startswith("amp.") and each.check != "amp.speedup"}
    trained = sorted((one for one in digests if one.gap is not None), key=lambda one: -(one.gap or 0))
    shown = trained[:1] + [one for one in trained[1:] if one.subject in named]
    passed = [one for one in trained if one.status == "pass"]
    together = table(stored.get("together"))
    pairs = read_pairs(together)
    return Digest(
        replace(result, node={"gpus": [{"index": gpu.get("index"), "uuid": gpu.get("uuid")} for gpu in gpus]}),
        " + ".join(sorted({word(gpu.get("name")) for gpu in gpus} - {""})),
        digests,
        {part: version for part, version in _versions(node, jobs) if version},
        [_curves(one, jobs[one.subject]) for one in shown],
        read_layout(node if with_layout else {}),
        file,
        _training(table(stored.get("user_training")), digests),
        serials(node),
        _burn_in(table(stored.get("burn_in")), gpus, digests),
        _groups(together, pairs, digests) if together else [],
        read_sweeps(together),
        pairs,
        _curves(passed[0], jobs[passed[0].subject]) if passed and passed[0] is not trained[0] else None,
    )


def _burn_in(stored: Table, gpus: list[Table], digests: list[GpuDigest]) -> Optional[BurnInDigest]:
    if not stored:
        return None
    labels = {word(gpu.get("uuid")): f"GPU {word(gpu.get('index'))}" for gpu in gpus}
    return digest_burn_in(stored, {**labels, **{each.subject: each.label for each in digests}})


def _groups(together: Table, pairs: list[Pair], gpus: list[GpuDigest]) -> list[GpuDigest]:
    """A rehearsal has none. Only groups of one size are compared."""
    kind = next((gpu.kind for gpu in gpus if gpu.subject != "cpu"), None)
    if not kind:
        return []
    ranks, sizes = tables(together.get("ranks")), word(table(together.get("survey")).get("sizes"))
    found = [(NODE, "the GPUs together", f"{len(ranks)} GPUs, {sizes}", bus_figures(ranks))]
    for whole in whole_trials(together)[:1]:
        ranks = tables(whole.get("ranks"))
        figures = bus_figures(ranks)
        # A slow node slows all of its pairs, and a good one only those with a slow partner.
        if whole.get("nodes") != 2 and (best := max((pair.gb_s or 0 for pair in pairs), default=0)) > 0:
            figures[BEST_PAIR] = best
        found.append((FABRIC, "the nodes together", f"{word(whole.get('nodes'))} nodes of {len(ranks)} GPUs", figures))
    return [
        GpuDigest(subject, label, "", kind._replace(sizes=size), "pass", figures, None)
        for subject, label, size, figures in found
        if figures
    ]


def _training(seen: Table, gpus: list[GpuDigest]) -> Optional[GpuDigest]:
    """Only one that ran to its end, on GPUs, and long enough to be timed."""
    step_ms, steps = number(seen.get("step_ms")), number(seen.get("steps")) or 0
    trained = [gpu for gpu in gpus if gpu.subject != "cpu" and gpu.figures]
    if seen.get("status") != 0 or not step_ms or steps < LEAST_TIMED_STEPS or not trained:
        return None
    kind = trained[0].kind._replace(sizes=f"{len(trained)} GPUs, {word(seen.get('command'))}")
    return GpuDigest(TRAINING, "own training", "", kind, "pass", {"training step": step_ms}, None)


def _devices(gpus: list[Table], jobs: dict[str, Table]) -> Iterator[tuple[str, str, Table]]:
    listed: set[str] = set()
    for gpu in gpus:
        label, slices = f"GPU {word(gpu.get('index'))}", gpu.get("mig_slices")
        if slices and isinstance(slices, list):
            devices = {word(subject): f"{label} slice {place}" for place, subject in enumerate(slices)}
        else:
            devices = {word(gpu.get("uuid")) or label: label}
        listed.update(devices)
        yield from ((subject, name, gpu) for subject, name in devices.items())
    for subject, job in jobs.items():
        if subject not in listed and (job.get("speed") or job.get("training")):
            yield subject, "CPU" if subject == "cpu" else word(subject), {}


def _gpu_digest(subject: str, label: str, gpu: Table, job: Table, status: Optional[str]) -> GpuDigest:
    device = table(job.get("device"))
    model = word(gpu.get("name")) or word(device.get("name"))
    address, device_id = word(gpu.get("address")), word(gpu.get("device_id"))
    if gpu.get("mig_slices"):
        model += f", {(number(device.get('memory_free_mib')) or 0) / 1024:.0f} GiB slice"
    if not job:
        return GpuDigest(subject, label, address, Kind(model, device_id, "", ""), status or "skip", {}, None)
    speeds = tables(job.get("speed"))
    sizes = "/".join(sorted({word(run.get("sizes")) for run in speeds}))
    figures = {
        sys.intern(f"{word(run.get('precision'))} {name}"): number(run.get(key))
        for name, key in (("matmul", "matmul_tflops"), ("step", "step_ms"))
        for run in speeds
    }
    figures["memory"] = number(table(job.get("load")).get("memory_gb_s"))
    return GpuDigest(
        subject,
        label,
        address,
        Kind(model, device_id, _framework(job), sizes),
        status or ("pass" if job.get("training") else "skip"),
        {name: value for name, value in figures.items() if value is not None and value >= 0},
        _gap(tables(job.get("training"))),
    )


def _framework(job: Table) -> str:
    name = word(table(job.get("framework")).get("name"))
    return FRAMEWORKS.get(name, name)


def _gap(runs: list[Table]) -> Optional[float]:
    if not runs:
        return None
    try:
        (reference,) = (run["losses"] for run in runs if run["precision"] == "fp32")
        if any(len(run["losses"]) != len(reference) for run in runs):
            return math.inf
        gaps = [abs(ours - theirs) for run in runs for ours, theirs in zip(run["losses"], reference)]
        return float(max(gaps)) if math.isfinite(sum(gaps)) else math.inf
    except (KeyError, TypeError, ValueError, OverflowError):  # such as a null, which was NaN or Inf
        return math.inf


def _curves(gpu: GpuDigest, job: Table) -> Curves:
    runs, forced = {word(run.get("precision")): run for run in tables(job.get("training"))}, table(job.get("scaling"))
    scales = {name: numbers(run.get("loss_scales")) for name, run in runs.items()}
    if after := numbers(forced.get("loss_scales")):
        scales["forced overflow"] = [number(forced.get("scale_before")), *after]
    losses = {name: numbers(run.get("losses")) for name, run in runs.items()}
    return Curves(gpu.label, gpu.gap or 0.0, losses, {name: curve for name, curve in scales.items() if curve})


def _versions(node: Table, jobs: dict[str, Table]) -> Iterator[tuple[str, str]]:
    system = table(node.get("os"))
    yield "OS", word(system.get("name"))
    yield "Kernel", word(system.get("kernel"))
    yield "Driver", word(table(node.get("driver")).get("version"))
    yield from firmware_versions(node)
    # All of a node's jobs start alike, so the one that got furthest speaks for them.
    job = max(jobs.values(), key=lambda job: (bool(job.get("libraries")), bool(job.get("framework"))), default={})
    if framework := _framework(job):
        of = "" if framework == "PyTorch" else f" of {framework}"
        yield framework, word(job["framework"].get("version"))
        yield f"Python{of}", word(table(job.get("session")).get("python_version"))
        for key, title in LIBRARIES.items():
            yield title + of, word(table(table(job.get("libraries")).get(key)).get("version"))
