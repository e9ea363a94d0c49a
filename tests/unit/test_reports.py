import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ampnode.checks.judge import Judgement
from ampnode.checks.model import Finding
from ampnode.errors import InputError
from ampnode.report.fleet import fleet_files
from ampnode.report.result import new_result
from ampnode.report.store import save_fleet, save_result


def passed(host, run="now"):
    return new_result(run, host, "quick", Judgement("pass", True, True, []))


def failed(host, observed):
    findings = [Finding("amp.exact", f"GPU-{n}", "fail", observed, "right", "the card", "replace it") for n in (1, 2)]
    return new_result("now", host, "quick", Judgement("fail", False, False, findings))


def test_only_a_whole_result_of_this_run_and_this_host_counts(tmp_path):
    for result in (passed("good"), passed("stale", run="earlier"), passed("cut")):
        save_result(tmp_path, result)
    (tmp_path / "cut.json").write_text((tmp_path / "cut.json").read_text()[:-20])
    (tmp_path / "copied.json").write_text((tmp_path / "good.json").read_text())

    save_fleet(tmp_path, "now", ["good", "stale", "cut", "copied", "missing"], "quick")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["go"], summary["ready"]) == (False, ["good"])
    for host in ("stale", "cut", "copied", "missing"):
        assert json.loads((tmp_path / f"{host}.json").read_text())["verdict"] == "error"


def test_no_host_is_no_go():
    assert not json.loads(fleet_files("now", [])["summary.json"])["go"]


def test_a_host_s_name_cannot_leave_the_folder_or_take_the_summary_s(tmp_path):
    assert save_result(tmp_path, passed("../up")).parent == tmp_path
    assert save_result(tmp_path, passed("fe80::1")).name == "fe80::1.json"
    with pytest.raises(InputError, match="rename it"):
        save_result(tmp_path, passed("summary"))


def test_like_failures_are_said_once():
    files = fleet_files("now", [passed("a"), failed("b", "one wrong element")])
    assert files["summary.txt"].count("one wrong element") == 1
    assert "GPU-1, GPU-2" in files["summary.txt"]
    assert files["summary.txt"].endswith("1 of 2 ready (1 pass, 1 fail)\n")
    suite = ElementTree.fromstring(files["junit.xml"])
    assert (suite.get("tests"), suite.get("failures"), suite.find("testcase[failure]").get("name")) == ("2", "1", "b")


@given(st.text())
def test_text_from_a_node_stays_text(text):
    text = f"<script>\x1b[2J{text}"
    files = fleet_files("now", [failed(text, text)])
    assert "<script>" not in files["index.html"]
    assert "\x1b" not in files["summary.txt"]
    assert ElementTree.fromstring(files["junit.xml"]).find("testcase/failure") is not None
