"""What a gate is asked to do. The command's flags and the role's variables both end here."""

import math
from dataclasses import dataclass
from typing import Optional

from ..errors import InputError

FRAMEWORKS = ("pytorch",)
INSTALLED_PYTHON = "/opt/ampnode/pytorch/current/bin/python"


@dataclass(frozen=True)
class Level:
    exact_rounds: int  # 0 starts no job
    timeout: float  # generous: a time-out must mean a hang, never a cold start


LEVELS = {"health": Level(0, 180), "quick": Level(1, 600), "standard": Level(3, 900), "deep": Level(30, 3600)}


@dataclass(frozen=True)
class Options:
    level: str = "standard"
    python: str = INSTALLED_PYTHON
    framework: str = "pytorch"
    rehearse: bool = False
    expect_gpus: Optional[int] = None
    strict: bool = False
    timeout: Optional[float] = None
    allow_busy: bool = False
    seed: int = 0
    user: Optional[str] = None  # whose new login the job runs in
    root: str = "/"

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise InputError(f"the level {self.level!r} is not one of {', '.join(LEVELS)}")
        if self.framework not in FRAMEWORKS:
            raise InputError(f"the framework {self.framework!r} is not one of {', '.join(FRAMEWORKS)}")
        if not self.python.strip():
            raise InputError("the path of the interpreter is empty")
        if self.expect_gpus is not None and self.expect_gpus < 1:
            raise InputError(f"a node cannot be expected to have {self.expect_gpus} GPUs")
        if self.timeout is not None and not (math.isfinite(self.timeout) and self.timeout > 0):
            raise InputError(f"the time-out must be a positive number of seconds, not {self.timeout}")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"the seed must be from 0 to 2**63 - 1, not {self.seed}")

    @property
    def seconds(self) -> float:
        return self.timeout or LEVELS[self.level].timeout

    @property
    def trains(self) -> bool:
        return LEVELS[self.level].exact_rounds > 0
