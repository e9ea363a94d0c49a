"""Shared by all tests. `make gpu-check` loads it too, so it imports neither Ansible nor hypothesis."""

import os

import pytest

from rig import CHECKOUT


@pytest.fixture
def captures():
    folder = CHECKOUT.parent / "shared" / "captures"
    if not folder.is_dir():
        pytest.skip("needs captures of real machines in ../shared/captures")
    return folder


@pytest.fixture(autouse=True)
def ansible_core(request, monkeypatch):
    """A marker moves a test's plays to another release, unless the whole run was given one."""
    marker = request.node.get_closest_marker("ansible_core")
    if marker and not os.environ.get("ANSIBLE_CORE"):
        monkeypatch.setenv("ANSIBLE_CORE", *marker.args)


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and "long" not in config.option.markexpr:
            item.add_marker(pytest.mark.skip(reason="needs more time than CI has: run make test-long"))
