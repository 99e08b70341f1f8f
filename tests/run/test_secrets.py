"""Nothing that is stored holds a known secret, and no baseline an exception's text."""

from dataclasses import dataclass

import pytest

from digline.core import Accuracy, JudgeReply, Repeated, build_matrix, run_to_json
from digline.run import Case, Response
from support.running import rubric, run_of, statuses, suite_of, yes

KEY = "sk-test-0123456789abcdef"


def stored_text(folder):
    files = [*folder.path.glob(".digline/**/*.json*"), *folder.path.glob("*.html")]
    return "".join(path.read_text("utf-8") for path in files)


@pytest.mark.parametrize("secret", [KEY, "hunter2-pw"])
def test_meta_artifacts_and_suspensions_are_masked_from_journal_to_report(
    cli, folder, project, monkeypatch, secret
):
    monkeypatch.setenv("ACME_API_KEY", secret)
    monkeypatch.setenv("DB_PASSWORD", "password")
    prompt = f"Ask for no password.\nUse {secret}.\n"
    folder.write("prompt.txt", prompt)
    folder.edit(
        "suite.py", "record_responses=True", "artifacts=['prompt.txt'], pinned=['prompt.txt']"
    )
    suspension = 'suspended=None if n else os.environ["ACME_API_KEY"] + " expired"'
    folder.edit("suite.py", 'label="positive"', f'label="positive", {suspension}')
    cli("run", "--meta", f"curl=-H {secret}", "--max-cost", "0.02", exits=2)
    assert project.segments()
    assert secret not in stored_text(folder)

    document = project.document(key := cli("run", "--resume").key)
    assert document["metadata"] == {"curl": "-H ***"}
    assert document["artifacts"]["prompt.txt"]["text"] == "Ask for no password.\nUse ***.\n"
    assert document["results"][0]["suspended_reason"] == "*** expired"
    cli("promote", "--run", key)
    cli("report", "--run", key, "--locale", "en", "--out", "report.html")
    assert secret not in stored_text(folder)

    folder.write("prompt.txt", prompt.replace("\n", "\r\n").encode())
    cli("compare")
    cli("run")
    cli("compare")

    monkeypatch.setenv("ACME_API_KEY", rotated := secret + "-2")
    folder.write("prompt.txt", prompt.replace(secret, rotated))
    assert "prompt.txt" in cli("compare", exits=2).out
    refusal = cli("promote", "--run", cli("run").key, "--replacing", key, exits=64).err
    assert "--accepting-pin" in refusal


@dataclass(frozen=True)
class Quoting(Accuracy):
    def __call__(self, outcomes):
        matrix = build_matrix(outcomes)
        verdict = self._graded(1, f"with {KEY}", matrix)
        verdict.score.metadata["key"] = KEY
        return verdict


def test_settings_aggregates_and_escaped_spellings_are_masked():
    odd = 'pa"ss\\w\u00f6rd/0123456789'

    def target(case):
        return Response({"echo": odd}, input=f"?p={odd}")

    target.secrets = lambda: (KEY, odd)
    target.config = {"provider": "acme", "model": "m", "auth": f"Bearer {KEY}"}
    suite = suite_of(
        cases=[Case("a", label="positive")],
        run_assertions=[Quoting("contains", 0.5, 0)],
        record_responses=True,
    )
    run = run_of(suite, target)
    assert "0123456789" not in run_to_json(run)
    assert run.target_config.values["auth"] == "Bearer ***"


@pytest.mark.parametrize("repeated", [True, False])
def test_a_verdict_scored_despite_an_exception_does_not_quote_it(repeated):
    replies = iter([1, None, 1])

    def judge(prompt):
        if (score := next(replies)) is None:
            raise OSError("400: Ada Rossi, IT60X0542811101000000123456")
        return JudgeReply(score, "kind")

    if repeated:
        suite = suite_of(Repeated(rubric(judge), 3, "2/3"))
    else:
        suite = suite_of(rubric(judge), samples=3, min_agreement="2/3")
    run = run_of(suite, yes)
    assert statuses(run) == [["pass"]]
    assert "Rossi" not in run_to_json(run)
