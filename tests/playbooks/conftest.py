import re

import pytest

from rig import hosts
from rig.commands import Play, group, need
from rig.servers import Server


@pytest.fixture
def server(request):
    """Starts sealed GPU servers, and stops them after the test."""
    need(hosts.can_run(), hosts.NEEDS)
    started = []

    def start(*how):
        name = re.sub(r"\W+|_", "-", request.node.name)[5:]
        started.append(Server(f"{name[:30]}{name[-12:]}{len(started)}", *how).start())
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def provision(tmp_path):
    """By default the driver role alone."""

    def run(*servers, book="provision.yml", tags="nvidia_driver", arguments=(), **variables):
        inventory = group(**{each.name: {**each.variables(), **variables} for each in servers})
        return Play(tmp_path, inventory, f"playbooks/{book}", *(["--tags", tags] if tags else []), *arguments)

    return run
