"""Are the GPUs there, do they answer, and may they be loaded?"""

from collections.abc import Iterator

from ..gate.roster import has_no_gpu, signs_of_a_job
from .model import Answer, Evidence, check

KERNEL_LOG = "look for NVRM lines in the kernel log"
DRIVER_FAULTS = {
    "no_library": ("fail", "no NVIDIA driver is installed", "install the driver and its libnvidia-ml.so.1"),
    "not_loaded": (
        "fail",
        "the kernel module is not loaded: it is not built for this kernel, or another driver holds the GPU",
        f"run modprobe nvidia, and {KERNEL_LOG}",
    ),
    "mismatch": (
        "fail",
        "the driver's libraries were upgraded under the loaded kernel module",
        "reboot; if it lasts, reinstall the driver so that module and libraries match",
    ),
    "no_permission": ("error", "this user may not open /dev/nvidia*", "check the device files' mode and the cgroup"),
    "hung": ("error", "the driver or a GPU is stuck", f"{KERNEL_LOG}, then reboot"),
    "crashed": ("error", "the driver's library crashed", f"{KERNEL_LOG}; reinstall the driver"),
    "failed": ("fail", "the driver could not start a GPU", f"{KERNEL_LOG}, then reboot"),
}


@check("gpu.present", "the node has an NVIDIA GPU")
def present(evidence: Evidence) -> Iterator[Answer]:
    """On the PCI bus or in NVML. With none, only a rehearsal that was asked for goes on."""
    node = evidence.node
    if evidence.rehearsal:
        yield Answer("skip", "no GPU: this is a rehearsal on the CPU")
    elif has_no_gpu(node):
        yield Answer(
            "fail",
            "no NVIDIA GPU is on the PCI bus or in NVML",
            "the node has no GPU, or none is passed to this VM or container",
            "check the host and its passthrough; to try the job on the CPU, use --rehearse or gate_rehearse",
        )
    elif node.gpus or node.pci_gpus:
        yield Answer("pass", f"{len(node.pci_gpus or [])} on the PCI bus, {len(node.gpus)} in NVML")
    else:
        yield Answer("skip", "none on the PCI bus, and NVML cannot say: see gpu.driver")


@check("gpu.driver", "the NVIDIA driver answers through NVML")
def driver(evidence: Evidence) -> Iterator[Answer]:
    """A GPU with no working driver fails, also where a rehearsal was allowed."""
    found = evidence.node.driver
    if has_no_gpu(evidence.node):
        yield Answer("skip", "no GPU")
    elif found.state == "ok":
        yield Answer("pass", f"driver {found.version or 'unknown'}, for CUDA up to {found.cuda or 'unknown'}")
    else:
        status, cause, remedy = DRIVER_FAULTS[found.state]
        bound = sorted({gpu.driver for gpu in evidence.node.pci_gpus or [] if gpu.driver})
        yield Answer(
            status, f"NVML: {found.detail}" + (f"; bound to {', '.join(bound)}" if bound else ""), cause, remedy
        )


@check("gpu.count", "NVML shows every GPU that is on the PCI bus, and as many as expected")
def count(evidence: Evidence) -> Iterator[Answer]:
    """Where the expected count is given and met, further GPUs on the bus only warn, as in a container."""
    node, expected = evidence.node, evidence.options.expect_gpus
    on_bus, seen = node.pci_gpus or [], {gpu.address for gpu in node.gpus}
    unseen = ", ".join(f"{gpu.address} ({gpu.driver or 'no driver'})" for gpu in on_bus if gpu.address not in seen)
    cause = "a GPU is dead, badly seated, bound to another driver or not passed to this VM or container"
    remedy = f"{KERNEL_LOG}; if the count is right, state it with --expect-gpus or gate_expect_gpus"
    if node.driver.state != "ok" and not has_no_gpu(node):
        yield Answer("skip", "NVML cannot count: see gpu.driver")
    elif expected is not None and len(node.gpus) != expected:
        yield Answer("fail", f"NVML shows {len(node.gpus)} GPUs, not {expected}", cause, remedy)
    elif len(on_bus) > len(node.gpus):
        observed = f"NVML shows {len(node.gpus)} of the {len(on_bus)} GPUs on the PCI bus, and not {unseen}"
        yield Answer("warn" if expected else "fail", observed, cause, remedy)
    elif node.gpus:
        yield Answer("pass", f"NVML shows {len(node.gpus)}")
    else:
        yield Answer("skip", "no GPU")


@check("gpu.responds", "the GPU answers NVML")
def responds(evidence: Evidence) -> Iterator[Answer]:
    """A GPU that has fallen off the bus or waits for a reset fails, and is not loaded."""
    for gpu in evidence.node.gpus:
        if gpu.lost or gpu.uuid is None:
            reasons = ", ".join(sorted(set(gpu.unknown.values()) - {"Not Supported", "Function Not Found"}))
            yield Answer(
                "fail" if gpu.lost else "error",
                f"GPU {gpu.index} ({gpu.address or 'address unknown'}) answers: {reasons or 'no UUID'}",
                "the GPU fell off the bus, needs a reset or is closed to this user",
                f"{KERNEL_LOG}, then reboot; if it returns, reseat or replace the card",
                gpu.subject,
            )
        else:
            yield Answer("pass", f"GPU {gpu.index} is {gpu.name or 'unnamed'}", subject=gpu.subject)


@check("gpu.available", "the GPU is free to run the smoke job")
def available(evidence: Evidence) -> Iterator[Answer]:
    """A GPU with a compute process, or with half of its memory taken, is never loaded without consent. One that
    `CUDA_VISIBLE_DEVICES` hides is left alone, and the node is then not listed as ready."""
    for seat in evidence.seats if evidence.options.trains else []:
        if seat.excuse == "busy":
            users = ", ".join(signs_of_a_job(seat.gpu))
            remedy = "wait for it or drain the node; --allow-busy or gate_allow_busy loads the GPU anyway"
            yield Answer("error", f"in use by {users}", "someone's job is running", remedy, seat.subject)
        elif seat.excuse == "no_slices":
            remedy = "create MIG instances, or turn MIG off"
            yield Answer("error", "MIG is on and no slice is seen", "CUDA cannot use it", remedy, seat.subject)
        elif seat.excuse == "hidden":
            status = "error" if all(other.excuse for other in evidence.seats) else "warn"
            cause = "CUDA_VISIBLE_DEVICES hides it from the gate"
            yield Answer(status, "not judged", cause, "unset the variable to judge the whole node", seat.subject)
        elif seat.excuse is None:
            yield Answer("pass", "no job is seen on it, or it is loaded with consent", subject=seat.subject)
