"""Is the tuning in force? A node trains without it, so these checks only warn."""

from collections.abc import Iterator
from typing import Optional

from ..node.model import UNLIMITED
from ..tuning.kernel import KernelSetting
from .model import Answer, Evidence, check


@check("host.open_files", "a job may open at least as many files as `ampnode_open_files`")
def open_files(evidence: Evidence) -> Iterator[Answer]:
    """Read inside the training process. Data loaders hold a descriptor for each shared tensor."""
    limits, floor = _job_limits(evidence), evidence.settings.limits.open_files_floor
    if limits is None:
        yield Answer("skip", "no job ran, so its limit is unknown")
    elif limits[1] == UNLIMITED or limits[1] >= floor:
        yield Answer("pass", f"{limits[0]} may open {limits[1]} files")
    else:
        yield Answer(
            "warn",
            f"{limits[0]} may open {limits[1]} files, not {floor}",
            "the limit is not raised for this login, or a container caps it",
            "run the limits role, then log in again",
        )


@check("host.memlock", "a job on a host with RDMA devices may lock any amount of memory")
def memlock(evidence: Evidence) -> Iterator[Answer]:
    """Read inside the training process. RDMA pins its buffers, which counts as locking them."""
    limits = _job_limits(evidence)
    if not evidence.node.network.rdma_devices:
        yield Answer("skip", "the host has no RDMA device")
    elif limits is None:
        yield Answer("skip", "no job ran, so its limit is unknown")
    elif limits[2] == UNLIMITED:
        yield Answer("pass", f"{limits[0]} may lock any amount of memory")
    else:
        yield Answer(
            "warn",
            f"{limits[0]} may lock only {limits[2] // 1024} KiB",
            "the limit is not raised for this login, so NCCL may fail to register its buffers",
            "run the limits role, then log in again",
        )


@check("host.sysctl", "the kernel has the values that the `sysctl` role plans")
def sysctl(evidence: Evidence) -> Iterator[Answer]:
    """Read from `/proc/sys`, not from a file that ought to set it."""
    yield _in_force(evidence.settings.sysctl, "sysctl", "the values were never applied, or another file overrides them")


@check("host.hugepages", "the kernel has the huge pages that the `hugepages` role plans")
def hugepages(evidence: Evidence) -> Iterator[Answer]:
    """Read from `/sys/kernel/mm`. A kernel short of contiguous memory grants fewer pages than asked."""
    cause = "the values were never applied, or memory is too fragmented until the next boot"
    yield _in_force(evidence.settings.hugepages, "hugepages", cause)


def _job_limits(evidence: Evidence) -> Optional[tuple[str, int, int]]:
    """Whose limits, open files and locked memory."""
    for job in evidence.jobs.values():
        if job.session:
            return f"the job of {job.session.user}", job.session.open_files, job.session.memlock_bytes
    own = evidence.node.limits
    if evidence.options.user is None and own.open_files and own.memlock_bytes:
        return "this session", own.open_files.soft, own.memlock_bytes.soft
    return None


def _in_force(settings: list[KernelSetting], role: str, cause: str) -> Answer:
    if not settings:
        return Answer("skip", "this kernel shows none of the settings")
    off = [f"{each.name} is {each.current}, not {each.value}" for each in settings if not each.in_force]
    if off:
        return Answer("warn", "; ".join(off), cause, f"run the {role} role")
    return Answer("pass", "; ".join(f"{each.name} is {each.value}" for each in settings))
