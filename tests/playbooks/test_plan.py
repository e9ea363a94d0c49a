"""plan.yml, which changes no node."""

import json

import pytest

from rig import CHECKOUT
from rig.commands import Play, group, local
from rig.machines import gpu_xml, with_gpus

NO_CONNECTION = json.dumps({"ansible_ssh_common_args": "-o ProxyCommand=false"})


@pytest.mark.parametrize(
    ("inventory", "expected"),
    [
        ("a100", "this stack would line up: driver 620, CUDA 12.2, cuDNN 8.9, NCCL 2.20, PyTorch 2.3.1"),
        ("h100", "Plan for 8 x H100 SXM5 (Hopper) on ubuntu24.04"),
        ("workstation", "the only kind that the RTX 5090 works with"),
    ],
)
def test_a_shipped_inventory_is_planned_before_its_servers_exist(tmp_path, inventory, expected):
    arguments = ("-i", CHECKOUT / "inventories" / inventory, "-e", NO_CONNECTION, "--limit", "gpu[0:1]")
    run = Play(tmp_path, {}, "playbooks/plan.yml", *arguments)
    assert (run.status, run.said(expected), run.said("The node is unreachable")) == (0, True, True)
    assert len(json.loads((tmp_path / f"locks/{inventory}.lock").read_text())["stacks"]) == 1


def test_under_a_prefix_the_wheel_is_chosen_for_the_driver_that_is_there(tmp_path):
    xml = f"<nvidia_smi_log><driver_version>535.183.01</driver_version>{gpu_xml(0)}</nvidia_smi_log>"
    hosts, seeing = group(a=local(ampnode_prefix=str(tmp_path / "prefix"))), with_gpus(tmp_path, text=xml)
    run = Play(
        tmp_path,
        hosts,
        "playbooks/provision.yml",
        "--check",
        "--diff",
        "-e",
        "ampnode_pytorch_builds_url=file:///x",
        seeing=seeing,
    )
    assert (run.status, run.said("install torch==2.14.1+cu126 numpy")) == (0, True)
    assert not (tmp_path / "ampnode.lock").exists()


def test_like_hosts_with_different_pins_cannot_share_a_lock(tmp_path):
    hosts = {
        name: local(ampnode_prefix=str(tmp_path), ampnode_pytorch_version=v)
        for name, v in (("a", "2.12"), ("b", "2.13"))
    }
    assert Play(tmp_path, group(**hosts), "playbooks/plan.yml").refused("give each group an ampnode_lock of its own")
