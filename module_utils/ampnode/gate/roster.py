"""Which devices get a worker, and why the others do not."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Optional

from ..node.model import Gpu, GpuProcess, Node
from .options import Options

CPU = "cpu"


@dataclass(frozen=True)
class Seat:
    """A GPU, or one MIG slice of it."""

    subject: str
    gpu: Gpu
    excuse: Optional[str]  # lost, hidden, busy or no_slices; None if it trains


def has_no_gpu(node: Node) -> bool:
    """A broken driver is no proof that there is no GPU."""
    return not node.gpus and not node.pci_gpus and node.driver.state in ("ok", "no_library", "not_loaded")


def is_rehearsal(node: Node, options: Options) -> bool:
    return options.rehearse and has_no_gpu(node)


def running_jobs(gpu: Gpu) -> list[GpuProcess]:
    """Programs that also draw, such as a browser, and the MPS server itself are nobody's job."""
    return [
        process
        for process in gpu.compute_processes or []
        if not process.graphics and PurePath(process.name or "").name != "nvidia-cuda-mps-server"
    ]


def seat_gpus(node: Node, allow_busy: bool, visible_devices: Optional[str]) -> list[Seat]:
    return [
        Seat(subject, gpu, _excuse(subject, gpu, allow_busy, visible_devices))
        for gpu in node.gpus
        for subject in gpu.mig_slices or [gpu.subject]
    ]


def _excuse(subject: str, gpu: Gpu, allow_busy: bool, visible_devices: Optional[str]) -> Optional[str]:
    if gpu.lost or gpu.uuid is None:
        return "lost"
    if visible_devices is not None and not any(
        name == str(gpu.index) or (len(name) > 4 and (subject.startswith(name) or gpu.uuid.startswith(name)))
        for name in visible_devices.replace(" ", "").split(",")
    ):
        return "hidden"
    if gpu.mig and not gpu.mig_slices:
        return "no_slices"
    return "busy" if running_jobs(gpu) and not allow_busy else None
