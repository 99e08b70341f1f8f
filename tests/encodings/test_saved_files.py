"""Each file of a project, saved again by another editor: the clean answer, or the cause."""

import json
import os
import shutil
import sys
from pathlib import Path
from unicodedata import normalize

import pytest

from digline.cli import main

SUITE, SIBLING, PROMPT, CASES = (
    Path("prove è", name) for name in ("suite.py", "menu.py", "però.txt", "città.csv")
)
BASELINE = Path(".digline/acme/baselines/bar.json")
REGISTER = Path(".digline/acme/register/bar.jsonl")
REJECT = "register", "--run", "latest", "--disposition", "rejected"


@pytest.fixture
def digline(project, capfd):
    """A command in this process: its exit code, stdout and stderr."""
    return lambda *words: (main(words), *capfd.readouterr())


def save(path, edit=str, encoding="utf-8"):
    path.write_bytes(edit(path.read_text("utf-8")).encode(encoding, "replace"))


def crlf(text):
    return text.replace("\n", "\r\n")


def reindented(text):
    data = json.loads(text, parse_float=lambda n: int(float(n)) if n.endswith(".0") else float(n))
    return json.dumps(dict(reversed(data.items())), indent="\t")


@pytest.mark.parametrize(
    ("edit", "encoding", "paths"),
    [
        (crlf, "utf-8", [SUITE, SIBLING, PROMPT, CASES, BASELINE, REGISTER]),
        (crlf, "utf-8-sig", [SUITE, SIBLING, CASES, BASELINE, REGISTER]),
        (str.rstrip, "utf-8", [SUITE, SIBLING, CASES, BASELINE, REGISTER]),
        (reindented, "utf-8", [BASELINE]),
    ],
    ids=["crlf", "bom", "no final newline", "reindented"],
)
def test_every_command_gives_the_clean_answer(digline, clean, edit, encoding, paths):
    readings = [
        ("compare", "--json", "full"),
        ("explain",),
        ("report",),
        ("diff", clean.approved, "latest"),
        ("list",),
        ("log",),
        ("migrate",),
    ]
    before = [digline(*words) for words in readings]
    assert [code for code, *_ in before] == [1, 1, 1, 0, 0, 0, 0]
    for path in paths:
        save(path, edit, encoding)
    assert [digline(*words) for words in readings] == before

    assert [digline(command)[0] for command in ("run", "compare")] == [0, 0]
    assert digline(*REJECT)[0] == 0
    assert len(json.loads(digline("log", "--json")[1])["register"]) == 2
    assert digline("promote", "--run", "latest", "--replacing", clean.approved)[0] == 0
    assert digline("rejudge", "--run", clean.worse)[0] == 0
    assert digline("delete", "--run", clean.worse)[0] == 0


def test_a_mark_added_to_a_pinned_file_is_a_change(digline):
    save(PROMPT, encoding="utf-8-sig")
    digline("run")
    code, out, _ = digline("compare")
    assert (code, "prove è/però.txt · changed (pinned)" in out) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("path", [SUITE, SIBLING, PROMPT, CASES, BASELINE], ids=lambda p: p.name)
def test_another_encoding_is_refused_by_the_files_name(digline, path, encoding):
    save(path, crlf, encoding)
    stored = sorted(Path(".digline").rglob("*.json"))
    for words in [("run",), ("compare", "--json"), ("explain",), ("report",), REJECT]:
        code, out, err = digline(*words)
        assert (code, out) == (64, "")
        assert path.name in err and "UTF-8" in err.upper()
    assert sorted(Path(".digline").rglob("*.json")) == stored


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_register_in_another_encoding_is_named_and_left_alone(digline, encoding):
    save(REGISTER, crlf, encoding)
    saved = REGISTER.read_bytes()
    for words, code in [(REJECT, 64), (("log",), 0)]:
        ended, _, err = digline(*words)
        assert (ended, "bar.jsonl: line 1 is not UTF-8" in err) == (code, True)
    assert (digline("compare")[0], REGISTER.read_bytes()) == (1, saved)


@pytest.mark.skipif(sys.platform != "linux", reason="others hold such names equal, or refuse them")
class TestNames:
    @pytest.mark.parametrize("path", [CASES, PROMPT, SUITE.parent], ids=lambda p: p.name)
    def test_accents_that_a_mac_decomposed_are_the_cause(self, digline, path):
        path.rename(path.with_name(normalize("NFD", path.name)))
        code, _, err = digline("run")
        assert (code, f"the accents of {path.name} are in Unicode NFD" in err) == (64, True)

    def test_a_decomposed_folder_works_under_its_own_name(self, digline):
        suite = str(SUITE.parent.rename(normalize("NFD", "prove è")) / "suite.py")
        shutil.rmtree(".digline")
        for words in [("run",), ("promote", "--run", "latest"), ("run",), ("compare",)]:
            assert digline(*words, "--suite", suite)[0] == 0

    def test_a_pin_holds_where_both_spellings_open_the_folder_as_on_a_mac(self, digline):
        SUITE.parent.symlink_to(SUITE.parent.rename(normalize("NFD", "prove è")))
        assert [digline(command)[0] for command in ("run", "compare")] == [0, 0]

    def test_an_artifact_whose_name_no_run_could_hold_is_refused(self, digline):
        folder = SUITE.parent.rename(os.fsdecode("prove è".encode("cp1252")))
        code, _, err = digline("run", "--suite", str(folder / "suite.py"))
        assert (code, "is not UTF-8: rename it" in err) == (64, True)
