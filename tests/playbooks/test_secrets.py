"""Secrets are planted wherever one can be given. They must arrive, and be found nowhere afterwards."""

import base64
import json

import pytest

from rig.commands import Play, group

MARK = "s3cr3t"
SECRETS = {
    "proxy": f"me:{MARK}-proxy",
    "nvidia": f"me:{MARK}-nvidia",
    "epel": f"me:{MARK}-epel",
    "whl": f"me:{MARK}@builds",
    "pypi": f"{MARK}-token:",
    "query": f"token={MARK}-key",
}
PLANTED = {
    "ampnode_proxy": f"http://{SECRETS['proxy']}@127.0.0.1:3128",
    "ampnode_no_proxy": ["a.example", "b.example"],
    "ampnode_nvidia_url": f"http://{SECRETS['nvidia']}@localhost/nvidia",
    "ampnode_nvidia_key_url": f"http://localhost/nvidia/ubuntu2204/x86_64/3bf863cc.pub?{SECRETS['query']}",
    "ampnode_epel_url": f"http://{SECRETS['epel']}@localhost/epel",
    "ampnode_pytorch_builds_url": f"http://me:{MARK}%40builds@localhost/whl",
    "jax_index_url": f"http://{MARK}-token@localhost/pypi",
    "ampnode_jax_version": "latest",
    "ampnode_pytorch_build": "cu126",
    "gate_level": "quick",
}


@pytest.mark.long
def test_no_secret_reaches_a_log_a_lock_or_a_report(server, tmp_path):
    host = server("ubuntu22.04", "l4")
    host.write({"rig/secrets.json": json.dumps(SECRETS)})
    host.in_background("python3 /srv/rig/gpu_host/eavesdropper.py", until="test -e /rig/mirror-up")
    planted = {**host.variables(), **PLANTED}
    said = []

    def play(book, tags, **variables):
        hosts = group(**{host.name: {**planted, **variables}})
        arguments = f"playbooks/{book}.yml", "-vvv", "--diff", "--tags", tags
        run = Play(tmp_path, hosts, *arguments, ANSIBLE_LOG_PATH=str(tmp_path / "ansible.log"))
        said.append(run.output)
        return run

    assert play("provision", "jax", jax_index_url=f"http://me:{MARK}/x@localhost/pypi").refused("cannot be read")
    # Only pip meets this one, and says where it looked.
    assert play("provision", "jax", jax_index_url=f"file:///nothing?token={MARK}-pip").refused("could not be installed")
    play("site", "nccl,pytorch,jax", ampnode_cuda_version="12.8")
    assert len(host.packages("libnccl")) == 2
    host.run("test -e /opt/ampnode/pytorch/current -a -e /opt/ampnode/jax/current")

    (tmp_path / "inventory.json").unlink()
    written = {path.name: path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()}
    syslog, processes = host.read("rig/syslog"), host.read("rig/processes")
    assert {"ampnode.lock", "ansible.log", "index.html", f"{host.name}.json"} <= set(written)
    assert all(words in syslog for words in ("ampnode_packages", "COMMAND=")) and "apt-get" in processes
    forms = [MARK, *(base64.b64encode(login.encode()).decode() for login in SECRETS.values())]
    for place, text in {**written, "output": "\n".join(said), "syslog": syslog, "processes": processes}.items():
        assert [line[:300] for line in text.splitlines() if any(form in line for form in forms)] == [], place
    places = "/etc /home /opt /root /run /tmp /var/cache /var/lib/ampnode /var/log /var/tmp"
    assert host.run(f"grep -rlsD skip {MARK} {places}", check=False).stdout == ""
