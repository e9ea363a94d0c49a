"""gate.yml at level health on 10 and on 100 sealed hosts, and on 10 behind one that hangs."""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.timing import play, started
from rig.servers import Server

GOAL = 1.2
HUNG_GOAL = 1.25  # it takes one of the five forks


def gate(hosts: list[Any], status: int = 0) -> tuple[float, dict[str, tuple[str, float]]]:
    """The run's seconds, and each host's verdict with when it was saved. No connection is open beforehand."""
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.time()
        play(folder, {h.name: {**h.variables(), "gate_level": "health"} for h in hosts}, "gate.yml", status=status)
        took, files = time.time() - start, {host.name: folder / f"reports/{host.name}.json" for host in hosts}
        return took, {n: (json.loads(f.read_text())["verdict"], f.stat().st_mtime - start) for n, f in files.items()}


class Twin(Server):  # type: ignore[misc]
    """Has a copy of another host's driver: installing a hundred would take far longer than the benchmark."""

    def __init__(self, name: str, original: Any) -> None:
        super().__init__(name)
        self.original = original

    def dress(self, layer: Path) -> None:
        subprocess.run(["cp", "--archive", self.original.folder / "root.upper", layer], check=True)

    def start(self) -> Any:
        super().start().run("nvidia-smi && nvidia-modprobe")  # the copy lacks only /dev
        return self


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    count = parser.parse_args().hosts
    with contextlib.ExitStack() as stack:
        hung = stack.enter_context(started(Server("benchmark-hung"))).with_driver("580.126.20")
        hosts = [stack.enter_context(started(Twin(f"benchmark-{number:03}", hung))) for number in range(count)]
        hung.run("sed -i '1i sleep 3600' .bashrc", "admin")
        (before, _), (many, _), (after, again) = gate(hosts[:10]), gate(hosts), gate(hosts[:10])
        whole, behind = gate([hung, *hosts[:10]], status=2)

    each_of_few, each_of_many = (before + after) / 20, many / count
    print(f"10 hosts {before:.1f} s and {after:.1f} s, {count} hosts {many:.1f} s:", end=" ")
    print(f"{each_of_many / each_of_few:.2f} times as long for each (goal: {GOAL})")
    verdict, _ = behind.pop(hung.name)
    alone, delayed = (max(saved for _, saved in results.values()) for results in (again, behind))
    print(f"the last of 10 results: after {alone:.1f} s, and {delayed:.1f} s behind a hung host.", end=" ")
    print(f"That one has `{verdict}`, and the run ends after {whole:.0f} s")
    return int(each_of_many > GOAL * each_of_few or delayed > HUNG_GOAL * alone or verdict != "error")


if __name__ == "__main__":
    sys.exit(main())
