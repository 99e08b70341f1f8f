"""A spreadsheet of expectations, through the commands: no edit to a cell is ever green."""

import json

import pytest

SUITE = """
    from pathlib import Path

    from digline.core import Contains, FromCase, Length, Regex
    from digline.run import Response, Suite, read_cases

    HERE = Path(__file__).parent


    def target(case):
        with open(HERE / "calls.log", "a", encoding="utf-8") as log:
            log.write(case.id + " ")
        return Response(case.vars["question"].replace("?", ": Lisbon."))


    checks = [
        Contains(FromCase("Keyword")),
        Length(FromCase("shortest"), FromCase("longest")),
        Regex(FromCase("expected")),
    ]
    cases = read_cases(HERE / "cases.csv")
    suite = Suite("acme", "test", "support", checks, cases, record_responses=True)
"""
CASES = """\
id,question,Keyword,shortest,longest,expected,note
a,Capital of Portugal?,Lisbon,5,80,,x
b,Capital of Spain?,Madrid,,,,
c,Largest city?,,,70,Lis.on,
"""
DOCUMENT = ".digline/acme/baselines/support.json"


def calls(folder):
    log = folder.path / "calls.log"
    made = log.read_text("utf-8").split() if log.exists() else []
    log.unlink(missing_ok=True)
    return made


@pytest.fixture
def sheet(folder):
    folder.write("suite.py", SUITE)
    folder.write("cases.csv", CASES)
    return folder


@pytest.fixture
def approved(sheet):
    sheet.key = sheet.run_and_promote()
    calls(sheet)
    return sheet


@pytest.mark.parametrize(
    ("old", "new", "case"),
    [
        ("Madrid", "Capital", "b"),
        ("?,Lisbon,", "?,,", "a"),
        (",5,80", ",5,", "a"),
        ("city?,,", "city?,city,", "c"),
    ],
)
def test_an_edited_cell_is_not_compared_until_it_is_promoted(approved, old, new, case):
    approved.edit("cases.csv", old, new)
    assert approved.json("compare", "--json", exits=2)["stale"]

    # The target may have read the cell, so its recorded answer is out of date too.
    approved.digline("rejudge", "--run", "latest")
    assert {"stale", "unpaired"} <= {
        *approved.json("compare", "--json", exits=2)["unjudged_causes"]
    }
    promote = "promote", "--case", case, "--replacing", approved.key
    approved.refused(*promote)

    approved.run("--changed")
    assert calls(approved) == [case]
    result = approved.json("compare", "--json", exits=2)
    assert "unpaired" in result["unjudged_causes"] and not result["stale"]
    approved.digline(*promote)
    approved.digline("compare")


def test_an_edited_expected_is_judged_again_without_a_call(approved):
    approved.edit("cases.csv", "Lis.on", "L.*n")
    approved.digline("rejudge", "--run", "latest")
    assert approved.json("compare", "--json", exits=2)["unjudged_causes"] == ["unpaired"]
    assert calls(approved) == []


def test_a_new_check_with_its_column_leaves_the_others_compared(approved):
    approved.edit("suite.py", "checks = [", 'checks = [Contains(FromCase("note"), name="noted"),')
    approved.edit("cases.csv", ",x\n", ",Capital\n")
    approved.run()
    approved.digline("compare")
    approved.edit("suite.py", ": Lisbon.", ": Lisson.")
    approved.run()
    assert approved.json("compare", "--json", exits=1)["counts"]["regressed"] == 1


def test_a_redacted_baseline_holds_no_cell_and_no_digest_of_one(sheet):
    sheet.run_and_promote("--redacted")
    text = (sheet.path / DOCUMENT).read_text("utf-8")
    assert "Madrid" not in text and "variable_digests" not in text
    sheet.edit("cases.csv", "?,Lisbon,", "?,,")
    sheet.run()
    sheet.digline("compare", exits=2)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (",,70", ",,seventy", "cases.csv, line 4, column `longest`: `maximum` of the check"),
        ("Lis.on", "Lis(on", "cases.csv, line 4, column `expected`: Regex 'regex': 'Lis(on' is no"),
        ("Madrid", "", "cases.csv, line 3: no check applies to this case"),
        ("Keyword", "Keywords", "cases.csv has. Did you mean `keywords`?"),
    ],
)
def test_a_refusal_names_the_cell_before_any_call(sheet, old, new, says):
    sheet.edit("cases.csv", old, new)
    assert says in sheet.refused("run")
    assert calls(sheet) == []


def test_a_trial_and_pytest_have_the_rows_of_the_checks_that_apply(approved):
    assert "contains" in approved.digline("try", "--case", "b").stdout
    rows = {"a::contains", "a::length", "b::contains", "c::length", "c::regex"}
    for flags in ([], ["--digline-try"]):
        words = ["--digline-suite", "suite.py", "-p", "no:cacheprovider", "-v", *flags]
        lines = approved.call("pytest", *words).stdout.splitlines()
        found = [line.split()[0].split("::") for line in lines if " PASSED" in line]
        assert {"::".join(parts[-2:]) for parts in found} == rows


def test_pytest_says_why_an_emptied_cell_has_no_verdict(approved):
    approved.edit("cases.csv", "?,Lisbon,", "?,,")
    done = approved.call("pytest", "--digline-suite", "suite.py", "--digline-run", "-rs", exits=1)
    assert "the check no longer applies to this case" in done.stdout


def test_an_adaptive_gate_confirms_a_case_on_a_check_that_few_cases_have(sheet):
    sheet.run("--for-baseline")
    sheet.digline("promote", "--run", "latest")
    sheet.run()
    sheet.digline("compare")
    sheet.edit("suite.py", '.replace("?"', '.replace("city?", "").replace("?"')
    sheet.run()
    deltas = sheet.json("compare", "--json", "full", exits=1)["deltas"]
    assert ("c", "regex") in [
        (d["case_id"], d["assertion"]) for d in deltas if d["outcome"] == "regressed"
    ]


def test_a_path_in_a_variable_moves_with_the_checkout(folder, tmp_path_factory):
    folder.write("suite.py", SUITE)
    folder.edit("suite.py", 'read_cases(HERE / "cases.csv")', '[Case("a", VARIABLES, "Lisbon")]')
    variables = '{"question": f"{HERE}?", "Keyword": str(HERE), "shortest": 1, "longest": 999}'
    folder.edit("suite.py", "checks =", f"VARIABLES = {variables}\nchecks =")
    folder.edit("suite.py", "import Response", "import Case, Response")
    folder.run_and_promote()
    assert (
        "Keyword"
        in json.loads((folder.path / DOCUMENT).read_bytes())["results"][0]["variable_digests"]
    )
    folder.path = folder.path.rename(tmp_path_factory.mktemp("other") / "clone")
    folder.run()
    folder.digline("compare")


def test_the_plan_says_how_many_cases_each_check_reaches(sheet):
    said = sheet.digline("run").stderr
    assert "of 3 cases: contains checks 2, length checks 2, regex checks 1" in said


def test_removing_a_column_that_a_check_found_by_going_through_them_is_an_edit(folder):
    folder.write(
        "suite.py",
        """
        from dataclasses import dataclass

        from digline.core import AssertionBase
        from digline.run import Response, Suite, read_cases

        @dataclass(frozen=True)
        class Musts(AssertionBase):
            KIND = "deterministic"
            name: str = "musts"
            threshold: float = 1.0
            tolerance: float = 0.0

            def __call__(self, inputs):
                words = [inputs.vars[name] for name in inputs.vars if name.startswith("must")]
                return self._binary(all(word in inputs.output for word in words), "searched")

        suite = Suite("acme", "test", "support", [Musts()], read_cases("cases.csv"))
        target = lambda case: Response("Lisbon, Portugal")
        """,
    )
    folder.write("cases.csv", "id,must1,must2\na,Lisbon,Portugal\n")
    folder.run_and_promote()
    folder.write("cases.csv", "id,must1\na,Lisbon\n")
    folder.run()
    assert "The expectation of 1 case was edited" in folder.digline("compare", exits=2).stdout
