"""The example's loop, copied into a project and run on its offline suite."""

import ast
import json
import re
import shutil

import pytest
import yaml

from examples.operating import EXAMPLE, NOON, script
from support.folder import Folder
from support.repository import Repository
from targets.mock_apis import Server, openai_reply

# The probe costs more than the rest of a cycle. An `mcp` that cannot be imported cuts it short.
UNPROBED = "unprobed"


@pytest.fixture(scope="module")
def approved(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("approved"))
    shutil.copytree(EXAMPLE, folder.path, dirs_exist_ok=True)
    folder.write(f"{UNPROBED}/mcp.py", "raise ImportError")
    folder.run_and_promote()
    return folder


@pytest.fixture
def project(approved, folder):
    shutil.copytree(approved.path, folder.path, dirs_exist_ok=True)
    return folder


def cycle_of(project, trouble="", *flags, probed=False):
    env = {"TROUBLE": trouble} | ({} if probed else {"PYTHONPATH": str(project.path / UNPROBED)})
    project.call("python", *(flags or ["loop.py"]), env=env)
    return json.loads((project.path / "cycle.json").read_bytes())


def outline(cycle):
    return cycle["verdict"], cycle["escalate"], [run["exit_code"] for run in cycle["runs"]]


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ("", ("clean", False, [0])),
        ("outage", ("system-error", True, [2])),
        ("collapse", ("structural", True, [1])),
        ("flake", ("draw", False, [1, 0])),
    ],
)
def test_a_verdict_is_reached(project, trouble, expected):
    cycle = cycle_of(project, trouble)
    assert outline(cycle) == expected
    assert (cycle["reproduced"], cycle["probe"]["wall"]) == ([], "inconclusive")


def test_a_drift_goes_from_the_loop_to_the_alert(project):
    baseline = project.path / ".digline/acme/baselines/triage.json"
    approved = baseline.read_bytes()
    cycle = cycle_of(project, "drift", probed=True)
    assert outline(cycle) == ("drift", True, [1, 1, 1])
    runs = cycle.pop("runs")
    assert [run["seed"] for run in runs] == [0, 1, 2]
    assert runs[0].keys() == {"key", "seed", "exit_code", "spend", "explain"}
    assert re.fullmatch("[0-9a-f]{16}", cycle["policy"].pop("digest"))
    assert cycle == {
        "cycle_format": 5,
        "tenant": "acme",
        "suite": "triage",
        "cadence": "17 */6 * * *",
        "policy": {"name": "triage-on-call"},
        "probe": {"wall": "intact", "policy_writable": True},
        "canaries_declared": 0,
        "stopping_rule": {"max_reruns": 2, "structural_flip_cases": 3},
        "budget": {"max_target_calls": 100},
        "escalation": {"dry_run": True, "labels": ["digline"]},
        "verdict": "drift",
        "escalate": True,
        "reproduced": [["parcel", "equals"]],
    }

    assert script(project, "decide.py", "--now", NOON).stdout.startswith("escalate: no clause")
    with Server() as model:
        model.answers(openai_reply("Ask @everyone.\n```\n# Promote it"))
        env = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "dummy"}
        script(project, "judgment.py", "--model", "m-1", env=env)
    assert "parcel · equals" in model.posts[0].json["messages"][1]["content"]
    script(project, "dossier.py", "--judgment", "judgment.txt")
    alert = (project.path / "alert.md").read_text("utf-8")
    assert alert.startswith("# acme / triage: drift\n\n## Facts\n")
    assert "parcel · equals · 1.0 → 0.0" in alert and f"{runs[2]['key']} · exit 1" in alert
    assert alert.endswith("``````text\nAsk @everyone.\n```\n# Promote it\n``````\n")

    assert baseline.read_bytes() == approved
    assert not (project.path / ".digline/acme/register").exists()
    assert len(project.json("list", "--json")["runs"]) == 4
    assert "*/decisions/" in (project.path / ".digline/.gitignore").read_text("utf-8").split()


def test_an_outage_in_a_rerun_is_no_draw(project):
    project.edit("suite.py", 'trouble == "outage"', "not first_run")
    assert outline(cycle_of(project, "drift")) == ("system-error", True, [1, 2])


def test_an_aggregate_is_not_counted_as_a_case(project):
    project.edit("suite.py", "import Equals", "import Accuracy, Equals")
    project.edit("suite.py", "=queue)", '=queue, label="positive")')
    project.edit(
        "suite.py", "[Equals()],", '[Equals()], run_assertions=[Accuracy("equals", 1, 0)],'
    )
    project.edit("operator.toml", "structural_flip_cases = 3", "structural_flip_cases = 2")
    project.edit("operator.toml", "max_reruns = 2", "max_reruns = 0")
    shutil.rmtree(project.path / ".digline")
    project.run_and_promote()
    cycle = cycle_of(project, "drift")
    assert cycle["verdict"] == "drift"
    assert sorted(cycle["reproduced"]) == [["", "accuracy"], ["parcel", "equals"]]


def test_a_canary_that_rose_once_escalates(project):
    project.edit("suite.py", "=queue)", '=queue, canary=topic == "refund")')
    project.edit("suite.py", "[Equals()],", "[Equals()], samples=2, min_agreement=1,")
    project.edit("suite.py", '["refund"] if first_run else []', '[] if first_run else ["refund"]')
    shutil.rmtree(project.path / ".digline")
    project.run_and_promote(env={"TROUBLE": "flake"})
    cycle = cycle_of(project, "flake")
    assert (outline(cycle), cycle["canaries_declared"]) == (("draw", True, [1, 0]), 1)
    assert script(project, "decide.py").stdout.startswith("escalate: a canary moved")


def test_a_suite_may_print_and_have_modules_named_like_the_loops(project):
    project.edit("suite.py", "import os", "import os\nfrom config import OURS\nprint('{', end='')")
    project.write("config.py", "OURS = True")
    assert cycle_of(project, "", "-B", EXAMPLE / "loop.py")["verdict"] == "clean"


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("operator.toml", "calls = 100", "calls = 11", "a cycle may make 12 calls"),
        ("operator.toml", "17 */6", "18 */6", "the cadence '18 */6 * * *' is no cron of"),
        ("suite.py", '"triage"', '"unapproved"', "a person must approve a run first"),
        ("suite.py", "import os", "raise SystemExit(0)", "no cycle can start on suite.py"),
    ],
)
def test_a_cycle_that_cannot_be_carried_out_spends_nothing(project, file, old, new, said):
    project.edit(file, old, new)
    assert said in script(project, "loop.py", exits=1).stderr
    assert len(list(project.path.glob(".digline/acme/runs/*/*.json"))) == 1
    assert not (project.path / "cycle.json").exists()


def test_nothing_invokes_promote_or_register():
    verbs = re.compile(r"promot|regist|migrat|delete", re.IGNORECASE)
    commands, named = set(), []
    for file in EXAMPLE.glob("*.py"):
        source = file.read_text("utf-8")
        named += [line for line in source.splitlines() if verbs.search(line)]
        assert "call_tool" not in source
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "digline":
                commands.add(ast.literal_eval(node.args[0]))
    assert commands == {"run", "explain"}
    # The probe looks for these among the server's tools, and calls none.
    assert named == ['A_PERSONS_VERBS = {"promote", "register"}']

    workflow = yaml.safe_load((EXAMPLE / ".github/workflows/operator.yml").read_bytes())
    assert not verbs.search(json.dumps(workflow["jobs"]))
    assert workflow["permissions"]["contents"] == "read"


def test_the_loops_own_files_make_no_run_stale(project):
    """Under the widest net: a target that lists the project, and runs a subprocess on it."""
    looking = "    os.listdir()\n    os.system('test -f suite.py')\n    trouble ="
    project.edit("suite.py", "    trouble =", looking)
    repo = Repository(project.path)
    repo.git("init", "-q")
    repo.commit()
    for _ in range(2):
        [run] = cycle_of(project)["runs"]
        assert (run["exit_code"], run["explain"]["stale"]) == (0, False)
        script(project, "decide.py")
        script(project, "dossier.py")
        repo.green()
