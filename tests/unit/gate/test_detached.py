"""Detached gates, as real processes. A check of the site's keeps each one running until the test lets it go."""

import json
import os
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

from ampnode.base.errors import InputError
from ampnode.base.records import from_json, to_json
from ampnode.cli.main import main
from ampnode.gate.config import read_config
from ampnode.gate.detached import control, pace
from ampnode.gate.detached.collect import visit
from ampnode.gate.detached.state import own_folder, update
from ampnode.gate.evidence import cluster_member
from ampnode.gate.evidence.devices import DeviceSelection
from ampnode.gate.evidence.options import Options
from ampnode.gate.request import Request
from ampnode.gate.result import Result
from ampnode.gate.verdicts import Verdict as Recorded
from ampnode.gate.verdicts import save_verdict
from ampnode.node.model import Gpu
from ampnode.node.nvml import find_pynvml
from ampnode.node.own_files import VERDICTS
from ampnode.provision.tuning.config import TuningConfig
from rig import fleets
from rig.commands import Verdict
from rig.machines import write_root


class Node:
    def __init__(self, folder, capsys):
        self.files, self.root, self.capsys, self.warnings = folder, write_root(folder / "root"), capsys, []
        self.folder = own_folder(str(self.root))
        wait = f"TOKEN=hunter2secret; echo $$ >{folder}/job; until [ -e {folder}/go ]; do sleep 0.05; done"
        checks = {"site.wait": wait, "site.fan": f"test ! -e {folder}/broken"}
        self.config = folder / "gpu.json"
        self.config.write_text(json.dumps({"gate_level": "health", "gate_rehearse": True, "gate_checks": checks}))
        self.config.chmod(0o644)

    def gate(self, *arguments):
        status = main(["gate", f"--root={self.root}", f"--config={self.config}", *arguments])
        said = self.capsys.readouterr()
        return status, said.out if status != 2 else said.err

    def verdict(self, *arguments):
        status, said = self.gate("--json", *arguments)
        return Verdict(json.loads(said), status)

    def visit(self, step="start", gate=None, **changes):
        config = read_config(self.config)
        request = Request(config.options(root=str(self.root), **changes), config.wishes, config.storage, config.lock)
        return visit(step, gate, request, find_pynvml(), self.warnings.append)

    def job(self):
        while not (self.files / "job").exists() or not (self.files / "job").read_text():
            assert control.find(self.folder).result is None
            time.sleep(0.05)
        return Path("/proc", (self.files / "job").read_text().strip())

    def finish(self):
        (self.files / "go").touch()
        return self.verdict("--status", "--wait=120")


@pytest.fixture
def node(tmp_path, capsys):
    node = Node(tmp_path, capsys)
    yield node
    if (node.folder / "state.json").exists():
        control.stop(node.folder)


def has_ended(process):
    until = time.monotonic() + 30
    while process.exists() and time.monotonic() < until:
        time.sleep(0.05)
    return not process.exists()


def test_it_runs_alone_is_followed_and_keeps_its_result_but_no_secret(node):
    assert node.gate("--status") == (2, "ampnode: this user has no detached gate on this node\n")
    status, said = node.gate("--detach", "--json")
    assert status == 0 and node.gate("--detach", "--json") == (0, said)
    status, said = node.gate("--status")
    assert status == 3 and said.startswith("level health, running for 0:00:")
    status, said = node.gate("--detach", "--strict")
    assert status == 2 and "another detached gate has run here since" in said
    verdict = node.finish()
    assert (verdict.status, verdict.only("site.wait")["status"]) == (0, "pass")
    assert node.verdict("--stop").result == verdict.result
    assert not any(b"hunter2secret" in path.read_bytes() for path in node.folder.iterdir())


def test_its_result_has_the_figures_that_a_gate_in_the_foreground_prints(node):
    gate = node.visit()["detached"]["id"]
    node.finish()
    update(node.folder, gate, result=from_json(Result, fleets.with_collectives(fleets.stored("a", 2), 473, "short")))
    status, said = node.gate("--status")
    assert status == 0 and "all-reduce busbw 473 GB/s" in " ".join(said.split())


def test_stopping_ends_the_job_and_is_no_go(node):
    node.gate("--detach")
    job = node.job()
    verdict = node.verdict("--stop")
    assert verdict.status == 1 and verdict.says("host.judged", "error", "was stopped")
    assert has_ended(job)
    assert node.visit()["detached"]["running"]  # a new one


@pytest.mark.parametrize(
    ("changes", "said"), [({}, "ended without a result"), ({"boot": "another"}, "a restart of the node")]
)
def test_a_gate_that_died_is_reported_before_another_starts(node, changes, said):
    gate = node.visit()["detached"]["id"]
    job = node.job()
    os.kill(control.find(node.folder).state.pid, signal.SIGKILL)
    assert has_ended(job)
    update(node.folder, gate, **changes)
    assert Verdict(node.visit()["result"]).says("host.judged", "error", said)
    update(node.folder, gate, is_reported=True)
    assert node.visit()["detached"]["id"] != gate
    assert json.loads((node.folder / "earlier.json").read_text())["id"] == gate
    with pytest.raises(InputError, match="another took its place"):
        node.visit(gate=gate)


def test_a_gate_that_outlasts_its_time_out_is_an_error(node):
    gate = node.visit()["detached"]["id"]
    update(node.folder, gate, start=time.monotonic() - 1000)
    assert node.verdict("--status").says("host.judged", "error", "outlasted")


def test_a_go_is_taken_up_only_while_it_holds(node):
    gate = node.visit()["detached"]["id"]
    node.finish()
    answer = node.visit()
    assert (answer["detached"]["id"], answer["result"]["go"], node.warnings) == (gate, True, [])
    (node.files / "broken").touch()
    broken = Verdict(node.visit()["result"])
    assert (broken.verdict, broken.result["go"], broken.failed) == ("fail", False, {"site.fan"})
    state = control.find(node.folder).state
    for changes, said in (({"end": state.end - 8 * 86400}, "over 7 days ago"), ({"boot": "another"}, "restarted")):
        update(node.folder, gate, **changes)
        with pytest.raises(InputError, match=said):
            node.visit("attach")
    assert node.visit()["detached"]["id"] != gate and "does not count" in node.warnings[-1]


def test_a_later_fault_ends_a_go_and_the_gate_s_own_waivers_hold(node):
    (node.files / "broken").touch()
    node.gate("--detach", "--waive=site.fan=on order")
    node.finish()
    assert node.visit("attach")["result"]["go"]
    (node.root / VERDICTS).mkdir(parents=True)
    save_verdict(node.root, Recorded("quick", "fail", False, False, "2999-01-01T00:00:00+00:00", ["amp.exact"]))
    with pytest.raises(InputError, match="a later gate found a fault"):
        node.visit("attach")
    shutil.rmtree(node.root / VERDICTS)
    assert node.verdict().failed == {"site.fan"}
    with pytest.raises(InputError, match="a later gate was a no go"):
        node.visit("attach")


def test_a_node_waits_for_the_ranks_of_a_run_that_was_cut_short(monkeypatch, tmp_path):
    looks = iter([[DeviceSelection("GPU-0", Gpu(0, "GPU-0"), excuse)] for excuse in ("busy", "busy", None)])
    monkeypatch.setattr(cluster_member, "select_devices", lambda *_: next(looks))
    monkeypatch.setattr(cluster_member, "POLL_SECONDS", 0)
    root = write_root(tmp_path)
    given = Options(root=str(root)), TuningConfig(), "", "192.0.2.1"
    with pytest.raises(InputError, match="GPU-0 is busy"):
        cluster_member.describe_member(*given)
    assert cluster_member.describe_member(*given, wait=600).devices == ["GPU-0"]


def test_a_result_for_other_settings_is_not_taken_for_this_run_s(node):
    gate = node.visit()["detached"]["id"]
    node.finish()
    assert node.visit("attach", seed=1)["result"]["go"] and "other settings" in node.warnings[-1]
    assert node.visit(seed=1)["detached"]["id"] != gate


def test_a_folder_that_others_can_write_is_not_trusted(node):
    node.folder.mkdir(parents=True)
    node.folder.chmod(0o777)
    for flag in ("--detach", "--status"):
        status, said = node.gate(flag)
        assert status == 2 and "cannot be trusted" in said


def test_a_bad_option_is_refused_before_anything_starts(node):
    assert node.gate("--detach", "--waive=gpu.xdi=why")[0] == 2 and not node.folder.exists()


def test_a_request_arrives_as_it_was_sent(node):
    variables = {
        "ampnode_raid_drives": "auto",
        "ampnode_shared_mounts": [{"path": "/shared", "source": "files:/data"}],
        "ampnode_sysctl": {"vm.swappiness": 1},
        "ampnode_nccl_settings": {"NCCL_DEBUG": "WARN"},
        "ampnode_nccl_ports": ["mlx5_0"],
        "ampnode_shm_size": "16G",
        "gate_waivers": {"gpu.xid": {"reason": "why", "gpu": 1, "until": "2099-01-01"}, "host.memory": "why"},
        "gate_checks": {"site.bmc": {"command": "true", "warn_on": [1]}},
    }
    node.config.write_text(json.dumps(variables))
    config = read_config(node.config)
    request = Request(config.options(user="root"), config.wishes, config.storage, config.lock)
    assert from_json(Request, json.loads(json.dumps(to_json(request)))) == request
    assert replace(request, options=replace(request.options, seed=1)).digest != request.digest


@pytest.mark.parametrize("burn_in", [0, 300, 4 * 3600, 30 * 86400])
def test_looks_come_at_least_once_a_minute_in_few_stretches(burn_in):
    now, stretches = 0.0, 0
    while now < burn_in + 3600:
        planned = pace.paced({"seconds": now, "burn_in_seconds": burn_in}, now)
        assert 5 <= round(planned["due"] - now, 3) <= 60
        now, stretches = now + (planned["due"] - now) * planned["looks"], stretches + 1
    assert stretches <= 40


def test_a_silent_node_is_waited_for_until_its_burn_in_is_overdue():
    def given_up(seconds):
        seen, now = pace.paced({"seconds": seconds, "burn_in_seconds": 3600, "running": True}, 0), 0
        while seen["running"]:
            seen = pace.unanswered(seen, now := now + 60)
        return now

    assert (given_up(0), given_up(5000)) == (4200, 600)
