"""What holds for every command: flags, streams and exit codes."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from digline import __version__
from digline.cli.group import digline
from support.documents import (
    BASELINE_FILE,
    NO_RECORD,
    baseline,
    case,
    document,
    dumps,
    lay_out,
    run_file,
    suspended,
)


@pytest.fixture
def red(folder):
    lay_out(folder, document(case("a", 0.1)), baseline(case("a", 0.9)))
    return folder


def append(folder, code):
    folder.write("suite.py", (folder.path / "suite.py").read_bytes() + code.encode())


@pytest.mark.parametrize(
    "start", [["digline"], ["python", "-m", "digline"], ["python", "-m", "digline.cli"]]
)
def test_version(folder, start):
    assert folder.call(*start, "--version").stdout == f"digline {__version__}\n"


def test_every_command_has_an_example_in_its_help(capfd):
    from digline.cli import main

    for name in digline.list_commands(None):
        assert main([name, "-h"]) == 0
        assert f"digline {name}" in capfd.readouterr().out.partition("Example")[2]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ([], "Missing command"),
        (["frobnicate"], "No such command"),
        (["compare"], "--suite"),
        (["compare", "--suite", "a.py", "--suite=b.py"], "given as a.py and as b.py"),
        (["compare", "--suite", "suite.py", "--json", "all"], "'all'"),
        (["promote", "--suite", "suite.py"], "--run"),
        (["diff", "--suite", "suite.py", "one"], "digline diff: error: "),
    ],
)
def test_a_usage_error_is_64(folder, words, told):
    done = folder.call("digline", *words, exits=64)
    assert done.stdout == "" and "Usage: digline" in done.stderr and ": error: " in done.stderr
    assert told in done.stderr


def test_the_same_value_twice_is_fine_and_the_suite_may_come_from_the_environment(red):
    red.digline("compare", "--run=latest", "--run", "latest", "--tenant", "acme", exits=1)
    (red.path / "suite.py").rename(red.path / "my suite.py")
    red.call("digline", "compare", env={"DIGLINE_SUITE": "my suite.py"}, exits=1)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--tenant", "other"], "--tenant is 'other', but suite.py declares 'acme'"),
        (["--env", "production"], "'staging'"),
        (["--root", "nowhere"], "--root nowhere does not exist"),
        (["--run", "../x"], "PathRefusedError"),
        (["--run", "2020"], "RunNotFoundError"),
    ],
)
def test_a_refusal_is_one_line(red, flags, told):
    message = red.refused("compare", "--json", *flags)
    assert message.startswith("digline: ") and message.count("\n") == 1 and told in message


def test_no_baseline_names_the_command_that_makes_one(folder):
    key = lay_out(folder, document(case("a", 0.9)))
    assert f"digline promote --suite suite.py --run {key} --replacing none" in folder.refused(
        "compare"
    )


def test_a_refusal_ends_with_a_command_that_runs_as_it_stands(folder, monkeypatch, capfd):
    from digline.cli import main

    monkeypatch.chdir(folder.path)
    lay_out(folder, document(case("a", 0.9)))
    (folder.path / "my store").mkdir()
    assert main(["promote", "--suite", "suite.py", "--root", "my store", "--run", "x"]) == 64
    command = capfd.readouterr().err.removesuffix("`\n").rpartition("`")[2]
    assert command == "digline list --suite suite.py --root 'my store'"
    assert main(shlex.split(command)[1:]) == 0

    assert main(["rejudge", "--suite=suite.py", "--root=my store", "--run=latest", "--target=t.py"])
    assert capfd.readouterr().err.endswith(
        "run --suite suite.py --root 'my store' --target t.py`\n"
    )


def test_a_file_where_the_store_needs_a_folder_is_named(folder):
    lay_out(folder, document(case("a", 0.9)))
    append(folder, "target = print\n")
    folder.write("other/.digline", "")
    assert ".digline is not a folder" in folder.refused("run", "--root", "other")


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda text: text[:300], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"score"', '<<<<<<< HEAD\n"score"'), "at line 2"),
        (lambda text: text.replace("{}", "[" * 999 + "]" * 999, 2), "artifacts"),
        (
            lambda text: text.replace('"metadata": {}', '"x": ' + "[" * 999 + "]" * 999),
            "128 levels",
        ),
        (lambda text: text.replace(": 21", ": 25"), "is 25"),
        (lambda text: text.replace("acme", "other"), "TenantMismatchError"),
        (lambda text: text.replace('"support"', '"sales"'), "SuiteMismatchError"),
    ],
)
def test_a_bad_baseline_is_refused_by_file_and_place(red, damage, told):
    red.write(BASELINE_FILE, damage(dumps(baseline(case("a", 0.9)))).encode())
    message = red.refused("compare")
    assert "support.json" in message and told in message


def test_a_baseline_with_a_bom_and_crlf_gives_the_clean_answer(red):
    clean = red.digline("compare", "--json", "full", exits=1).stdout
    text = dumps(baseline(case("a", 0.9)))
    red.write(BASELINE_FILE, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert red.digline("compare", "--json", "full", exits=1).stdout == clean


def test_what_the_suite_prints_goes_to_stderr(red):
    append(
        red,
        "import atexit, os, subprocess, sys\nprint('one')\nos.write(1, b'two')\n"
        "subprocess.run([sys.executable, '-c', 'print(3)'])\natexit.register(print, 'four')\n",
    )
    done = red.digline("compare", "--json", exits=1)
    assert json.loads(done.stdout)["worse"]
    assert all(word in done.stderr for word in ("one", "two", "3", "four"))


def test_an_exit_in_the_suite_is_not_a_verdict(red):
    append(red, "raise SystemExit(0)\n")
    assert "sys.exit() was called at" in red.refused("compare")


def test_a_failure_of_our_own_is_70(red):
    append(red, "type(suite).declared = None\n")
    told = red.digline("compare", exits=70).stderr
    assert "Traceback" in told and "not a verdict" in told


def test_a_closed_pipe_keeps_the_verdict(red):
    reader, writer = os.pipe()
    os.close(reader)
    done = red.digline(
        "compare", exits=1, capture_output=False, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert done.stderr == NO_RECORD


@pytest.mark.parametrize(("key", "exits"), [("latest", 0), ("absent", 64)])
def test_a_closed_pipe_on_stderr_too_keeps_the_exit_code(folder, key, exits):
    lay_out(folder, document(case("a", 0.9)), baseline(case("a", 0.9)))
    folder.write(".digline/acme/runs/support/earns-a-note.json", "")
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"capture_output": False, "stdout": writer, "stderr": writer}
    folder.call("digline", "compare", "--suite", "suite.py", "--run", key, exits=exits, **streams)
    os.close(writer)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a process without a stderr")
def test_without_a_stderr_stdout_still_holds_the_key_alone(red):
    append(red, "from digline.run import Response\ntarget = lambda case: Response('x')\nprint(1)\n")
    key = red.run(preexec_fn=lambda: os.close(2))
    assert (red.path / f".digline/acme/runs/support/{key}.json").is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_on_stdout_is_no_verdict(red):
    with open("/dev/full", "w") as full:
        red.digline("compare", exits=64, capture_output=False, stdout=full, stderr=subprocess.PIPE)


def test_case_ids_cannot_drive_the_terminal_or_break_the_json(folder):
    name = "図\x1b[2J\n\u202e\u2066\x7f\U000e0041"
    lay_out(folder, document(case(name, 0.1)), baseline(case(name, 0.9)))
    text = folder.digline("compare", exits=1).stdout
    assert r"図\x1b[2J\x0a\u202e\u2066\x7f\U000e0041" in text.splitlines()
    narrow = {"env": {"PYTHONIOENCODING": "cp1252"}, "exits": 1}
    assert r"\u56f3" in folder.digline("compare", encoding="cp1252", **narrow).stdout
    (row,) = folder.json("compare", "--json", "full", **narrow)["deltas"]
    assert row["case_id"] == "図\x1b[2J\n\\u202e\u2066\\u007f\\U000e0041"


def test_json_has_sorted_keys_and_an_indent_of_two_at_any_length(folder):
    ids = [f"é{n}" for n in range(9000)]
    lay_out(
        folder, document(*(case(i, 0.00001) for i in ids)), baseline(*(case(i, 0.9) for i in ids))
    )
    text = folder.digline("compare", "--json", "full", exits=1).stdout
    assert text == dumps(json.loads(text))
    assert len(json.loads(text)["deltas"]) == 9000
    lines = folder.digline("compare", exits=1).stdout.splitlines()
    assert (len(lines), lines[6]) == (30, "The worst 20 of 9000 cases")


def test_latest_reads_one_file_and_notes_the_strays(red):
    older = document(created_at="2026-03-05T00:00:00+00:00")
    red.write(run_file(older), "not even JSON")
    red.write(".digline/acme/runs/support/zzz.json", "{}")
    red.write(".digline/acme/runs/support/.tmp-1.json", "")
    red.write(".digline/acme/register/support.jsonl", "a hole\n{}\n")
    done = red.digline("compare", "--json", exits=1)
    assert done.stderr == "note: not named like a run, so left out: zzz.json\n" + NO_RECORD
    assert json.loads(done.stdout)["note"] in done.stderr


def test_latest_notes_a_newer_baseline_and_the_baselines_own_run(folder):
    run = document(case("a", 0.9))
    lay_out(folder, run, baseline(case("a", 0.9), created_at="2026-04-01T00:00:00+00:00"))
    assert "is newer than the latest run" in folder.digline("compare").stderr
    lay_out(folder, run, run)
    assert folder.json("compare", "--json")["run_is_baseline"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals(red, env, coloured):
    screen, terminal = os.openpty()
    red.digline("compare", exits=1, env=env, capture_output=False, stdout=terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert shown.startswith(b"\x1b[31m") == coloured


def test_shell_completion(folder):
    env = {"_DIGLINE_COMPLETE": "bash_complete", "COMP_WORDS": "digline comp", "COMP_CWORD": "1"}
    assert folder.call("digline", env=env).stdout == "plain,compare\n"


@pytest.mark.parametrize(
    "command", ["compare", "compare --markdown", "compare --json full", "explain", "report"]
)
def test_a_case_id_cannot_command_a_ci_runner(folder, command):
    ids = ["::error::a", " \u00a0::add-mask::b", "c ##[error]d", "###vso[task.complete]e"]
    run = document(*(case(name, 0.1) for name in ids), suspended("::warning::f"))
    lay_out(folder, run, baseline(*(case(name, 0.9) for name in ids)))
    output = folder.digline(*command.split(), exits=1).stdout
    assert not re.search(r"^\s*::|##(vso)?\[", output, re.MULTILINE)
    assert "error]d" in output
    if "--json" in command:
        assert sorted(row["case_id"] for row in json.loads(output)["deltas"]) == sorted(ids)
