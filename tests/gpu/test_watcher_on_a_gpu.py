"""`make gpu-check`: the watcher's cases on the first GPU, with PyTorch's own detector of waits."""

import sys

from rig.watching import cases, failures


def test_the_watcher_on_a_real_gpu():
    failed = failures(sys.executable, "cuda", cases("(?:cuda_)?case"))
    assert not failed, "\n".join(failed.values())
