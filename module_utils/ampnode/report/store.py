"""The report folder: one result for each host, and the fleet's files made from them."""

import contextlib
import fcntl
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Optional, Union
from urllib.parse import quote, unquote

from ..base.errors import InputError
from ..base.files import locked, write_atomically
from ..base.records import from_json, to_json
from ..gate.checks.judge import cannot_tell
from ..gate.result import Result, new_result
from .digest import Digest, digest, digest_result
from .duplicates import as_duplicate, find_duplicates
from .fleet import FLEET_FILES, render
from .fleet_summary import FleetSummary, summarize_fleet
from .history.archive import is_kept, keep, keep_file, set_aside
from .inventory import Connections
from .manifest import MANIFEST, Claim, Manifest, now, read_manifest, write_manifest
from .names import fold
from .ownership import refuse_foreign, remove_managed
from .reading import UnusableError, brief_result, named_run, parse, read_bytes, read_json
from .run_id import is_alive
from .summary import summary_json

Found = dict[str, Union[Digest, str]]  # by file name: its content, or what is wrong with it
NOT_JUDGED = "the gate has not judged it"
UNKNOWN_CAUSE = "the host was unreachable or skipped, a task outside the gate failed, or the run was cut short"


class ClaimedError(InputError):
    pass


def file_name(host: str) -> str:
    return f"{quote(host, safe=':@+', errors='backslashreplace')}.json"


def result_path(folder: Path, host: str) -> Path:
    if host == "summary":
        raise InputError("a host named 'summary' would overwrite summary.json: rename it in the inventory")
    return folder / file_name(host)


def save_result(folder: Path, result: Result) -> Path:
    path = result_path(folder, result.host)
    folder.mkdir(parents=True, exist_ok=True)
    # Hosts save side by side, but never while reports are being made.
    with locked(folder, fcntl.LOCK_SH), _replacing([path]):
        withdraw_reports(folder)
        _replace(path, result)
    return path


def _replace(path: Path, result: Result, durable: bool = True) -> None:
    """The history gets the old result and the new one first."""
    text = _text(result)
    keep_file(path)
    keep(path.parent, result.host, text.encode())
    write_atomically(path, text, durable)


def keep_result(folder: Path, result: Result) -> None:
    """In the history alone, for a result that is yet to be judged anew."""
    keep(folder, result.host, _text(result).encode())


def keep_folder(folder: Path, kept: Collection[str] = ()) -> None:
    """Results that were copied here, or that an earlier release left, would be lost to the next copy.

    `kept` names the files that the history is known to have.
    """
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    with locked(folder):
        for path in (path for path in _result_files(folder) if path.name not in kept):
            with contextlib.suppress(UnusableError):
                if not is_kept(folder, unquote(path.stem), data := read_bytes(path)):
                    keep(folder, brief_result(parse(data)).host, data)


def withdraw_result(folder: Path, run: str, host: str, level: str) -> None:
    """Before a host is judged. Its go may be an earlier gate's of this very run, which `report_run` keeps."""
    path = result_path(folder, host)
    refuse_foreign(folder, [path.name])
    with contextlib.suppress(UnusableError):
        if read_json(path).get("go"):
            save_result(folder, _unjudged(run, host, level))


def _unjudged(run: str, host: str, level: str, cause: Optional[str] = None) -> Result:
    remedy = "fix that" if cause else "read Ansible's output for this host"
    judgement = cannot_tell(NOT_JUDGED, cause or UNKNOWN_CAUSE, [], f"{remedy}, then run the playbook again")
    return new_result(run, host, level, judgement)


def _lacks_its_cause(result: Result) -> bool:
    return [(each.observed, each.cause) for each in result.findings] == [(NOT_JUDGED, UNKNOWN_CAUSE)]


@contextlib.contextmanager
def _replacing(results: Iterable[Path]) -> Iterator[None]:
    """If these cannot be replaced, as on a full disk, they go: a missing result counts as `error`."""
    try:
        yield
    except BaseException:
        for path in results:
            with contextlib.suppress(OSError):
                set_aside(path)
        raise


def _text(result: Result) -> str:
    return json.dumps(to_json(result), indent=1) + "\n"


def withdraw_reports(folder: Path) -> None:
    """They are about to be out of date. If nothing makes them again, none is better than a wrong one."""
    remove_managed(folder / name for name in FLEET_FILES)


def write_reports(folder: Path, fleet: FleetSummary, connections: Connections) -> None:
    withdraw_reports(folder)
    refuse_foreign(folder, FLEET_FILES)
    # summary.json comes last, so that whoever finds it finds the others.
    for name, text in reversed(render(fleet, connections).items()):
        write_atomically(folder / name, text)


def read_folder(folder: Path, kept: Optional[set[str]] = None) -> Found:
    """Adds to `kept` the files that the history has."""
    return {path.name: _read(path, kept) for path in _result_files(folder)}


def _result_files(folder: Path) -> list[Path]:
    # macOS leaves a ._ file beside a copy.
    paths = (path for path in folder.glob("*.json") if path.name not in FLEET_FILES and path.name[:2] != "._")
    return sorted(paths, key=str)


def _read(path: Path, kept: Optional[set[str]] = None) -> Union[Digest, str]:
    try:
        found = digest(parse(data := read_bytes(path)), path.name)
    except UnusableError as error:
        return str(error)
    if kept is not None:
        with contextlib.suppress(OSError):  # a fault of the history must not stop the reports
            kept.update([path.name] * is_kept(path.parent, found.result.host, data, found.result.finished))
    return found


def report_run(
    folder: Path,
    run: str,
    hosts: list[str],
    level: str,
    failed: Collection[str] = (),
    connections: Optional[Connections] = None,
    ansible_local_tmp: str = "",
    causes: Optional[Mapping[str, str]] = None,
) -> FleetSummary:
    """Reports on `hosts`, and on all that earlier plays of this run had to judge.

    A host with no whole result from this run gets an `error`, in its own file too. So does one
    that was a go and has `failed` a task since, or that trained on another host's GPU. Nothing changes while another
    run has a claim on one of the hosts. `causes` says why hosts have left the run, where that is known.
    """
    causes = causes or {}
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        before = Manifest("", "", [], [])
        with contextlib.suppress(UnusableError):
            before = read_manifest(folder) or before
        claims = _other_claims(before, run, hosts)
        current, earlier_runs = _results_of(folder, run)
        so_far = before.hosts if before.run == run else before.claims.get(run, Claim("", [])).hosts
        called = sorted({*hosts, *so_far, *current})
        kept = {*so_far, *(host for claim in claims.values() for host in claim.hosts)}
        reach = {host: variables for host, variables in before.connections.items() if host in kept}
        reach.update({host: dict(variables) for host, variables in (connections or {}).items()})
        claims.update({run: Claim(ansible_local_tmp, called)} if ansible_local_tmp else {})
        manifest = Manifest(run, now(), called, sorted(earlier_runs), reach, claims, compares_gpus=True)
        unjudged = [host for host in called if host not in current or (host in failed and current[host].result.go)]
        unjudged += [host for host in causes if host in current and _lacks_its_cause(current[host].result)]
        if not (unjudged or any(each.result.go for each in current.values())) and before.run == run:
            fleet = summarize_fleet(run, [current[host] for host in called])
            if _is_reported(folder, fleet):  # a playbook withdraws the verdicts, and then so does its role
                return fleet
        errors = {host: _unjudged(run, host, level, causes.get(host)) for host in unjudged}
        for host, observed in find_duplicates(current[host].result for host in current if host not in errors).items():
            errors[host] = as_duplicate(from_json(Result, read_json(result_path(folder, host))), observed)
        with _replacing(folder / file_name(host) for host in errors):
            withdraw_reports(folder)
            refuse_foreign(folder, [*FLEET_FILES, MANIFEST, *map(file_name, errors)])
            write_manifest(folder, manifest)
            for host, result in errors.items():
                # Should a crash bring an earlier run's result back, the manifest already discounts it.
                _replace(result_path(folder, host), result, durable=host in current)
                current[host] = replace(digest_result(result), file=file_name(host))
        fleet = summarize_fleet(run, [current[host] for host in called])
        write_reports(folder, fleet, reach)
    return fleet


def explain_failures(folder: Path, run: str, level: str, causes: Mapping[str, str]) -> Optional[FleetSummary]:
    """Reports again, if that tells why one of this run's hosts never reached the gate."""
    results = (_read(folder / file_name(host)) for host in causes)
    if any(isinstance(each, Digest) and each.result.run == run and _lacks_its_cause(each.result) for each in results):
        return report_run(folder, run, [], level, causes=causes)
    return None


def _is_reported(folder: Path, fleet: FleetSummary) -> bool:
    with contextlib.suppress(UnusableError):
        return read_json(folder / "summary.json") == summary_json(fleet)
    return False


def _other_claims(manifest: Manifest, run: str, hosts: list[str]) -> dict[str, Claim]:
    claims = {
        other: claim for other, claim in manifest.claims.items() if other != run and is_alive(claim.ansible_local_tmp)
    }
    if shared := set(hosts) & {host for claim in claims.values() for host in claim.hosts}:
        raise ClaimedError(f"another run is judging {fold(shared)}")
    return claims


def _results_of(folder: Path, run: str) -> tuple[dict[str, Digest], set[str]]:
    """This run's by host, and which other runs have any. Theirs are hardly read: at first they are all there is."""
    current, runs = {}, set()
    for path in _result_files(folder):
        named = named_run(path)
        found = _read(path) if named in (run, None) else ""
        if isinstance(found, Digest):
            named = found.result.run
            if named == run and path.name == file_name(found.result.host):
                current[found.result.host] = found
        if named:
            runs.add(named)
    return current, runs - {run}


def save_fleet(folder: Path, run: str, hosts: list[str], level: str, failed: Collection[str] = ()) -> list[Result]:
    """As `report_run`, for a caller that wants the whole results and has the memory for them."""
    fleet = report_run(folder, run, hosts, level, failed)
    return [from_json(Result, read_json(result_path(folder, result.host))) for result in fleet.results]
