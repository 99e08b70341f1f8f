import json
from dataclasses import replace

import pytest

from digline.core import (
    Contains,
    Equals,
    JudgeReply,
    Message,
    Repeated,
    ToolCalledWith,
    ToolsCalled,
    redact,
)
from digline.run import Case, ReplayError, Response, rejudge
from support.running import NOW, rubric, run_of, statuses, suite_of


def replay(suite, source, **options):
    return rejudge(suite, source, key=source.key, created_at=NOW, **options)


def test_the_present_suite_judges_the_stored_answers(cli, folder, project):
    folder.write("prompt.txt", "Be brief.")
    folder.edit("suite.py", "=True,\n)", "=True, artifacts=['prompt.txt'], pinned=['prompt.txt'])")
    folder.edit(
        "suite.py", "judge.priced", "target.config = {'provider': 'p', 'model': 'm'}\njudge.priced"
    )
    source = cli("run").key
    folder.edit("suite.py", 'Contains("yes")', 'Contains("no")')
    folder.write("prompt.txt", "Be long.")
    done = cli("rejudge", "--run", "latest", "--meta", "why=stricter")
    old, new = project.document(source), project.document(done.key)
    assert project.calls().total() == 6
    assert [case["verdicts"][0]["score"] for case in new["results"]] == [1, 0, 0, 1, 0, 0]
    assert (new["rejudged_from"], new["metadata"]) == (source, {"why": "stricter"})
    assert new["config_hash"] != old["config_hash"]
    assert all(new[part] == old[part] for part in ("artifacts", "pinned", "target_config"))
    assert (new["usage"]["target"]["calls"], new["usage"]["judge"]["calls"]) == (0, 6)
    assert "6 answers replayed" in done.err
    assert "judge: 6 calls" in done.err


def test_a_replay_stops_at_the_cap_and_is_resumed_as_a_replay(cli, project):
    source = cli("run").key
    stopped = cli("rejudge", "--run", "latest", "--max-cost", "0.005", exits=2)
    key = project.segments()[0].name.removesuffix(".1.jsonl")
    hint = f"`digline rejudge --suite suite.py --resume {key} --run {source}`"
    assert hint in stopped.err and "3 of 6 cases done" in stopped.err
    assert hint in cli("run", "--resume", key, exits=64).err
    replay = project.document(cli("rejudge", "--run", source, "--resume").key)
    assert (replay["rejudged_from"], replay["usage"]["judge"]["calls"]) == (source, 6)
    assert replay["results"][5]["verdicts"] == project.document(source)["results"][5]["verdicts"]
    assert project.calls().total() == 6


def test_deleting_a_run_deletes_its_unfinished_replays(cli, project):
    source = cli("run").key
    cli("rejudge", "--run", source, "--max-cost", "0.005", exits=2)
    assert "removed its replay" in cli("delete", "--run", source).out
    assert not project.pending.exists()


def test_judge_samples_on_the_command_line(cli, project):
    cli("run")
    for count in ("1", "-3"):
        assert (
            "replayed"
            not in cli("rejudge", "--run", "latest", "--judge-samples", count, exits=64).err
        )
    payload = json.loads(cli("rejudge", "--run", "latest", "--judge-samples", "3", "--json").out)
    assert "differ by up to 0.000000" in payload["judge_reading"]
    assert (
        payload["usage"]["judge"]["calls"],
        project.document(payload["key"])["judge_samples"],
    ) == (18, 3)


def test_a_check_that_reads_what_was_not_recorded_earns_a_warning(cli, folder, project):
    cli("run")
    reading = (
        "class Finished(Contains):\n"
        "    def __call__(self, inputs):\n"
        "        return self._binary(inputs.metadata['response'].get('finish') == 'stop', 'read')\n"
    )
    folder.edit("suite.py", "judge.priced", f"{reading}judge.priced")
    folder.edit("suite.py", 'Contains("yes")', 'Finished("yes")')
    assert "a check looked for finish" in cli("rejudge", "--run", "latest").err


def test_each_answer_keeps_its_first_score_and_the_widest_range_is_noted():
    scores = iter([None, 0.6, 0.7, 0.9, 0.5, 0.8])
    fields = {"samples": 2, "min_agreement": 1, "record_responses": True}
    suite = suite_of(
        rubric(lambda prompt: JudgeReply(next(scores), "fair")), Contains("yes"), **fields
    )
    judged, plain = replay(suite, run_of(suite_of(**fields)), judge_samples=3).results[0].verdicts
    assert judged.score.samples == (0.6, 0.9)
    assert {k: v for k, v in judged.score.metadata.items() if k.startswith("judge")} == {
        **{"judge_samples": 3, "judge_errored": 1},
        **{"judge_min": 0.5, "judge_max": 0.9, "judge_answer": 2},
    }
    assert "judge_samples" not in plain.score.metadata


@pytest.mark.parametrize("output", ["text", {"a": [1, "é"]}, [Message("user", "hi")]])
def test_every_kind_of_answer_comes_back_with_its_tool_calls(output):
    checks = Equals(), ToolsCalled(["find"]), ToolCalledWith("find", {"q": 1})
    suite = suite_of(*checks, cases=[Case("a\ud800", expected=output)], record_responses=True)
    answer = Response(output, metadata={"tool_calls": [{"tool": "find", "arguments": {"q": 1}}]})
    assert statuses(replay(suite, run_of(suite, lambda case: answer))) == [["pass"] * 3]


RECORDING = suite_of(record_responses=True)


@pytest.mark.parametrize(
    ("suite", "source", "named"),
    [
        (RECORDING, run_of(suite_of()), "record_responses=True"),
        (replace(RECORDING, tenant="other"), run_of(RECORDING), "tenant"),
        (suite_of(cases=2), run_of(RECORDING), "'c1'.* 0 recorded answers"),
        (suite_of(samples=2, min_agreement=1), run_of(RECORDING), "the suite takes 2"),
        (RECORDING, redact(run_of(RECORDING)), "withheld"),
        (RECORDING, run_of(RECORDING, lambda case: Response("x" * 70_000)), "too long"),
        (suite_of(ToolsCalled(["find"])), run_of(RECORDING), "tool_calls"),
        (suite_of(Repeated(ToolsCalled(["find"]), 2, 1)), run_of(RECORDING), "tool_calls"),
    ],
)
def test_refused_sources(suite, source, named):
    with pytest.raises(ReplayError, match=named):
        replay(suite, source)
