"""What a watched training publishes. The exporter reads it too, so this file imports no torch."""

from dataclasses import dataclass
from typing import Optional

SCHEMA = 1
SPOOL = "/run/ampnode/training"  # holds *.json, one for each call of `watch`; drafts end in .part
SPOOL_VARIABLE = "AMPNODE_WATCH_DIR"
# A living process rewrites its file this often, also while its loop hangs. One that was killed just stops.
HEARTBEAT_SECONDS = 2.0


@dataclass(frozen=True)
class Training:
    """Times are seconds since the epoch. None is unknown, or not yet seen."""

    schema: int
    job: str
    rank: int
    pid: int  # as the process sees it: in a container, not the host's
    started: float
    updated: float  # the heartbeat
    job_id: Optional[str] = None  # Slurm's
    gpu_uuid: Optional[str] = None  # as NVML spells it
    stepped: Optional[float] = None  # when the latest step ended
    sampled: Optional[float] = None  # when the latest sample of the figures below arrived
    ended: Optional[float] = None  # set at exit, also after an exception
    steps: int = 0  # skipped ones included
    skipped_steps: int = 0
    loss_scale: Optional[float] = None  # None without a GradScaler
    gradient_norm: Optional[float] = None  # unscaled, before clipping; None while it is not finite
    nonfinite_gradient_steps: int = 0  # every skipped step, and the sampled ones that had NaN or Inf and went ahead
    # Each count is of the tensors with NaN or Inf in the latest sample.
    # Each layer and step tell how the latest such spell began, and stay when it is over.
    nonfinite_gradients: Optional[int] = None
    first_gradient_layer: Optional[str] = None
    first_gradient_step: Optional[int] = None
    nonfinite_weights: Optional[int] = None
    first_weight_layer: Optional[str] = None
    first_weight_step: Optional[int] = None
    tensors: Optional[int] = None  # how many weights were looked at
    error: Optional[str] = None  # the watcher's own, while it keeps it from sampling
