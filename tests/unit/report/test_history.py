"""What the history keeps, and for how long."""

import gzip
import json
import os
import shutil
import time

import pytest

from ampnode.base.errors import InputError
from ampnode.base.records import from_json
from ampnode.cli.main import main
from ampnode.gate.result import Result
from ampnode.report.history.accepted import accept, accepted_path, read_accepted
from ampnode.report.history.archive import DAY, entries, prune, read_retention
from ampnode.report.store import report_run, save_result, withdraw_result
from rig import CHECKOUT, fleets, histories
from rig.histories import kept, of_day


def save(folder, stored):
    return save_result(folder, from_json(Result, stored))


def make_old(folder):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 900 * DAY,) * 2, follow_symlinks=False)


def test_each_result_is_kept_once_and_no_placeholder_is(tmp_path):
    saved = []
    for days in (2, 1):
        report_run(tmp_path, f"run{days}", ["a", "never"], "standard")
        saved.append(save(tmp_path, of_day("a", days)).read_bytes())
        save(tmp_path, of_day("a", days))
        withdraw_result(tmp_path, f"run{days}", "a", "standard")
    assert kept(tmp_path) == saved and os.listdir(tmp_path / "history") == ["a"]


def test_a_copied_result_that_differs_from_the_kept_one_of_its_time_is_kept_too(tmp_path, capsys):
    result = fleets.stored("a")
    for seconds in (1.0, 2.0, 2.0):
        main(["report", str(fleets.write(tmp_path, [{**result, "seconds": seconds}]))])
    assert sorted(json.loads(data)["seconds"] for data in kept(tmp_path)) == [1.0, 2.0]


def test_the_results_of_the_release_before_the_history_are_kept_when_a_run_replaces_them(tmp_path):
    folder = shutil.copytree(CHECKOUT / "tests/released/files/reports", tmp_path / "reports")
    before = {path.stem: path.read_bytes() for path in folder.glob("gpu-*.json")}
    make_old(folder)
    assert report_run(folder, "next", list(before), "quick").ready == []
    assert prune(folder, DAY) == 0
    assert b"the gate has not judged it" in before.pop("gpu-unreachable") and kept(folder, "gpu-unreachable") == []
    assert {host: kept(folder, host) for host in before} == {host: [data] for host, data in before.items()}


def test_that_a_host_was_unreachable_is_a_result(tmp_path):
    down = {**of_day("a", 1), "node": None, "measurements": {}, "findings": []}
    data = save(tmp_path, fleets.add(down, "host.judged", "error", "ssh: connection timed out")).read_bytes()
    assert kept(tmp_path) == [data]


def test_a_result_that_was_cut_short_is_kept_and_named(tmp_path, capsys):
    cut = json.dumps(of_day("a", 1))[:900]
    (tmp_path / "a.json").write_text(cut)
    report_run(tmp_path, "next", ["a"], "quick")
    assert kept(tmp_path) == [cut.encode()]
    assert main(["report", str(tmp_path), "--since", "1d"]) == 0
    assert "is cut short" in capsys.readouterr().out


def test_a_go_that_the_reports_overturn_is_kept_with_its_error_and_counts_once(tmp_path, capsys):
    for host in "ab":
        save(tmp_path, {**of_day("a", 0), "host": host})
    report_run(tmp_path, "run0", ["a", "b"], "standard")
    assert sorted(json.loads(data)["verdict"] for data in kept(tmp_path, "a")) == ["error", "pass"]
    main(["report", str(tmp_path), "--since", "1d", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["results"], found["moves"]) == (2, [])


def test_the_command_keeps_the_results_that_were_copied_in(tmp_path):
    (tmp_path / "notes.json").write_text('{"mine": 1}')
    for days in (2, 1, 1):
        (tmp_path / "any-name.json").write_text(json.dumps(of_day("a", days)))
        assert main(["report", str(tmp_path), "--hosts", "a"]) == 0
    assert [json.loads(data)["run"] for data in kept(tmp_path)] == ["run2", "run1"]


def test_the_history_makes_no_node_ready(tmp_path):
    path = save(tmp_path, of_day("a", 0))
    assert accept(path, "a", "run0") is None
    path.unlink()
    assert main(["report", str(tmp_path), "--since", "1d"]) == 0 and not (tmp_path / "ready.yml").exists()
    assert main(["report", str(tmp_path), "--hosts", "a", "--max-age", "1d"]) == 1
    assert report_run(tmp_path, "run0", ["a"], "standard").ready == []


@pytest.mark.parametrize("host", ["..", ".", "../up", "fe80::1", "history", "a%2Fb", "ünï"])
def test_any_host_has_a_folder_of_its_own(tmp_path, host):
    save(tmp_path / "reports", of_day(host, 1))
    assert len(list(tmp_path.glob("reports/history/*/*.json.gz"))) == 1
    assert [entry.host for entry in entries(tmp_path / "reports")] == [host]


def test_an_upgrade_s_gates_share_the_history(tmp_path):
    report_run(tmp_path, "run1", ["a"], "standard")
    for folder, days in (("baseline", 2), ("upgraded", 1), (".", 1)):
        save(tmp_path / folder, of_day("a", days))
    assert len(kept(tmp_path)) == 2 and not list(tmp_path.glob("*/history"))


def test_whoever_may_write_the_reports_may_write_the_history(tmp_path):
    tmp_path.chmod(0o2770)
    if os.geteuid() == 0:
        os.chown(tmp_path, 1234, 1234)
    save(tmp_path, of_day("a", 1))
    folders = [(tmp_path / name).stat() for name in (".", "history", "history/a")]
    assert len({(each.st_mode, each.st_uid, each.st_gid) for each in folders}) == 1


def test_a_file_in_the_history_s_place_stops_the_run_and_nothing_is_lost(tmp_path):
    before = (fleets.write(tmp_path, [of_day("a", 1)]) / "a.json").read_bytes()
    (tmp_path / "history").write_text("mine")
    with pytest.raises(InputError, match="history, which is not a folder"):
        report_run(tmp_path, "next", ["a"], "quick")
    assert (tmp_path / "history").read_text() == "mine" and not (tmp_path / "a.json").exists()
    assert [path.read_bytes() for path in tmp_path.glob("*.kept")] == [before]


@pytest.mark.parametrize("finished", ["2999-01-01T00:00:00+00:00", "yesterday", ""])
def test_a_time_that_cannot_be_right_counts_as_now(tmp_path, finished):
    save(tmp_path, fleets.stored("a", 1, finished=finished))
    assert [entry.finished for entry in entries(tmp_path)] == [pytest.approx(time.time(), abs=600)]


def test_retention_spares_the_recent_the_accepted_other_hosts_and_the_user_s_files(tmp_path, capsys):
    assert accept(save(tmp_path, of_day("a", 500)), "a", "run500") is None
    histories.write(tmp_path, [of_day("a", 401), of_day("a", 399), of_day("b", 500)])
    home, oldest = tmp_path / "history/a", entries(tmp_path, ["a"])[0].path
    mine = [home / "notes.txt", home / "20200101T000000Z-0123456789abcdef.json.gz", home.with_name("README")]
    for path in mine:
        shutil.copy(oldest, path)
    make_old(tmp_path)
    assert prune(tmp_path, read_retention("400d"), ["a"]) == 2
    assert all(path.exists() for path in mine) and read_accepted(tmp_path, "a").run == "run500"
    assert len(kept(tmp_path, "b")) == 1 and json.loads(kept(tmp_path, "a")[-1])["run"] == "run399"

    main(["report", str(tmp_path)])
    assert len(kept(tmp_path, "b")) == 1
    main(["report", str(tmp_path), "--retention", "60w"])
    assert kept(tmp_path, "b") == [] and "deleted 1 result from" in capsys.readouterr().err


def test_a_retention_is_in_days_or_weeks():
    assert [read_retention(text) for text in ("30d", " 2W ", "forever")] == [30 * DAY, 14 * DAY, None]
    for text in ("6m", "0d", "-1d", 400, "", None, "1y", "1.5d"):
        with pytest.raises(InputError, match="such as 400d"):
            read_retention(text)


def test_only_a_node_that_this_run_left_ready_is_accepted(tmp_path):
    def accepting(stored, run="run1"):
        return accept(save(tmp_path, stored), "a", run)

    assert accept(tmp_path / "none/a.json", "a", "run1") == "this run has not judged it"
    assert accepting(of_day("a", 2), "run2") is None
    assert accepting(of_day("a", 1), "later") == "this run has not judged it"
    assert accepting({**of_day("a", 1), "ready": False}) == "it is a go, but not ready"
    assert accepting(fleets.add(of_day("a", 1), "amp.exact", "fail", "wrong")) == "its verdict is fail"
    assert read_accepted(tmp_path, "a").run == "run2"

    first = gzip.decompress(accepted_path(tmp_path, "a").read_bytes())
    os.unlink(entries(tmp_path)[0].path)  # as retention would
    assert accepting(of_day("a", 1)) is None
    assert read_accepted(tmp_path, "a").run == "run1" and first in kept(tmp_path)

    accepted_path(tmp_path, "a").write_text("mine")
    assert "Move it away" in accepting(of_day("a", 1)) and accepted_path(tmp_path, "a").read_text() == "mine"
