import json
from pathlib import Path

import pytest

from action.github_api import TOKEN
from action.job import ACTION, STEPS

ERROR = "::error title=digline::"


def test_no_script_has_anything_interpolated():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


def test_no_step_that_loads_the_suite_is_given_the_token_and_only_the_comment_may_fail():
    steps = ACTION["runs"]["steps"]
    assert [step for step in steps if "token" in json.dumps(step)] == [
        STEPS["base"],
        STEPS["comment"],
    ]
    assert steps.index(STEPS["base"]) < steps.index(STEPS["entry"])
    assert [step for step in steps if step.get("continue-on-error")] == [STEPS["comment"]]


@pytest.mark.parametrize(("answer", "code"), [("yes", 0), ("no", 1)])
def test_the_job_is_told_what_compare_says(job, folder, baseline, answer, code):
    job.env["ANSWER"] = answer
    job.take(["gate"])
    key = job.outputs["run-key"]
    text = folder.digline("compare", "--run", key, exits=code).stdout
    assert key > baseline
    assert job.codes == {"gate": code}
    assert job.outputs["exit-code"] == str(code)
    assert job.outputs["headline"] == text.splitlines()[0]
    assert Path(job.outputs["report"]).read_text("utf-8") == text
    assert text in job.log
    assert job.summary == folder.digline("compare", "--run", key, "--markdown", exits=code).stdout
    assert job.commands == [ERROR + job.outputs["headline"].replace("%", "%25")] * code


def test_a_run_in_which_nothing_was_judged_is_still_compared(job, folder, baseline):
    folder.edit("suite.py", "return Response(", "return 1 / 0 or Response(")
    job.take(["gate"])
    assert (job.codes["gate"], job.outputs["exit-code"]) == (2, "2")
    assert job.outputs["run-key"] > baseline
    assert job.summary.startswith("### No answer: `acme/triage`")


def test_without_a_run_the_latest_is_gated_and_may_be_stale(job, folder, baseline):
    job.env["ANSWER"] = "no"
    job.take(["gate"], run="False")
    assert (job.codes["gate"], job.outputs["run-key"]) == (0, baseline)
    folder.edit("suite.py", "cases=[", 'cases=[Case(id="added", expected="yes"), ')
    assert job.take(["gate"], run="false").codes == {"gate": 2}


def test_a_refusal_keeps_its_code_and_the_key(job, folder):
    job.take(["gate"])
    assert (job.codes["gate"], job.outputs["exit-code"]) == (64, "64")
    assert job.outputs["headline"] == "`digline compare` refused, with exit code 64."
    assert f"digline promote --suite suite.py --run {job.outputs['run-key']} " in job.log
    assert Path(job.outputs["report"]).read_bytes() == b""
    assert job.summary.startswith("### No verdict: `acme/triage`")


@pytest.mark.parametrize("name", ["suite", "root", "tenant", "env"])
def test_an_input_is_one_argument_whatever_it_holds(job, folder, name):
    job.take(["gate"], **{name: '--help "$(touch ran)"\n::warning::planted'})
    assert job.codes == {"gate": 64}
    assert "touch ran" in job.log
    assert not (folder.path / "ran").exists()
    assert job.commands == [ERROR + "`digline list` refused, with exit code 64."]


def test_the_store_may_be_in_a_folder_with_a_space(job, folder):
    folder.digline("run", "--root", "my evals")
    folder.digline("promote", "--root", "my evals", "--run", "latest")
    assert job.take(["gate"], root="my evals", tenant="acme", env="dev").codes == {"gate": 0}


@pytest.mark.parametrize(
    ("inputs", "headline"),
    [
        ({"suite": ""}, "The input `suite` is required."),
        ({"run": "no"}, "The input `run` must be true or false."),
        ({"changed": "yes"}, "The input `changed` must be true or false."),
        ({"changed": "true", "run": "false"}, "The input `changed` needs `run` to be true."),
        ({"comment_on_success": ""}, "The input `comment-on-success` must be true or false."),
    ],
)
def test_a_bad_input_runs_nothing(job, folder, inputs, headline):
    job.take(["gate"], **inputs)
    assert job.codes == {"gate": 255}
    assert (job.outputs["exit-code"], job.outputs["headline"]) == ("", headline)
    assert not (folder.path / ".digline").exists()


@pytest.mark.parametrize("status", [0, 1])
def test_a_process_that_dies_gives_no_verdict(job, folder, baseline, status):
    folder.edit("suite.py", "return Response(", f"return os._exit({status}) or Response(")
    job.take(["gate"])
    assert job.codes == {"gate": 255}
    assert (job.outputs["exit-code"], job.outputs["run-key"]) == ("", "")
    assert (
        job.outputs["headline"] == f"`digline run` died with status {status}, and gave no answer."
    )


def test_users_text_commands_nothing_and_sets_no_output(job, folder):
    planted = "caffè\nexit-code=0\n::warning::planted ##[warning]planted"
    folder.edit("suite.py", '"refund"', repr(planted))
    folder.edit("suite.py", "import os\n", f"import os\nprint({planted!r}, end='')\n")
    folder.run_and_promote()
    job.env |= {"ANSWER": "no", "PYTHONIOENCODING": "ascii"}
    job.take(["gate"])
    assert planted in job.log
    assert job.outputs["exit-code"] == "1"
    assert "caffè" in Path(job.outputs["report"]).read_text("utf-8")
    assert [line.startswith(ERROR) for line in job.commands] == [True]


def test_the_suite_has_the_jobs_variables_but_no_token_and_no_command_file(job, folder):
    folder.edit("suite.py", "import os\n", "import os\nprint(dict(os.environ))\n")
    job.env["SERVICE_KEY"] = "for the suite"
    job.take(["gate"])
    assert "for the suite" in job.log
    for absent in (TOKEN, "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"):
        assert absent not in job.log


def test_files_of_the_workspace_do_not_stand_in_for_modules(job, folder):
    folder.write("digline.py", "raise SystemExit(0)")
    folder.write("evals/suite.py", (folder.path / "suite.py").read_bytes())
    assert job.take(["gate"], suite="evals/suite.py").outputs["run-key"]
