"""The OS, the CPU and the memory."""

import platform
import re
from typing import Optional

from .model import Cpu, HugePages, Memory, Os, Tunable
from .tree import Tree

TRANSPARENT_HUGEPAGES = "sys/kernel/mm/transparent_hugepage/enabled"


def read_os(tree: Tree) -> Os:
    text = tree.text("etc/os-release") or ""
    release = {key: value.strip().strip("\"'") for key, value in re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE)}
    return Os(
        id=release.get("ID"),
        version=release.get("VERSION_ID"),
        name=release.get("PRETTY_NAME"),
        like=release.get("ID_LIKE", "").split(),
        kernel=tree.text("proc/sys/kernel/osrelease"),
    )


def read_cpu(tree: Tree) -> Cpu:
    text = tree.text("proc/cpuinfo") or ""
    model = re.search(r"^model name\s*:\s*(.+)$", text, re.MULTILINE)  # Arm gives none
    nodes = [name for name in tree.names("sys/devices/system/node") or [] if re.fullmatch(r"node\d+", name)]
    return Cpu(
        architecture=tree.text("proc/sys/kernel/arch", may_be_absent=True) or platform.machine(),  # Linux 6.1 on
        model=model[1] if model else None,
        threads=len(re.findall(r"^processor\s*:", text, re.MULTILINE)) or None,
        numa_nodes=len(nodes) or None,
    )


def read_memory(tree: Tree) -> Memory:
    text = tree.text("proc/meminfo") or ""
    mib = {key: int(kib) // 1024 for key, kib in re.findall(r"^(\w+):\s+(\d+) kB", text, re.MULTILINE)}
    return Memory(mib.get("MemTotal"), mib.get("MemAvailable"))


def pool_path(page_kib: str) -> str:
    return f"sys/kernel/mm/hugepages/hugepages-{page_kib}kB/nr_hugepages"


def read_hugepages(tree: Tree) -> HugePages:
    sizes = re.findall(r"hugepages-(\d+)kB", " ".join(tree.names("sys/kernel/mm/hugepages") or []))
    pools = {size: tree.tunable(pool_path(size)) for size in sizes}
    return HugePages(_chosen(tree.tunable(TRANSPARENT_HUGEPAGES)), {size: pool for size, pool in pools.items() if pool})


def sysctl_path(key: str) -> str:
    """As sysctl(8) has it: in a dotted key, a slash stands for a dot in a name such as eth0.100."""
    return "proc/sys/" + key.translate(str.maketrans("./", "/."))


def read_sysctl(tree: Tree, keys: list[str]) -> dict[str, Tunable]:
    found = {key: tree.tunable(sysctl_path(key)) for key in keys}
    return {key: tunable for key, tunable in found.items() if tunable}


def _chosen(choices: Optional[Tunable]) -> Optional[Tunable]:
    mark = re.search(r"\[(\w+)\]", choices.value) if choices else None
    return Tunable(mark[1], choices.writable) if choices and mark else None
