"""What the tools are, and that each answers as the command line does."""

import json
from pathlib import Path

import pytest

import digline_mcp
from digline.store import FileResultStore
from mcp_server.client import serving
from support.documents import baseline, case, document, lay_out, suspended
from support.documents import key_of as key
from support.folder import Folder
from support.registers import REGISTER_FILE, as_shown, day, entry, lines

READING = {"list_runs", "get_run", "get_baseline", "compare", "diff", "explain", "log"}

# c100 fell through its threshold, c200 rose through it, and c250 has always failed.
BEFORE = baseline(
    *(case(f"c{n}", {200: 0.25, 250: 0.25}.get(n, 0.75)) for n in range(300)), suspended("off")
)
NOW = document(
    *(case(f"c{n}", {100: 0.25, 250: 0.25}.get(n, 0.75)) for n in range(300)), suspended("off")
)


@pytest.fixture(scope="module", autouse=True)
def _store(root):
    lay_out(root, BEFORE | {"promoted_at": None})
    lay_out(root, NOW, BEFORE)


def ids(rows):
    return [row["case_id"] for row in rows]


def all_pages(agent, tool, array, suite="suite.py", **arguments):
    """The rows of each default page, every one of which must be of a size that hosts accept."""
    rows, offset = [], 0
    while offset is not None:
        text = agent.raw(tool, suite=suite, offset=offset, **arguments).content[0].text
        page = json.loads(text)
        assert len(text) < 40_000 and page[array]
        assert "exit_code" not in page or text.startswith('{"exit_code":')
        rows += page[array]
        offset = page.get("omitted", {}).get("next_offset")
    return rows


def test_there_are_nine_tools_and_only_run_and_try_are_not_read_only(agent):
    tools = {tool.name: tool for tool in agent.portal.call(agent.client.list_tools).tools}
    assert tools.keys() == READING | {"run", "try"}
    assert agent.client.server_info.name == "digline"
    for name, tool in tools.items():
        hints = tool.annotations
        assert (hints.read_only_hint, hints.open_world_hint) == (
            name in READING,
            name not in READING,
        )
        assert hints.destructive_hint is False
        assert "suite" in tool.input_schema["required"]
    assert tools["run"].annotations.idempotent_hint is False

    for name, phrase in [
        ("compare", "`exit_code` decides"),
        ("compare", "never excuses a 1"),
        ("compare", "investigated, not retried"),
        ("compare", "Repeat any `note`"),
        ("compare", "a person promotes"),
        ("diff", "A diff is no verdict"),
        ("run", "Fix the number of re-runs before the first"),
        ("run", "State that cost"),
        ("try", "State that cost"),
        ("try", "A trial is not the gate"),
        ("list_runs", "A person migrates"),
    ]:
        assert phrase in " ".join(tools[name].description.split())


@pytest.mark.parametrize("verb", ["promote", "register", "delete", "migrate"])
def test_a_persons_verbs_are_unknown_tools(agent, verb):
    assert agent.refused(verb, run="latest") == f"Unknown tool: {verb}"


def test_the_server_never_calls_the_stores_way_to_promote():
    assert hasattr(FileResultStore, "promote_baseline")
    for file in Path(digline_mcp.__file__).parent.glob("*.py"):
        assert "promote_baseline" not in file.read_text("utf-8")


def test_compare_is_the_commands_payload_and_red_is_no_error(agent, root):
    result = agent.ask("compare", limit=None)
    assert result == root.json("compare", "--json", "full", exits=1)
    assert (result["exit_code"], len(result["deltas"])) == (1, 300)


def test_the_other_payloads_are_the_commands_too(agent, root):
    assert agent.ask("list_runs") == root.json("list", "--json")
    assert agent.ask("explain") == root.json("explain", "--json", exits=1) | {"key": key(NOW)}
    assert agent.ask("diff", run1=key(BEFORE), run2="latest", limit=None) == root.json(
        "diff", key(BEFORE), "latest", "--json", "full"
    )
    assert agent.ask("log", since="2026-03-05") == root.json(
        "log", "--since", "2026-03-05", "--json"
    )


def test_a_run_is_seen_as_scores(agent):
    view = agent.ask("get_run", limit=None)
    results = view.pop("results")
    nothing = {"values": {}, "withheld": [], "identities": []}
    assert view == {
        "output_version": 3,
        "key": key(NOW),
        "note": "",
        **{name: NOW[name] for name in ("tenant", "environment", "suite", "config_hash")},
        "created_at": NOW["created_at"],
        "git_commit": None,
        "digline_version": "",
        "promoted_at": "",
        "rejudged_from": "",
        "trial": False,
        "carried_over": 0,
        "for_baseline": False,
        "stopped_early": False,
        "aggregate": [],
        "target_config": nothing,
        "judge_config": nothing,
        "artifacts": {},
        "pinned": [],
        "modules_unchecked": [],
        "usage": None,
        "metadata": {},
        "disclosure": {"run_metadata": [], "score_metadata": []}
        | {"artifacts": False, "artifact_body": False},
        "excluded_at_promotion": [],
    }
    assert ids(results) == ids(NOW["results"])
    plain = {"canary": False, "calibration": None, "reviewed": None, "error_kind": None}
    assert results[-1] == plain | {"case_id": "off", "suspended": True, "verdicts": []}
    assert results[100]["verdicts"] == [
        {
            "name": "quality",
            "assertion": "quality",
            "assertion_id": "00000000000000aa",
            "status": "fail",
            "score": 0.25,
            "threshold": 0.5,
            "tolerance": 0.0,
            "samples": [],
            "sample_min": None,
            "sample_max": None,
            "sample_means": False,
            "reasks": [],
            "judged": False,
            "metadata": {},
        }
    ]


def test_changed_only_says_what_it_left_out(agent):
    result = agent.ask("compare", changed_only=True)
    assert ids(result["deltas"]) == ["c100", "c200"]
    assert result["counts"]["unchanged"] == 298
    assert result["omitted"] == {
        "total": 300,
        "matching": 2,
        "shown": 2,
        "next_offset": None,
        "sentence": "`deltas` shows 2 of its 300 rows. The filter leaves out 298.",
    }


def test_pages_start_with_the_worst_and_hold_each_row_once(agent):
    first = agent.ask("compare")
    assert ids(first["deltas"])[:2] == ["c100", "c200"]
    shown = len(first["deltas"])
    assert first["omitted"]["sentence"] == (
        f"`deltas` shows {shown} of its 300 rows. "
        f"Another {300 - shown} follow, from offset={shown}."
    )
    assert sorted(ids(all_pages(agent, "compare", "deltas"))) == sorted(f"c{n}" for n in range(300))


def test_pages_are_small_however_long_the_ids_and_the_register(tmp_path):
    folder = Folder(tmp_path.resolve() / "root")
    names = [f"{n}-{'é' * 1500}" for n in range(20)] + ["z" * 60_000]
    before = baseline(*(case(name, 0.75) for name in names))
    lay_out(folder, before | {"promoted_at": None})
    lay_out(folder, document(*(case(name, 0.25) for name in names)), before)
    decisions = [entry(day(1 + n // 24, n % 24), run=f"run-{n}") for n in range(100)]
    folder.write(REGISTER_FILE, lines(*decisions))
    with serving(folder.path) as agent:
        for tool, array, arguments in [
            ("compare", "deltas", {}),
            ("get_run", "results", {}),
            ("diff", "checks", {"run1": key(before), "run2": "latest"}),
        ]:
            *whole, long = sorted(ids(all_pages(agent, tool, array, **arguments)))
            assert whole == sorted(names[:-1]) and long.endswith("z…")
        assert len(all_pages(agent, "explain", "facts")) > len(names)
        assert all_pages(agent, "log", "register") == [as_shown(one) for one in decisions[::-1]]
        last = agent.ask("get_run", offset=20)
        assert last["omitted"]["shortened"] == ["results"]
        assert ids(agent.ask("get_run", offset=20, limit=None)["results"]) == names[-1:]


def test_the_verdict_is_of_every_row_however_few_are_shown(agent):
    result = agent.ask("compare", changed_only=True, limit=1, offset=1)
    assert (ids(result["deltas"]), result["exit_code"]) == (["c200"], 1)


def test_the_other_long_arrays_are_cut_alike(agent):
    approved = agent.ask("get_baseline", failing_only=True)
    assert (approved["key"], approved["promoted_at"]) == (key(BEFORE), BEFORE["promoted_at"])
    assert sorted(ids(approved["results"])) == ["c200", "c250", "off"]
    assert approved["omitted"]["total"] == 301

    diffed = agent.ask("diff", run1=key(BEFORE), run2=key(NOW), changed_only=True)
    assert (sorted(ids(diffed["checks"])), diffed["omitted"]["total"]) == (["c100", "c200"], 300)

    listed = agent.ask("list_runs", limit=1)
    assert [run["key"] for run in listed["runs"]] == [key(NOW)]
    assert listed["omitted"]["next_offset"] == 1

    explained = agent.ask("explain", limit=2)
    assert (len(explained["facts"]), explained["omitted"]["next_offset"]) == (2, 2)


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("compare", {"key": "x"}, "`compare` has no argument 'key': use suite, run, changed_only"),
        ("compare", {"limit": -1}, "greater than or equal to 0"),
        ("diff", {"run1": "latest"}, "run2"),
        ("get_run", {"run": "../../baselines/support"}, "../../baselines/support"),
        ("log", {"since": "yesterday"}, "yesterday"),
    ],
    ids=json.dumps,
)
def test_a_bad_argument_is_named(agent, tool, arguments, said):
    assert said in agent.refused(tool, **arguments)
