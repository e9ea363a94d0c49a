"""NVIDIA GPUs as the PCI bus shows them, with or without a driver."""

from typing import Optional

from .model import PciGpu
from .tree import Tree

DEVICES = "sys/bus/pci/devices"
NVIDIA = 0x10DE
DISPLAY_CLASS = 0x03  # NVIDIA's audio functions and NVSwitches have other classes


def read_pci_gpus(tree: Tree) -> Optional[list[PciGpu]]:
    addresses = tree.names(DEVICES)
    if addresses is None:
        return None
    gpus = []
    for address in addresses:
        folder = f"{DEVICES}/{address}"
        if tree.number(f"{folder}/vendor") != NVIDIA or (tree.number(f"{folder}/class") or 0) >> 16 != DISPLAY_CLASS:
            continue
        device, numa_node = tree.number(f"{folder}/device"), tree.number(f"{folder}/numa_node")
        gpus.append(
            PciGpu(
                address=address,
                device_id=None if device is None else f"{device:04x}",
                driver=tree.link_name(f"{folder}/driver"),
                numa_node=None if numa_node == -1 else numa_node,
            )
        )
    return gpus
