"""Promotion: what it writes, everything that it refuses, and the write lock."""

import json
import os
import shlex
import stat
import subprocess
import sys

import pytest

from digline import store as refusals
from digline.core import CrossingRefusedError, Declared, DifferentRegimesError, DocumentRefusedError
from digline.store import FileResultStore, RunRef
from support.documents import (
    BASELINE_FILE,
    CHECK_ID,
    HASH,
    baseline,
    case,
    document,
    dumps,
    key_of,
    lay_out,
    parsed,
    run_file,
    suspended,
    verdict,
)
from support.folder import SCRIPTS

GOOD = case("a", 1.0)
OLD = baseline(GOOD)
BAND = {"check": "quality", "assertion_id": CHECK_ID, "low": 0.4, "high": 0.6}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


def promote(folder, run, before=None, *, replacing=None, pins=(), declared=""):
    lay_out(folder, run, before)
    return FileResultStore(folder.path).promote_baseline(
        RunRef("acme", "support", key_of(run)),
        HASH,
        expected_baseline=replacing,
        declared=Declared(
            frozenset(declared or [one["case_id"] for one in run["results"]]), frozenset()
        ),
        promoted_at="2026-03-10T00:00:00+00:00",
        accepting_pins=pins,
    )


def pinning(**texts):
    artifacts = {name: {"sha": text, "text": text} for name, text in texts.items()}
    return {"artifacts": artifacts, "pinned": sorted(texts)}


def test_the_baseline_is_the_run_without_its_answers(folder):
    answered = case("a", 0.0, responses=[{"kind": "text", "output": "private"}])
    promote(folder, document(answered))
    expected = document(case("a", 0.0), promoted_at="2026-03-10T00:00:00+00:00")
    assert (folder.path / BASELINE_FILE).read_text("utf-8") == dumps(expected)
    ignored = (folder.path / ".digline/.gitignore").read_text().splitlines()
    assert {"*/runs/", "*/recordings/", "*/recorder.toml"} <= set(ignored)
    assert "merge=union" in (folder.path / ".digline/.gitattributes").read_text()


@pytest.mark.parametrize(
    ("run", "error", "told"),
    [
        (document(GOOD, artifacts={"../.env": {"sha": "a"}}), CrossingRefusedError, "../.env"),
        (document(GOOD, config_hash="f" * 16), refusals.ConfigMismatchError, f"{'f' * 16}.*{HASH}"),
        (document(GOOD, rejudged_from="source"), refusals.ReplayedRunError, "source"),
        (
            document(case("a", verdict(None, metadata={"unreconciled": True}))),
            refusals.ErroredRunError,
            "a · quality",
        ),
        (
            document(suspended("a"), case("undeclared", 1.0)),
            refusals.NothingJudgedError,
            r"a \(suspended\), b \(absent\)",
        ),
        (document(GOOD, case("b", None)), refusals.ErroredRunError, "judged: b"),
        (document(GOOD, aggregate=[verdict(None, "recall")]), refusals.ErroredRunError, "recall"),
        (document(GOOD, case("c", 0.7, calibration=BAND)), refusals.UncalibratedRunError, ": c"),
    ],
)
def test_a_run_that_is_no_fair_baseline_is_refused(folder, run, error, told):
    declared = "ab" if error is refusals.NothingJudgedError else ""
    with pytest.raises(error, match=told):
        promote(folder, run, OLD, replacing=key_of(OLD), declared=declared)
    assert (folder.path / BASELINE_FILE).read_text("utf-8") == dumps(OLD)


@pytest.mark.parametrize(
    ("before", "replacing", "error", "told"),
    [
        (OLD | {"results": None}, None, DocumentRefusedError, "Restore it from git"),
        (OLD, None, refusals.BaselineMovedError, f"--replacing {key_of(OLD)}"),
        (OLD, "latest", refusals.BaselineMovedError, "promoted 2026-03-02"),
        (None, "some-key", refusals.BaselineMovedError, "there is no baseline"),
        (baseline(redacted=True, projected=True), key_of(OLD), DifferentRegimesError, "projected"),
    ],
)
def test_a_baseline_that_the_person_has_not_seen_is_kept(folder, before, replacing, error, told):
    with pytest.raises(error, match=told):
        promote(folder, document(GOOD), before, replacing=replacing)


def test_an_aggregate_emptied_by_a_suspension_is_no_obstacle(folder):
    emptied = verdict(None, "recall", metadata={"suspended_excluded": 1})
    assert promote(folder, document(GOOD, suspended("b"), aggregate=[emptied])).promoted_at


@pytest.mark.parametrize(
    ("now", "implicated"),
    [
        (pinning(a="edited", b="2"), ["a"]),
        (pinning(a="1", c="2"), ["b", "c"]),
        (pinning(a="1"), []),
        (pinning(a="1", b="2", c="3"), []),
    ],
)
def test_exactly_the_pins_that_moved_must_be_accepted(folder, now, implicated):
    sides = document(GOOD, **now), baseline(GOOD, **pinning(a="1", b="2"))
    for wrong in ([*implicated, "./a"], *([implicated[1:]] if implicated else [])):
        with pytest.raises(refusals.UnacceptedPinsError):
            promote(folder, *sides, replacing=key_of(OLD), pins=wrong)
    assert promote(folder, *sides, replacing=key_of(OLD), pins=implicated).key == key_of(sides[0])


def test_the_command_that_a_refusal_of_pins_ends_with_works(folder):
    partly = verdict(1.0, samples=[1.0, 1.0], metadata={"samples": 3, "errored_samples": 1})
    run = document(case("a", partly), environment="dev", **pinning(**{"my p.txt": "new"}))
    lay_out(folder, run, baseline(GOOD, **pinning(**{"my p.txt": "old"})))
    told = folder.refused("promote", "--run", key_of(run), "--replacing", key_of(OLD))
    done = folder.call(*shlex.split(told.partition("To promote: ")[2]))
    assert f"acme/support: the baseline is now {key_of(run)}" in done.stdout
    assert "a · quality · 2 of 3 samples" in done.stdout and "pinned file my p.txt" in done.stdout
    assert "'dev'" in done.stderr and "the text of the files under test" in done.stderr


def test_a_refusal_for_want_of_a_run_creates_nothing(tmp_path):
    with pytest.raises(refusals.RunNotFoundError):
        FileResultStore(tmp_path).promote_baseline(
            RunRef("acme", "support", "k"),
            HASH,
            expected_baseline=None,
            declared=None,
            promoted_at="t",
        )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("before", [None, OLD], ids=["first", "replacing"])
def test_of_sixteen_promotions_at_once_exactly_one_succeeds(folder, before):
    cases = [case(f"c{n}", 1.0) for n in range(1500)]
    runs = [document(*cases, created_at=f"2026-03-09T11:20:{n:02}+00:00") for n in range(16)]
    keys = [lay_out(folder, run, before) for run in runs]
    # Each process waits in the suite file until all have started.
    barrier = """
import os, pathlib, time
pathlib.Path(f"ready-{os.getpid()}").touch()
while len(list(pathlib.Path().glob("ready-*"))) < 16: time.sleep(0.01)
"""
    folder.write("suite.py", (folder.path / "suite.py").read_text() + barrier)
    command = [SCRIPTS / "digline", "promote", "--suite", "suite.py"]
    command += ["--replacing", key_of(OLD) if before else "none", "--run"]
    quiet = {"cwd": folder.path, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    codes = [
        process.wait(120) for process in [subprocess.Popen([*command, k], **quiet) for k in keys]
    ]
    assert sorted(codes) == [0] + [64] * 15
    assert key_of(json.loads((folder.path / BASELINE_FILE).read_bytes())) == keys[codes.index(0)]


@posix
def test_a_baseline_follows_the_umask_and_then_keeps_its_mode(folder):
    def mode(name):
        return stat.S_IMODE((folder.path / name).stat().st_mode)

    umask = os.umask(0o027)
    try:
        promote(folder, OLD)
        later = document(GOOD, created_at="2026-05-01")
        FileResultStore(folder.path).write_run(parsed(later))
    finally:
        os.umask(umask)
    assert (mode(BASELINE_FILE), mode(run_file(later))) == (0o640, 0o600)
    (folder.path / BASELINE_FILE).chmod(0o664)
    promote(folder, later, replacing=key_of(OLD))
    assert mode(BASELINE_FILE) == 0o664


def test_the_git_files_are_never_changed(folder):
    folder.write(".digline/.gitignore", "mine\n")
    promote(folder, document(GOOD))
    assert (folder.path / ".digline/.gitignore").read_text() == "mine\n"


@posix
def test_a_link_out_of_the_store_is_neither_read_nor_written_through(folder):
    store = FileResultStore(folder.path)
    outside = folder.write("elsewhere/support.json", dumps(OLD))
    (folder.path / ".digline/acme").mkdir(parents=True)
    for name in ("baselines", "runs"):
        (folder.path / ".digline/acme" / name).symlink_to(outside.parent)
    with pytest.raises(refusals.PathRefusedError, match="outside the store"):
        store.read_baseline("acme", "support")
    with pytest.raises(refusals.PathRefusedError, match="outside the store"):
        store.write_run(parsed(document(GOOD)))
    assert list(outside.parent.iterdir()) == [outside]


def test_a_run_under_another_name_or_a_bad_name_is_refused(folder):
    store = FileResultStore(folder.path)
    folder.write(".digline/acme/runs/support/copy.json", dumps(OLD))
    with pytest.raises(refusals.MisfiledRunError, match=key_of(OLD)):
        store.read_run(RunRef("acme", "support", "copy"))
    for name in ("support\n", "..", "a/b", ""):
        with pytest.raises(refusals.PathRefusedError):
            store.read_baseline("acme", name)
