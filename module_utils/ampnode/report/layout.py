"""How a node's GPUs and NICs sit on PCIe, without addresses, so that like machines compare equal."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from .lenient import Table, number, table, tables, word
from .names import natural


class Part(NamedTuple):
    kind: str  # gpu, nic or nvswitch
    name: str
    detail: str = ""
    down: bool = False


class PcieBranch(NamedTuple):
    on_switch: bool
    parts: tuple[Part, ...]


Layout = tuple[tuple[str, tuple[PcieBranch, ...]], ...]  # by NUMA node


def read_layout(node: Table) -> Layout:
    known: dict[str, list[Part]] = {}
    for address, part in _parts(node):
        known.setdefault(address, []).append(part)
    zones: dict[str, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    devices = [(word(each.get("address")), each) for each in tables(table(node.get("topology")).get("devices"))]
    for address, device in sorted(devices, key=itemgetter(0)):
        bridges, numa = device.get("bridges"), word(device.get("numa_node"))
        switch = word(bridges[1]) if isinstance(bridges, list) and len(bridges) >= 3 else ""
        parts = known.pop(address, None) or [_silent(word(device.get("kind")))]
        zones[f"NUMA node {numa}" if numa else "PCI"][switch] += parts
    if unplaced := [part for parts in known.values() for part in parts if part.kind == "gpu"]:
        zones["Place unknown"] = {"": unplaced}
    return tuple(
        (zone, tuple(PcieBranch(bool(switch), tuple(parts)) for switch, parts in zones[zone].items()))
        for zone in sorted(zones, key=natural)
    )


def _silent(kind: str) -> Part:
    if kind == "gpu":
        return Part(kind, "GPU", "not in NVML", True)
    return Part(kind, "NVSwitch") if kind == "nvswitch" else Part("nic", kind, "no port")


def _parts(node: Table) -> Iterator[tuple[str, Part]]:
    gpus = tables(node.get("gpus"))
    names = {word(gpu.get("address")): f"GPU {word(gpu.get('index'))}" for gpu in gpus if gpu.get("address")}
    for links, alike in groupby(gpus, lambda gpu: gpu.get("nvlinks")):  # on NVSwitches all have the same
        peers = [names.get(str(link.get("peer")), "NVSwitch") if link.get("active") else "" for link in tables(links)]
        for gpu in alike:
            yield word(gpu.get("address")), _gpu(word(gpu.get("index")), tuple(peers), bool(gpu.get("lost")))
    ports = [port for port in tables(table(node.get("rdma")).get("ports")) if not port.get("virtual_function")]
    with_ports = {""}
    for port in ports:
        state, address = word(port.get("state")), word(port.get("address"))
        detail = f"{number(port.get('rate_gbit')) or 0:g} Gb/s" if state == "ACTIVE" else state.lower()
        name = word(port.get("device")) + ("" if port.get("number") == 1 else f":{word(port.get('number'))}")
        with_ports.add(address)
        yield address, Part("nic", name, f"{word(port.get('link'))} {detail}", state != "ACTIVE")
    for nic in tables(table(node.get("network")).get("interfaces")):
        if word(nic.get("address")) not in with_ports:
            speed = number(nic.get("speed_mbit"))
            detail = "down" if not nic.get("up") else f"{speed / 1000:g} Gb/s" if speed else "up"
            yield word(nic.get("address")), Part("nic", word(nic.get("name")), f"Ethernet {detail}", not nic.get("up"))


@functools.lru_cache(maxsize=256)
def _gpu(index: str, peers: tuple[str, ...], is_lost: bool) -> Part:
    widths = sorted(Counter(peers).items(), reverse=True)
    words = [f"x{width} {f'to {peer}' if peer else 'down'}" for peer, width in widths]
    detail = "lost" if is_lost else f"NVLink {', '.join(words)}" if words else ""
    return Part("gpu", f"GPU {index}", detail, is_lost or "" in peers)
