"""`ampnode report` on a made-up fleet of 4,096 nodes of 8 GPUs, on a tenth of it, and on one that all fails."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from rig import fleets
from rig.browser import Browser

NODES, ROUNDS, SHORT_ROUNDS = 4096, 3, 7
MOST_TIMES_LOADING, MOST_MEGABYTES, MOST_TIMES_A_TENTH, MOST_TIMES_IF_ALL_FAIL = 5, 1000, 12, 4


class Cost(NamedTuple):
    seconds: float  # of the CPU, which other programs disturb less than the clock
    megabytes: float


def loading(folder: Path) -> float:
    start = time.process_time()
    for path in folder.glob("gpu-*.json"):
        with path.open() as file:
            json.load(file)
    return time.process_time() - start


def reporting(folder: Path) -> Cost:
    command = [sys.executable, "-m", "ampnode.cli", "report", str(folder)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    (folder / "index.html").unlink(missing_ok=True)
    *_, used = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
    if not (folder / "index.html").exists():
        sys.exit("ampnode report wrote no page")
    return Cost(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)


def page_filters(folder: Path, profile: Path) -> bool:
    browser, last = Browser(profile), f"gpu-{NODES}"
    try:
        start = time.perf_counter()
        browser.open(folder)
        opened = time.perf_counter()
        browser.search(last)
        rows = browser.texts("#rows td:first-child")
        size = (folder / "index.html").stat().st_size / 1e6
        print(f"the page of {size:.0f} MB opens in {opened - start:.1f} s", end=" ")
        print(f"and filters to {rows} in {time.perf_counter() - opened:.1f} s")
        return bool(rows == [last])
    finally:
        browser.close()


def main(scratch: Path) -> int:
    whole, tenth = (fleets.write(scratch / str(count), fleets.troubled(count)) for count in (NODES, NODES // 10))
    floors, costs, tenths = zip(*((loading(whole), reporting(whole), reporting(tenth)) for _ in range(ROUNDS)))
    failing = fleets.write(scratch / "failing", fleets.failing(NODES))
    small_floors, small_costs = zip(*((loading(failing), reporting(failing)) for _ in range(SHORT_ROUNDS)))
    seconds, megabytes = min(costs).seconds, max(cost.megabytes for cost in costs)
    figures = (
        ("times json.load", seconds / min(floors), MOST_TIMES_LOADING),
        ("times a tenth of the fleet", seconds / min(tenths).seconds, MOST_TIMES_A_TENTH),
        ("MB at its peak", megabytes, MOST_MEGABYTES),
        ("times json.load if all fail", min(small_costs).seconds / min(small_floors), MOST_TIMES_IF_ALL_FAIL),
    )
    print(f"ampnode report on {NODES} nodes: {seconds:.1f} s, or {min(small_costs).seconds:.1f} s if all fail")
    print(f"  the first report also packs the results into the history: {costs[0].seconds:.1f} s")
    for title, figure, most in figures:
        print(f"  {figure:.1f} {title} (goal: {most})")
    return int(not page_filters(whole, scratch / "profile") or any(figure > most for _, figure, most in figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        sys.exit(main(Path(made)))
