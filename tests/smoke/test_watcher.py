"""The watcher in real training loops. Each case is a function of rig/watched.py."""

import pytest

from rig.pytorch import CURRENT, OLDEST_TO_REHEARSE, torch_python
from rig.watching import cases, failures

pytestmark = pytest.mark.xdist_group("watcher")


@pytest.fixture(scope="module")
def failed():
    return failures(torch_python(), "cpu", cases("case"))


@pytest.mark.parametrize("case", cases("case"))
def test_watcher(failed, case):
    assert case not in failed, failed[case]


@pytest.mark.long
@pytest.mark.parametrize(("version", "kind"), [(CURRENT, "long_case"), (OLDEST_TO_REHEARSE, "(?:long_)?case")])
def test_ranks_compilers_and_an_old_pytorch(version, kind):
    failed = failures(torch_python(version), "cpu", cases(kind))
    assert not failed, "\n".join(failed.values())
