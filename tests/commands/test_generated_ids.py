"""A file without ids, through the commands: what is shown of a row, and what is stored."""

import re
import subprocess

import openpyxl
import pytest

pytestmark = pytest.mark.slow

SUITE = """
import os
from digline.core import Contains, FromCase
from digline.run import Response, Suite, read_cases

cases = read_cases("{name}")
suite = Suite("acme", "dev", "shop", [Contains(FromCase("assert_contains"))], cases)

def target(case):
    if os.environ.get("ANSWER") == "raise":
        raise OSError("down")
    return Response(os.environ.get("ANSWER", "soon"))
"""
ROWS = [["question", "__expected1", "__expected2"], ["Is Kim's parcel late?", "contains:soon", ""]]


def save(folder, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder.path / "cases.xlsx")


def test_people_see_the_row_s_text_and_nothing_stores_it(folder):
    folder.write("suite.py", SUITE.format(name="cases.xlsx"))
    save(folder, ROWS)
    folder.run_and_promote()
    shown = r"""row-[0-9a-f]{16}'? "Is Kim's parcel late\?\""""
    assert re.search(shown, folder.digline("run", env={"ANSWER": "raise"}, exits=2).stderr)
    never = {"ANSWER": "never"}
    assert re.search(shown, folder.digline("try", "--case", "row-*", env=never, exits=1).stdout)
    folder.run(env=never)
    assert re.search(shown, folder.digline("explain", exits=1).stdout)
    assert "Kim" not in folder.digline("explain", "--json", exits=1).stdout
    failure = folder.call("pytest", "--digline-suite", "suite.py", exits=1).stdout
    assert "case: Is Kim's parcel late?" in failure
    stored = [*(folder.path / ".digline").rglob("*.json")]
    assert stored and not any(b"Kim" in path.read_bytes() for path in stored)


def test_a_workbook_is_stale_by_its_cases_and_unread_assertions_are_named(folder):
    folder.write("suite.py", SUITE.format(name="cases.xlsx"))
    save(folder, ROWS)
    folder.run_and_promote()
    save(folder, [["Questions"], [], *ROWS])
    folder.digline("compare")
    save(folder, [ROWS[0], ["Why?", "contains:so", "is-json"], ROWS[1]])
    assert "stale" in folder.digline("compare", exits=2).stdout
    plan = folder.digline("run", "--changed").stderr
    assert "1 case carried over" in plan and "no check reads `assert_is_json`." in plan


CSV = "question,assert_contains\nIs Kim's parcel late?,soon\n"


def test_the_gate_s_sentences_show_the_text_and_say_how_to_keep_an_id(folder):
    folder.write("suite.py", SUITE.format(name="cases.csv"))
    folder.write("cases.csv", CSV)
    folder.run_and_promote()
    folder.write("cases.csv", CSV.replace("soon", "so"))
    shown = r"""did not run row-[0-9a-f]{16} "Is Kim's parcel late\?"; the suite no longer"""
    assert re.search(shown, folder.digline("compare", exits=2).stdout)
    assert re.search(shown, folder.call("pytest", "--digline-suite", "suite.py", exits=1).stdout)
    assert "Kim" not in folder.digline("compare", "--json", exits=2).stdout
    folder.run()
    said = folder.digline("compare", exits=2).stdout
    assert "name the input's columns in `id_from`" in said
    assert re.search(r"""cases added: row-[0-9a-f]{16} "Is Kim's""", said)


def test_a_pull_request_is_shown_only_text_that_git_has(folder):
    def comment():
        return folder.digline("compare", "--markdown", exits=1).stdout

    folder.write("suite.py", SUITE.format(name="cases.csv"))
    folder.write("cases.csv", CSV)
    folder.run_and_promote()
    folder.run(env={"ANSWER": "never"})
    assert "`row-" in comment() and "Kim" not in comment()
    subprocess.run(["git", "init", "-q"], cwd=folder.path, check=True)
    assert "Kim" not in comment()
    for tracked, is_shown in [("question\nA sample\n", False), (CSV, True)]:
        folder.write("cases.csv", tracked)
        subprocess.run(["git", "add", "cases.csv"], cwd=folder.path, check=True)
        folder.write("cases.csv", CSV)
        assert ("Kim" in comment()) is is_shown
    row = r"^\| `row-[0-9a-f]{16}` `Is Kim's parcel late\?` \| `contains` \|"
    assert re.search(row, comment(), re.MULTILINE)
