"""`digline register`: one whole line more, or the file as it was."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

import digline
from digline.host import open_project, record
from digline.store import RegisterRefusedError
from support.documents import (
    BASELINE_FILE,
    BEFORE,
    HASH,
    NO_RECORD,
    NOW,
    baseline,
    case,
    document,
    key_of,
    lay_out,
    verdict,
)
from support.registers import OUTCOME, REGISTER_FILE, day, entry, lines

RECORD = ("register", "--run", "latest", "--disposition")
WHOLE = lines(entry(day(1)))
REFERENCE = baseline(case("secret-case", 0.9), case("b", 0.9))


@pytest.fixture
def register(folder):
    """The path of the register, in a project whose latest run got worse."""
    lay_out(folder, document(case("secret-case", 0.1), case("b", 0.9)), REFERENCE)
    return folder.path / REGISTER_FILE


def record_in(folder, disposition="unsure"):
    return record(open_project(str(folder.path / "suite.py"), folder.path), "latest", disposition)


def test_it_records_the_gates_verdict_and_promotes_nothing(folder, register):
    promoted, started = (folder.path / BASELINE_FILE).read_bytes(), datetime.now(UTC)
    done = folder.digline(*RECORD, "rejected")
    run, reference = key_of(document()), key_of(REFERENCE)
    assert done.stdout.splitlines() == [
        f"support: recorded rejected for {run} against the reference {reference}",
        f"commit {REGISTER_FILE} — the reason belongs in that commit's message",
    ]
    recorded_at = json.loads(register.read_bytes())["recorded_at"]
    assert started <= datetime.fromisoformat(recorded_at) <= datetime.now(UTC)
    assert register.read_bytes() == lines(
        {
            "baseline": {"config_hash": HASH, "key": reference, "promoted_at": BEFORE},
            "digline_version": digline.__version__,
            "disposition": "rejected",
            "exit_code": 1,
            "outcome": OUTCOME | {"regressed": 1, "unchanged": 1, "worse": True},
            "recorded_at": recorded_at,
            "register_version": 1,
            "run": {
                "config_hash": HASH,
                "created_at": NOW,
                "digline_version": "",
                "environment": "staging",
                "key": run,
                "rejudged": False,
            },
        }
    )
    assert (folder.path / BASELINE_FILE).read_bytes() == promoted


@pytest.mark.parametrize(
    ("run", "held"),
    [
        (document(case("b", None)), {"unjudged": 1, "nothing_judged": True}),
        (document(case("other", 0.9)), {"nothing_compared": True}),
        (document(case("b", verdict(0.9, check_id="0" * 16))), {"unpaired": 1}),
        (document(case("b", 0.9), aggregate=[verdict(None)]), {"aggregate_unjudged": True}),
    ],
)
def test_an_exit_2_is_recorded_with_its_cause(folder, run, held):
    lay_out(folder, run, REFERENCE)
    record_in(folder)
    stored = json.loads((folder.path / REGISTER_FILE).read_bytes())
    assert stored["exit_code"] == 2
    assert held.items() <= stored["outcome"].items()


def test_a_stale_run_is_only_a_note(folder):
    lay_out(folder, document(*REFERENCE["results"]), REFERENCE)
    folder.edit("suite.py", 'Contains("x")', 'Contains("y")')
    assert folder.digline(*RECORD, "accepted").stderr.startswith("note: ")
    assert json.loads((folder.path / REGISTER_FILE).read_bytes())["exit_code"] == 0


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--run", "latest"), "--disposition"),
        (("--disposition", "unsure"), "--run"),
        (("--run", "latest", "--disposition", "fine"), "fine"),
        (("--run", "absent", "--disposition", "unsure"), "absent"),
    ],
)
def test_nothing_is_recorded_by_default(folder, register, flags, named):
    assert named in folder.refused("register", *flags)
    assert not register.parent.exists()


def test_it_needs_a_baseline(folder):
    lay_out(folder, document(case("a", 0.9)))
    assert "digline promote" in folder.refused(*RECORD, "unsure")


def test_the_git_files_are_made_only_when_absent(folder, register):
    ours = folder.write(".digline/.gitignore", "ours\n")
    record_in(folder)
    assert ours.read_text("utf-8") == "ours\n"
    rules = (folder.path / ".digline/.gitattributes").read_text("utf-8").splitlines()
    assert "*/register/*.jsonl merge=union" in rules


@pytest.mark.parametrize(
    ("before", "joint"),
    [(WHOLE, b""), (WHOLE[:-1], b"\n"), (b"\xef\xbb\xbf" + WHOLE[:-1] + b"\r\n", b"")],
)
def test_every_byte_already_there_is_kept(folder, register, before, joint):
    folder.write(REGISTER_FILE, before)
    record_in(folder, "accepted")
    *kept, added = register.read_bytes().splitlines(keepends=True)
    assert kept == [before + joint]
    assert json.loads(added)["disposition"] == "accepted"


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (WHOLE + WHOLE[:90] + b"\n" + WHOLE, "line 2 .* from git, in a commit of its own"),
        (WHOLE + WHOLE[:90], "line 2 is the last line .* delete it"),
        (WHOLE + WHOLE[:-1] + WHOLE, "line 2 holds complete entries"),
        (b"<<<<<<< HEAD\n" + WHOLE, "line 1 is a git conflict marker.*merge=union"),
        (lines(entry(day(1)) | {"register_version": 2}), "line 1 has register_version 2.*Upgrade"),
        (WHOLE.decode().encode("utf-16"), "line 1 is not UTF-8"),
        (WHOLE + b"x" * (2 << 20), "line 2 is over the limit of 1 MiB"),
    ],
    ids=["hole", "torn", "glued", "conflict", "version", "utf-16", "long"],
)
def test_a_damaged_register_is_refused_and_left_alone(folder, register, before, message):
    folder.write(REGISTER_FILE, before)
    with pytest.raises(RegisterRefusedError, match=rf"support\.jsonl: {message}"):
        record_in(folder)
    assert register.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
def test_no_line_takes_a_register_past_the_size_that_can_be_read(folder, register):
    os.truncate(folder.write(REGISTER_FILE, WHOLE), (4 << 30) - 100)
    with pytest.raises(RegisterRefusedError, match=r"limit of 4 GiB\. Move its older lines"):
        record_in(folder)


def test_the_gate_never_reads_the_register(folder, register):
    folder.write(REGISTER_FILE, b"hole\nhole\n")
    assert folder.digline("compare", exits=1).stderr == NO_RECORD


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_out_of_the_store_is_not_followed(folder, register):
    outside = folder.write("outside.jsonl", b"")
    register.parent.mkdir()
    register.symlink_to(outside)
    assert "outside the store" in folder.refused(*RECORD, "unsure")
    assert outside.read_bytes() == b""


@pytest.mark.parametrize("before", [WHOLE, WHOLE[:-1], None])
def test_a_disk_that_fills_in_mid_line_leaves_the_file_as_it_was(folder, register, before):
    resource = pytest.importorskip("resource")
    if before:
        folder.write(REGISTER_FILE, before)
    room = len(before or b"") + 400
    message = folder.refused(
        *RECORD,
        "unsure",
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert "nothing was recorded" in message and "support.jsonl" in message
    assert (register.read_bytes() if register.exists() else None) == before


def test_a_killed_writer_leaves_whole_lines_and_no_lock(folder, register):
    folder.write(REGISTER_FILE, WHOLE)
    script = "import os, digline.cli; os.fsync = lambda _: os._exit(9); digline.cli.main()"
    record_in(folder)
    folder.call("python", "-c", script, *RECORD, "rejected", "--suite", "suite.py", exits=9)
    record_in(folder, "accepted")
    recorded = [json.loads(line)["disposition"] for line in register.read_bytes().splitlines()]
    assert recorded == ["unsure", "unsure", "rejected", "accepted"]


def test_sixteen_simultaneous_appends_give_sixteen_whole_lines(folder, register):
    folder.write(REGISTER_FILE, WHOLE[:-1])
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda _: folder.digline(*RECORD, "unsure"), range(16)))
    times = [json.loads(line)["recorded_at"] for line in register.read_bytes().splitlines()]
    assert times[0] == day(1)
    assert len(times) == 17 and times[1:] == sorted(set(times[1:]))


def test_a_merge_keeps_what_each_branch_recorded(folder, register):
    def git(*words):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *who, *words], cwd=folder.path, env=os.environ | alone, check=True)

    def decide(disposition):
        record_in(folder, disposition)
        git("add", ".")
        git("commit", "-m", disposition)

    git("init", "-b", "main")
    decide("unsure")
    git("switch", "-c", "other")
    decide("rejected")
    git("switch", "main")
    decide("accepted")
    git("merge", "other", "-m", "merge")

    in_the_file = [json.loads(line)["disposition"] for line in register.read_bytes().splitlines()]
    assert in_the_file == ["unsure", "accepted", "rejected"]
    shown = [one["disposition"] for one in folder.json("log", "--json")["register"]]
    assert shown == ["unsure", "rejected", "accepted"]
