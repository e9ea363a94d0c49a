"""The examples of docs/schedulers.md, as they are shipped."""

import json
import os
import shutil
from xml.etree import ElementTree

import pytest
import yaml

from rig import CHECKOUT, kubernetes
from rig.commands import Play, group, local, need
from rig.machines import gpu_xml, with_gpus

pytestmark = pytest.mark.long

EXAMPLES = CHECKOUT / "examples"


def test_the_kubernetes_example_cordons_waits_for_gpu_pods_and_keeps_an_administrator_s_cordon(tmp_path):
    """Kubernetes notes who set a field only on a node that was made with some, as a kubelet's is."""

    def play(*steps):
        words = {"__scheduler_holder": "upgrade", "__scheduler_reason": "new driver", "__scheduler_seconds": 0}
        tasks = [{"ansible.builtin.import_role": {"name": "scheduler", "tasks_from": step}} for step in steps]
        book = tmp_path / "play.yml"
        book.write_text(json.dumps([{"hosts": "gpu", "gather_facts": False, "vars": words, "tasks": tasks}]))
        hosts = group(**{"gpu-07": local(ampnode_prefix=str(tmp_path / "node"))})
        path = f"{cluster.tools}:{os.environ['PATH']}"
        return Play(tmp_path, hosts, str(book), PATH=path, KUBECONFIG=str(cluster.config), KUBECACHEDIR=str(tmp_path))

    def cordoned():
        return cluster.kubectl("get", "node", "gpu-07", "--output=jsonpath={.spec.unschedulable}") == "true"

    need(shutil.which("micromamba") and shutil.which("openssl"), kubernetes.NEEDS)
    (tmp_path / "group_vars").mkdir()
    shutil.copy(EXAMPLES / "kubernetes/gpu.yml", tmp_path / "group_vars")
    shutil.copy(EXAMPLES / "kubernetes/cordon", tmp_path)
    with kubernetes.Kubernetes(tmp_path).running() as cluster:
        cluster.create("Node", "gpu-07")
        for name, limits in (("train", {"nvidia.com/gpu": 1}), ("logs", {})):
            container = {"name": name, "image": name, "resources": {"limits": limits}}
            cluster.create("Pod", name, nodeName="gpu-07", containers=[container])
        waited = play("drain", "wait")
        assert waited.refused("still waiting for pod default/train") and not waited.said("default/logs") and cordoned()

        cluster.kubectl("delete", "pod", "train", "--force")
        assert play("wait", "resume").status == 0 and not cordoned()

        cluster.kubectl("cordon", "gpu-07")
        assert play("drain", "resume").said("ampnode did not drain it") and cordoned()

        cluster.kubectl("uncordon", "gpu-07")
        assert play("drain").status == 0
        cluster.kubectl("annotate", "node", "gpu-07", "ampnode/reason-")
        assert play("resume").status == 0 and cordoned()

        cluster.kubectl("delete", "node", "gpu-07")
        cluster.create("Node", "gpu-07", providerID="rig")
        assert play("drain", "resume").status == 0 and not cordoned()
        assert play("drain").status == 0
        cluster.kubectl("uncordon", "gpu-07"), cluster.kubectl("cordon", "gpu-07")
        assert play("resume").status == 0 and cordoned()


@pytest.mark.parametrize("fault", ["", "<gpu_recovery_action>Reset</gpu_recovery_action>"], ids=["good", "faulty"])
def test_the_ci_examples_get_a_status_and_a_junit_file_where_they_look(tmp_path, fault):
    github, gitlab = (yaml.safe_load((EXAMPLES / f"ci/{name}.yml").read_text()) for name in ("github", "gitlab"))
    _, judge, show, _ = github["jobs"]["gate"]["steps"]
    assert [judge["run"]] == gitlab["gate"]["script"] and github["jobs"]["deploy"]["needs"] == "gate"
    (junit,) = {show["with"]["report_paths"], gitlab["gate"]["artifacts"]["reports"]["junit"]}

    book = judge["run"].rpartition("ampnode.gpu.")[2]
    host = local(gate_level="health")
    done = Play(tmp_path, group(a=host), f"playbooks/{book}.yml", seeing=with_gpus(tmp_path, gpu_xml(0, more=fault)))
    failures = ElementTree.parse(tmp_path / junit).findall(".//testcase/failure")
    assert (bool(done.status), bool(failures)) == (bool(fault), bool(fault))
