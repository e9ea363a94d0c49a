"""One look at a whole node."""

from collections.abc import Iterable
from pathlib import Path

from .limits import read_limits
from .model import Node
from .network import read_network
from .nvml import NVML_SECONDS, read_nvml
from .pci import read_pci_gpus
from .system import read_cpu, read_hugepages, read_memory, read_os, read_sysctl
from .tree import Tree

SYSCTL_KEYS = (
    "kernel.numa_balancing",
    "net.core.rmem_max",
    "net.core.wmem_max",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_wmem",
    "vm.max_map_count",
)


def observe(
    pynvml: str, root: str = "/", prefix: str = "", sysctl_keys: Iterable[str] = (), nvml_seconds: float = NVML_SECONDS
) -> Node:
    tree = Tree(root)
    driver, gpus = read_nvml(pynvml, nvml_seconds)
    if driver.state != "ok":
        tree.unknown["gpus"] = f"NVML: {driver.detail}"
    return Node(
        hostname=tree.text("proc/sys/kernel/hostname"),
        os=read_os(tree),
        cpu=read_cpu(tree),
        memory=read_memory(tree),
        pci_gpus=read_pci_gpus(tree),
        driver=driver,
        gpus=gpus,
        limits=read_limits(tree),
        hugepages=read_hugepages(tree),
        sysctl=read_sysctl(tree, [*SYSCTL_KEYS, *sysctl_keys]),
        network=read_network(tree, Path(prefix or root)),
        unknown=tree.unknown,
    )
