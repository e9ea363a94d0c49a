"""Did the job start, find its GPU and run to its end? Each stop is reported by one check only."""

import re
from collections.abc import Iterator
from typing import Callable, Optional

from ..gate.jobs import NO_DEVICE
from ..gate.roster import CPU
from ..workload.measurements import Failure, Measurements
from .failures import FAILURES
from .model import NODE, Answer, Evidence, check


@check("stack.python", "the interpreter starts")
def python(evidence: Evidence) -> Iterator[Answer]:
    """The one named by `--python` or `gate_python`, as the job's user."""
    yield from _for_node(
        evidence,
        "stack.python",
        lambda job: f"Python {job.session.python_version} at {job.session.python}" if job.session else None,
    )


@check("stack.framework", "PyTorch 2.0 or newer loads")
def framework(evidence: Evidence) -> Iterator[Answer]:
    """A rehearsal needs 2.3, the first release that scales losses on a CPU."""
    yield from _for_node(
        evidence, "stack.framework", lambda job: f"PyTorch {job.framework.version}" if job.framework else None
    )


@check("stack.cuda", "the framework is a CUDA build, and CUDA starts")
def cuda(evidence: Evidence) -> Iterator[Answer]:
    """It lists the CUDA, cuDNN and NCCL that the process loaded, which may not be the system's."""
    if evidence.rehearsal and evidence.jobs:
        yield Answer("skip", "a rehearsal uses no CUDA")
        return

    def loaded(job: Measurements) -> Optional[str]:
        versions = ", ".join(f"{name} {library.version}" for name, library in (job.libraries or {}).items())
        return (f"loaded {versions}" if versions else "CUDA started") if job.device else None

    yield from _for_node(evidence, "stack.cuda", loaded)


@check("stack.gpu_code", "the framework has code for the card")
def gpu_code(evidence: Evidence) -> Iterator[Answer]:
    """CUDA counts as available even where no kernel of the wheel can run on the card."""
    yield from _for_each_device(
        evidence,
        "stack.gpu_code",
        lambda job: f"kernels ran on {job.device.name}" if job.exact and job.device else None,
        gpus_only=True,
    )


@check("amp.job", "the smoke job runs to its end")
def job_ends(evidence: Evidence) -> Iterator[Answer]:
    """A crash, a hang, a lack of memory or an early exit is an `error`: the gate could not tell."""
    yield from _for_each_device(evidence, "amp.job", lambda job: "finished" if job.finished else None)


def has_code_for(architectures: list[str], capability: str) -> bool:
    """Machine code for X.y runs on X.z from y up. PTX is compiled for anything newer."""
    card = tuple(int(part) for part in capability.split("."))
    for kind, major, minor, only in re.findall(r"(sm|compute)_(\d+)(\d)(a?)", " ".join(architectures)):
        built = (int(major), int(minor))
        if built == card or (built < card and not only and (kind == "compute" or built[0] == card[0])):
            return True
    return False


def failure_of(evidence: Evidence, subject: str) -> Optional[Failure]:
    """The worker's own failure, unless the evidence shows what lies behind it."""
    job = evidence.jobs[subject]
    built, gpu = job.framework, next((seat.gpu for seat in evidence.seats if seat.subject == subject), None)
    if built and built.cuda is None and evidence.seats:
        return Failure("cpu_only", f"PyTorch {built.version} was built without CUDA")
    ran_on = job.device.uuid if job.device else None
    if gpu and ran_on and ran_on not in subject and ran_on not in gpu.subject:
        return Failure("wrong_gpu", f"the worker ran on {ran_on}")
    capability = (job.device and job.device.compute_capability) or (gpu and gpu.compute_capability)
    # Kernels that ran are better evidence than the list.
    code = built.architectures if built and job.failure and not job.exact else []
    if code and capability and not has_code_for(code, capability):
        return Failure("no_gpu_code", f"the card has compute capability {capability}; the wheel has {' '.join(code)}")
    return job.failure


Describe = Callable[[Measurements], Optional[str]]


def _answer(evidence: Evidence, check_id: str, subject: str, describe: Describe, about: str) -> Answer:
    job, failure = evidence.jobs[subject], failure_of(evidence, subject)
    explained = failure and FAILURES[failure.kind]
    if failure and explained and explained.check == check_id:
        during = f"while {job.stage}: " if check_id == "amp.job" and job.failure else ""
        return Answer(explained.status, during + failure.detail, explained.cause, explained.remedy, about)
    observed = describe(job)
    if observed:
        return Answer("pass", observed, subject=about)
    return Answer("skip", f"not reached: see {explained.check if explained else 'the gpu checks'}", subject=about)


def _for_node(evidence: Evidence, check_id: str, describe: Describe) -> Iterator[Answer]:
    """One finding where all workers agree, and one for each GPU where they differ."""
    answers = {_answer(evidence, check_id, subject, describe, NODE) for subject in evidence.jobs}
    if len(answers) == 1:
        yield from answers
    else:
        yield from (_answer(evidence, check_id, subject, describe, subject) for subject in evidence.jobs)


def _for_each_device(
    evidence: Evidence, check_id: str, describe: Describe, gpus_only: bool = False
) -> Iterator[Answer]:
    for subject in evidence.jobs:
        if gpus_only and subject in (CPU, NO_DEVICE):
            continue
        answer = _answer(evidence, check_id, subject, describe, NODE if subject == NO_DEVICE else subject)
        if subject != NO_DEVICE or answer.status != "pass":  # loading the framework is no smoke job
            yield answer
