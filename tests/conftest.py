"""Shared by all tests. `make gpu-check` loads it too, so it imports neither Ansible nor hypothesis."""

import pytest

from rig import CHECKOUT


@pytest.fixture
def captures():
    folder = CHECKOUT.parent / "shared" / "captures"
    if not folder.is_dir():
        pytest.skip("needs captures of real machines in ../shared/captures")
    return folder
