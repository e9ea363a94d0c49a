import dataclasses

import pytest
from hypothesis import settings

from ampnode.node.model import Driver
from ampnode.node.observe import observe
from rig.machines import write_root

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def server(tmp_path):
    """Observes a made-up tree. NVML's part is given, so the real machine's plays none."""

    def look(changes=None, gpus=(), sysctl_keys=()):
        node = observe("", str(write_root(tmp_path, changes)), sysctl_keys=sysctl_keys)
        return dataclasses.replace(node, driver=Driver("580.65.06", "13.0"), gpus=list(gpus))

    return look
