"""The scheduler role: with Debian's real Slurm, and with a site's commands."""

import json
import threading

import pytest

from rig import hosts
from rig.commands import Play, group, local, need
from rig.slurm import WithSlurm

AWKWARD = "new driver; $(touch /tmp/owned) 'single' `x` State=RESUME"


class Node(WithSlurm, hosts.Host):
    pass


def step(name, **variables):
    return {
        "ansible.builtin.import_role": {"name": "scheduler", "tasks_from": name},
        "vars": {f"__scheduler_{key}": value for key, value in variables.items()},
    }


def drain(holder="upgrade", reason="new driver"):
    return step("drain", holder=holder, reason=reason)


def resume(holder="upgrade"):
    return step("resume", holder=holder)


LOOK = [step("look"), {"ansible.builtin.debug": {"msg": "{{ __scheduler.kind }} runs {{ __scheduler.jobs | join }}."}}]


def play(folder, host, *tasks, flags=(), become=True):
    (folder / "play.yml").write_text(
        json.dumps([{"hosts": "gpu", "gather_facts": False, "become": become, "tasks": tasks}])
    )
    return Play(folder, group(**host), str(folder / "play.yml"), *flags)


@pytest.fixture(scope="module")
def cluster():
    need(hosts.can_run(), hosts.NEEDS)
    node = Node("scheduler-role")
    yield node.start()
    node.stop()


@pytest.fixture
def node(cluster, tmp_path):
    cluster.run("rm -rf /var/lib/ampnode; scancel --user trainer")
    if cluster.drained():
        cluster.administer("RESUME")
    cluster.until(lambda: cluster.slurm_state() == "IDLE")
    cluster.play = lambda *tasks, flags=(), **variables: play(
        tmp_path, {cluster.name: {**cluster.variables(), **variables}}, *tasks, flags=flags
    )
    return cluster


def slow(test):
    return pytest.mark.long(pytest.mark.xdist_group("scheduler-role")(test))


@slow
def test_a_node_is_drained_around_its_job_and_resumed_after_a_reboot(node):
    job = node.submit()
    rehearsed = node.play(*LOOK, drain(), step("wait", seconds=600), resume(), flags=["--check"])
    assert rehearsed.status == 0 and rehearsed.said(f"slurm runs job {job} of trainer (RUNNING).")
    assert not node.drained() and node.run("test -e /var/lib/ampnode", check=False).returncode

    waited = node.play(drain(reason=AWKWARD), drain(reason=AWKWARD), step("wait", seconds=2))
    assert waited.refused(f"after 2 s, still waiting for job {job} of trainer (RUNNING)") and waited.said("changed=1")
    assert (node.slurm_reason(), node.job_state(job)) == (f"ampnode upgrade: {AWKWARD}", "RUNNING")

    queued = node.submit(until="PENDING")
    threading.Timer(6, node.run, [f"scancel {job}"]).start()
    assert node.play(step("wait", seconds=120), drain(reason="rebooting")).status == 0
    assert (node.job_state(job), node.job_state(queued)) == ("CANCELLED", "PENDING")

    node.reboot_for_slurm()
    assert node.slurm_reason() == "ampnode upgrade: rebooting"
    assert node.play(drain(reason="gating"), resume(), resume()).said("changed=2")
    node.until(lambda: node.job_state(queued) == "RUNNING")


@slow
@pytest.mark.parametrize(("state", "first"), [("DRAIN", True), ("DOWN", True), ("DRAIN", False)])
def test_an_administrator_s_word_stands(node, state, first):
    if not first:
        assert node.play(drain()).status == 0
    node.administer(state, "bad PSU")
    done = node.play(drain(reason="rebooting"), step("wait", seconds=0), resume())
    assert done.status == 0 and done.said("bad PSU")
    assert (node.slurm_state().replace("IDLE+", "").split("+")[0], node.slurm_reason()) == (state, "bad PSU")
    node.administer("RESUME")


@slow
def test_a_wrong_name_and_a_silent_controller_fail_the_drain(node):
    assert node.play(drain(), scheduler_node_name="gpu-07").refused("gpu-07 not found")
    node.stop_daemons("slurmctld")
    refused = node.play(drain()).refused("Unable to contact slurm controller")
    node.configure_slurm()
    assert refused and not node.drained()


def test_a_site_s_commands_run_on_the_controller_and_the_holds_stay_on_the_node(tmp_path):
    state = tmp_path / "state"
    host = local(
        ampnode_prefix=str(tmp_path / "node"),
        scheduler_commands_on="controller",
        scheduler_drain_command=["sh", "-c", 'printf %s "$AMPNODE_NODE $AMPNODE_REASON" >state'],
        scheduler_resume_command="false",
        scheduler_state_command="sh -c 'test ! -e state || cat state'",
        scheduler_jobs_command="echo pod/train",
    )
    done = play(tmp_path, {"gpu-07": host}, *LOOK, drain(reason=AWKWARD), step("wait", seconds=0), become=False)
    assert done.said("commands runs pod/train.") and done.refused("still waiting for pod/train")
    assert state.read_text() == f"gpu-07 ampnode upgrade: {AWKWARD}"
    assert json.loads((tmp_path / "node/var/lib/ampnode/scheduler/holds.json").read_text())["holds"]

    host["scheduler_resume_command"] = "rm state"
    assert play(tmp_path, {"gpu-07": host}, resume(), become=False).status == 0
    assert not state.exists()


def test_with_no_scheduler_nothing_is_done(tmp_path):
    host = local(ampnode_prefix=str(tmp_path / "node"), scheduler_kind="none")
    done = play(tmp_path, {"gpu-07": host}, *LOOK, drain(), resume(), become=False)
    assert done.status == 0 and done.said("none runs .") and done.said("changed=0")
    assert not (tmp_path / "node").exists()
