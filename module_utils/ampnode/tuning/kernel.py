"""Values for sysctl and huge pages."""

from dataclasses import dataclass
from typing import Optional

from ..errors import InputError
from ..node.model import Node, Tunable
from ..node.system import TRANSPARENT_HUGEPAGES, pool_path, sysctl_path
from .wishes import Wishes

# Each tensor that a data loader shares is a mapping of its own.
MAP_COUNT = 1_048_576
ROUND_TRIP_SECONDS = 0.001


@dataclass(frozen=True)
class KernelSetting:
    name: str
    path: str
    value: str
    current: str
    writable: bool

    @property
    def in_force(self) -> bool:
        return self.value == self.current


def plan_sysctl(node: Node, wishes: Wishes, notes: list[str]) -> list[KernelSetting]:
    floors = {"vm.max_map_count": MAP_COUNT}
    fastest_mbit = max((nic.speed_mbit or 0 for nic in node.network.interfaces if nic.physical), default=0)
    if fastest_mbit:
        # Twice what is in flight: the kernel keeps up to half of a buffer for its own books.
        buffer_bytes = int(2 * fastest_mbit * 1e6 / 8 * ROUND_TRIP_SECONDS)
        for key in ("net.core.rmem_max", "net.core.wmem_max", "net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem"):
            floors[key] = buffer_bytes
    values: dict[str, Optional[str]] = {key: _at_least(node.sysctl.get(key), floor) for key, floor in floors.items()}
    if (node.cpu.numa_nodes or 1) > 1:
        values["kernel.numa_balancing"] = "0"
    values.update(wishes.sysctl)

    settings = []
    for key, value in sorted(values.items()):
        if value is not None and key not in node.sysctl:
            notes.append(f"{key} is left out: this kernel does not show it")
        elif value is not None:
            settings.append(_setting(key, sysctl_path(key), value, node.sysctl[key]))
    return settings


def plan_hugepages(node: Node, wishes: Wishes, notes: list[str]) -> list[KernelSetting]:
    settings = []
    transparent, mode = node.hugepages.transparent, wishes.transparent_hugepages
    if transparent is None:
        notes.append("transparent huge pages are left out: this kernel does not show them")
    else:
        if mode == "auto":
            mode = "always" if transparent.value == "always" else "madvise"
        settings.append(_setting("transparent huge pages", TRANSPARENT_HUGEPAGES, mode, transparent))
    if wishes.hugepages_pool:
        settings.append(_pool(node, wishes.hugepages_pool, wishes.hugepages_page_size))
    return settings


def _pool(node: Node, pool_kib: int, page_kib: int) -> KernelSetting:
    pools = node.hugepages.pools
    if str(page_kib) not in pools:
        sizes = ", ".join(f"{size}K" for size in sorted(pools, key=int)) or "none"
        raise InputError(f"ampnode_hugepages_page_size: this kernel has no pages of {page_kib}K; it has {sizes}")
    pages = -(-pool_kib // page_kib)
    others_kib = sum(int(size) * int(pool.value) for size, pool in pools.items() if int(size) != page_kib)
    total_mib, memory_mib = (pages * page_kib + others_kib) // 1024, node.memory.total_mib
    if total_mib > (memory_mib or 0) // 2:
        raise InputError(
            f"ampnode_hugepages_pool: {total_mib} MiB of huge pages is more than half of the host's "
            f"{memory_mib or 'unknown'} MiB, and ordinary programs cannot use them"
        )
    return _setting(f"huge pages of {page_kib}K", pool_path(str(page_kib)), str(pages), pools[str(page_kib)])


def _setting(name: str, path: str, value: str, now: Tunable) -> KernelSetting:
    return KernelSetting(name, f"/{path}", value, now.value, now.writable)


def _at_least(now: Optional[Tunable], floor: int) -> str:
    """Raises the last number, which in TCP's triples is the maximum, and never lowers it."""
    *others, last = (now.value.split() if now else None) or ["0"]
    return " ".join([*others, str(max(int(last) if last.isdigit() else 0, floor))])
