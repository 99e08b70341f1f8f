"""Input at a limit works. Past it, or with no end, it is refused by name and never read."""

import json
import os
import sys

import pytest

from digline.cli import main
from support.documents import BASELINE_FILE, baseline, case, document, dumps, lay_out, run_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs pipes and sparse files")

RUN = document(case("a", 0.1))
KEY = "2025-03-09T11-20-31-250000-00-00-7de78bcc423874e1"
SEGMENT = f".digline/acme/runs/support/.pending/{KEY}.1.jsonl"
SUITE = """
    from digline.core import Contains
    from digline.run import Case, Response, Suite, read_cases

    suite = Suite("acme", "staging", "support", [Contains("x")], {})
    target = lambda case: Response("x")
"""


@pytest.fixture
def digline(folder, monkeypatch, capfd):
    """Runs a command on a red project, asserts its exit code and gives its stderr."""
    lay_out(folder, RUN, baseline(case("a", 0.9)))
    folder.write("suite.py", SUITE.format("[Case('a')]"))
    monkeypatch.chdir(folder.path)

    def call(*words, exits):
        code, message = main([*words, "--suite", "suite.py"]), capfd.readouterr().err
        assert code == exits, message
        return message

    return call


def sparse(size):
    return lambda path: os.truncate(path, size)


def pipe(path):
    path.unlink()
    os.mkfifo(path)


def with_metadata(value):
    return dumps(RUN).replace('"metadata": {}', f'"metadata": {{"k": {value}}}').encode()


@pytest.mark.parametrize(
    ("at", "past", "limit"),
    [
        ("[" * 127 + "]" * 127, "[" * 128 + "]" * 128, "128 levels"),
        ("7" * 4300, "7" * 4301, "4,300 digits"),
    ],
    ids=["nesting", "digits"],
)
def test_a_value_in_a_document(folder, digline, at, past, limit):
    folder.write(run_file(RUN), with_metadata(past))
    assert f"the limit of {limit} at line" in digline("compare", exits=64)
    folder.write(run_file(RUN), with_metadata(at))
    digline("compare", exits=1)
    (folder.path / BASELINE_FILE).unlink()
    digline("explain", exits=0)
    digline("report", exits=0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(sparse((4 << 30) + 1), "limit of 4 GiB"), (pipe, "not a regular"), (sparse(0), "cut short")],
)
def test_a_baseline(folder, digline, spoil, message):
    spoil(folder.path / BASELINE_FILE)
    for command in ("compare", "log", "migrate", "run"):
        assert message in digline(command, exits=64)


def test_a_document_too_large_for_the_memory_is_not_called_damaged(folder, digline):
    import resource

    os.truncate(folder.path / run_file(RUN), 3 << 30)
    message = folder.digline(
        "migrate",
        exits=64,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, [2 << 30] * 2),
    ).stderr
    assert f"cannot read {run_file(RUN)}: " in message and "Remove" not in message


@pytest.mark.parametrize(
    ("name", "arguments", "mib"),
    [
        ("suite.py", "[]", 1024),
        ("cases.csv", "read_cases('cases.csv')", 1024),
        ("prompt.txt", "[Case('a')], artifacts=['prompt.txt']", 64),
    ],
)
def test_a_file_that_a_person_wrote(folder, digline, name, arguments, mib):
    folder.write("suite.py", SUITE.format(arguments))
    path = folder.write(name, b"")
    os.truncate(path, (mib << 20) + 1)
    assert f"{name} is over the limit of {mib:,} MiB" in digline("run", exits=64)
    pipe(path)
    assert f"{name}: it is not a regular file" in digline("run", exits=64)


def test_an_artifact_that_grew_past_the_limit_makes_the_run_stale(folder, digline):
    folder.write("suite.py", SUITE.format("[Case('a')], artifacts=['prompt.txt']"))
    path = folder.write("prompt.txt", "Be kind.")
    (folder.path / BASELINE_FILE).unlink()
    digline("run", exits=0)
    os.truncate(path, 1 << 36)
    digline("explain", exits=2)


def deep_header(path):
    header = {"kind": "header", "journal_version": 3, "digline_version": "1", "metadata": {"k": 0}}
    text = json.dumps(header | {"created_at": "t", "started_at": "t"})
    path.write_text(text.replace("0", "[" * 200 + "]" * 200))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (pipe, " is not a regular file"),
        (sparse(1 << 36), ", line 1: over the limit of 256 MiB"),
        (deep_header, ", line 1: a value is nested more than 120 levels"),
        (lambda path: path.write_text("[" * 100_000 + "\n{}\n"), ", line 1: it is not JSON"),
    ],
)
def test_a_journal(folder, digline, spoil, message):
    spoil(folder.write(SEGMENT, b""))
    assert f"{KEY}.1.jsonl{message}" in digline("run", "--resume", exits=64)
    digline("delete", "--run", KEY, exits=0)
    assert not os.path.lexists(SEGMENT)


def test_a_value_too_deep_in_a_suite_is_refused_by_its_place(folder, digline):
    deep = "[" * 500_000 + "]" * 500_000  # more than any Python's parser takes
    folder.write("cases.jsonl", f'{{"id": "a"}}\n{{"id": "b", "vars": {{"x": {deep}}}}}')
    folder.write("suite.py", SUITE.format("read_cases('cases.jsonl')"))
    assert "cases.jsonl, line 2: a value is nested too deeply" in digline("run", exits=64)
    folder.write("suite.toml", f"x = {deep}")
    assert "nested too deeply" in folder.refused("run", suite="suite.toml")
    folder.write(
        "suite.py", SUITE.format("[Case('a'), Case('b', {'x': (x := []).append(x) or x})]")
    )
    assert "in case 'b', a value is nested" in digline("run", exits=64)
