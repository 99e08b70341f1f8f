"""A file without ids, through the commands: what is shown of a row, and what is stored."""

import re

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
