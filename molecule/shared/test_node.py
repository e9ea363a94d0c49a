"""Is what ampnode saved on a node in force? These only read, and use nothing of the engine. Run with `make verify`."""

import json
import re

import pytest


def saved(host, path):
    file = host.file(path)
    assert file.exists, f"{path} is missing: has its role run?"
    return [line for line in file.content_string.splitlines() if not line.startswith("#")]


def gpus_on_pci(host):
    listing = "for device in /sys/bus/pci/devices/*; do echo $(cat $device/vendor) $(cat $device/class); done"
    return host.check_output(listing).count("0x10de 0x03")


def test_a_login_may_open_as_many_files_as_was_saved(host):
    lines = saved(host, "/etc/security/limits.d/90-ampnode.conf")
    (wanted,) = (line.split()[-1] for line in lines if line.startswith("* soft nofile"))
    soft, hard = map(int, host.check_output("ulimit -Sn; ulimit -Hn").split())
    assert soft >= min(int(wanted), hard)


def test_the_kernel_has_the_saved_parameters(host):
    wanted = dict(line.split(" = ") for line in saved(host, "/etc/sysctl.d/90-ampnode.conf"))
    assert {key: " ".join(str(host.sysctl(key)).split()) for key in wanted} == wanted


def test_the_kernel_has_the_saved_huge_pages(host):
    lines = saved(host, "/etc/tmpfiles.d/ampnode-hugepages.conf")
    wanted = {line.split()[1]: line.split()[-1] for line in lines}
    chosen = {path: re.sub(r".*\[|\].*", "", host.file(path).content_string.strip()) for path in wanted}
    assert chosen == wanted


def test_the_interfaces_that_nccl_is_given_are_up(host):
    settings = dict(line.split("=", 1) for line in saved(host, "/etc/ampnode/job.env"))
    if not settings.get("NCCL_SOCKET_IFNAME", "").startswith("="):
        pytest.skip("NCCL is given no exact interface")
    names = settings["NCCL_SOCKET_IFNAME"][1:].split(",")
    assert "up" in host.run("cd /sys/class/net; cat" + " %s/operstate" * len(names), *names).stdout.split()


def test_the_packages_are_the_recorded_ones(host):
    record = host.file("/var/lib/ampnode/packages.json")
    parts = json.loads(record.content)["parts"] if record.exists else {}
    wanted = {name: version for part in parts.values() for name, version in part["packages"].items()}
    if not wanted:
        pytest.skip("ampnode installed no part of the stack here")
    if host.run("grep -q debian /etc/os-release").rc == 0:
        query = "dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\\n' | sed -n 's/^installed //p'"
    else:
        query = "rpm -qa --qf '%{NAME} %{EVR}\\n'"
    installed = dict(map(str.split, host.check_output(query).splitlines()))
    assert {name: installed.get(name, "").split(":")[-1] for name in wanted} == {
        name: version.split(":")[-1] for name, version in wanted.items()
    }


def test_the_driver_lists_every_gpu(host):
    if not gpus_on_pci(host):
        pytest.skip("the node has no NVIDIA GPU")
    assert len(re.findall(r"(?m)^GPU \d+:", host.check_output("nvidia-smi -L"))) == gpus_on_pci(host)


def test_pytorch_loads_and_has_cuda_where_there_is_a_gpu(host):
    program = "import torch; print(torch.cuda.is_available())"
    has_cuda = host.check_output("/opt/ampnode/pytorch/current/bin/python -I -B -c %s", program)
    assert has_cuda == str(gpus_on_pci(host) > 0)
