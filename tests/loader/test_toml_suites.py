import json
import sys
from types import ModuleType

import pytest

from digline import core
from digline.errors import UsageError
from digline.host import load_suite, load_target
from digline.host.loader.python import price_for
from digline.run import Case, Suite
from digline.targets import HttpTarget, ModelPrice, Provider
from digline_openai import OpenAIClaimJudge, OpenAIJudge, OpenAITarget

HTTP = 'type = "http"\nurl = "http://127.0.0.1:9/"\noutput_path = "answer"\nbody = {}'
OPENAI = 'type = "provider"\nprovider = "openai/gpt-5-mini"\nprompt_file = "prompt.txt"\n'
RATES = "max_tokens = 9\n[target.pricing]\ninput_per_mtok = 1\n"
EQUALS = '{type = "equals"}'
BARS = "threshold = 0.7, tolerance = 0.1"


@pytest.fixture
def load(write):
    write("evals/cases.json", json.dumps([{"id": "a", "label": "positive", "group": "eu"}]))
    write("evals/prompt.txt", "Hello")

    def load(assertions=EQUALS, suite="", target=HTTP, top="", cases="cases.json", root=None):
        write(
            "evals/suite.toml",
            f"assertions = [{assertions}]\n{top}\n"
            f'[suite]\ntenant = "acme"\nenvironment = "dev"\nname = "shop"\ncases = "{cases}"\n'
            f"{suite}\n[target]\n{target}\n",
        )
        return load_suite("evals/suite.toml", root=root)[1]

    return load


def test_from_case_gives_the_ids_of_the_python_suite(load, write):
    write("evals/own.json", json.dumps([{"id": "a", "vars": {"x": "1"}, "expected": "e"}]))
    x, cell = core.FromCase("x"), '{from_case = "x"}'
    rubric = f'rubric = {cell}, judge = "openai/gpt-5-mini", {BARS}, show_tool_calls = true'
    judged = core.LlmRubric(
        x,
        OpenAIJudge("gpt-5-mini"),
        *(0.7, 0.1),
        reference=core.FromCase("expected"),
        show_tool_calls=True,
    )
    twins = {
        'type = "contains", needle.from_case = "x"': core.Contains(x),
        f'type = "length", minimum = 1, maximum = {cell}': core.Length(1, x),
        f'type = "tools_called", expected = ["find", {cell}]': core.ToolsCalled(["find", x]),
        f'type = "tool_called_with", tool = "find", arguments = {{n = [{cell}]}}': (
            core.ToolCalledWith("find", {"n": [x]})
        ),
        'type = "repeated", samples = 2, min_agreement = 1, inner = '
        f'{{type = "llm_rubric", {rubric}, reference.from_case = "expected"}}': (
            core.Repeated(judged, 2, 1)
        ),
    }
    loaded = load(", ".join(f"{{{table}}}" for table in twins), cases="own.json")
    assert [c.identity for c in loaded.suite.assertions] == [c.identity for c in twins.values()]


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("needle = {from_case = 1}", "`from_case` must be a string"),
        ('needle = {from_case = "x", default = "a"}', "unknown key `default`"),
        ('needle = {fromcase = "x"}', "`needle` must be a string"),
        ('needle = "a", threshold = {from_case = "x"}', "`threshold` must be a number"),
        ('needle = "a", neddle = {from_case = "x"}', "unknown key `neddle`"),
    ],
)
def test_a_misspelt_from_case_is_refused(load, table, says):
    with pytest.raises(UsageError) as refusal:
        load(f'{{type = "contains", {table}}}')
    assert says in str(refusal.value)


def twin(*checks, **fields):
    return Suite("acme", "dev", "shop", checks, [Case("a", label="positive", group="eu")], **fields)


TWINS = {
    'type = "equals", threshold = 1': core.Equals(threshold=1),
    'type = "contains", needle = "è", case_sensitive = false': core.Contains("è", False),
    'type = "not_contains", needle = "x", name = "no_x"': core.NotContains("x", name="no_x"),
    'type = "affix", affix = ".", at = "end"': core.Affix(".", "end"),
    'type = "is_json", top_level = "object"': core.IsJson("object"),
    'type = "json_schema", schema = {required = ["a"]}': core.JsonSchema({"required": ["a"]}),
    'type = "length", maximum = 5, unit = "words"': core.Length(None, 5, "words"),
    'type = "levenshtein", floor_standard_errors = 2': core.Levenshtein(floor_standard_errors=2),
    'type = "regex", pattern = "^a", accepts = ["text"]': core.Regex("^a"),
    'type = "pii_absent"': core.PiiAbsent(),
    'type = "tools_called", expected = ["find"]': core.ToolsCalled(["find"]),
    'type = "tool_called_with", tool = "find", arguments = {n = 1.0}, match = "subset"': (
        core.ToolCalledWith("find", {"n": 1.0}, "subset")
    ),
    'type = "cost_budget", max_usd = 0.01, tolerance = 0': core.CostBudget(0.01, 0),
    'type = "latency_budget", max_ms = 800, tolerance = 0.1': core.LatencyBudget(800, 0.1),
    'type = "latency_budget", max_ms = 800.0, tolerance = 0.1': core.LatencyBudget(800.0, 0.1),
    f'type = "llm_rubric", rubric = "Kind.", judge = "openai/gpt-5-mini", {BARS}': (
        core.LlmRubric("Kind.", OpenAIJudge("gpt-5-mini"), 0.7, 0.1)
    ),
    f'type = "faithfulness", judge = "openai/gpt-5-mini", {BARS}': (
        core.Faithfulness(OpenAIClaimJudge("gpt-5-mini"), 0.7, 0.1)
    ),
    f'type = "repeated", samples = 3, min_agreement = "2/3", inner = {EQUALS}': (
        core.Repeated(core.Equals(), 3, "2/3")
    ),
}


@pytest.mark.parametrize("entry", TWINS)
def test_a_check_has_the_identity_and_hash_of_its_python_twin(load, entry):
    suite = load(f"{{{entry}}}").suite
    assert suite.assertions[0].identity == TWINS[entry].identity
    assert suite.config_hash() == twin(TWINS[entry]).config_hash()


def test_ids_are_those_that_existing_baselines_hold(load):
    suite = load('{type = "contains", needle = "refund"}').suite
    assert suite.assertions[0].identity == "004fd5c605e4f0a6"
    assert suite.config_hash() == "5391daf2a460aa02"


def test_a_whole_suite_equals_its_python_twin(load, tmp_path):
    aggregate = '{{type = "{}", over = "equals", threshold = "4/5", tolerance = 0{}}}'.format
    loaded = load(
        ", ".join([aggregate("recall", ", by_group = true"), EQUALS, aggregate("f1", "")]),
        suite='samples = 3\nmin_agreement = "2/3"\nrecord_responses = true\n'
        'artifacts = ["prompt.txt"]\npinned = ["prompt.txt"]',
        top='gates = [{over = "equals", alpha = 0.05, max_case_drop = 0.5}]',
    )
    assert loaded.suite == twin(
        core.Equals(),
        run_assertions=[core.Recall("equals", "4/5", 0, by_group=True), core.F1("equals", 0.8, 0)],
        gates=[core.PairedGate("equals", 0.05, max_case_drop=0.5)],
        samples=3,
        min_agreement="2/3",
        record_responses=True,
        artifacts=["prompt.txt"],
        pinned=["prompt.txt"],
    )
    assert (loaded.module, loaded.directory) == (None, tmp_path / "evals")


def test_a_file_saved_on_windows_loads(load, write, tmp_path):
    clean = load().suite
    path = tmp_path / "evals/suite.toml"
    write(path, "\ufeff" + path.read_text(encoding="utf-8").replace("\n", "\r\n"))
    assert load_suite(str(path))[0] == clean


def test_cases_may_be_a_spreadsheet(load, write):
    write("evals/cases.csv", "ID;Question\r\n007;Why?\r\n")
    assert load(cases="cases.csv").suite.cases == (Case("007", {"question": "Why?"}),)


def test_the_target_is_the_files_own(load):
    loaded = load(target=f'{HTTP}\nheaders_from_env = {{Authorization = "SHOP_TOKEN"}}')
    assert isinstance(load_target(None, loaded, loaded.spec), HttpTarget)
    assert price_for(loaded, None) == ""
    with pytest.raises(UsageError, match="--target does not apply"):
        load_target("other.py", loaded, loaded.spec)


def test_a_declared_price_is_that_of_the_python_twin(load, tmp_path):
    loaded = load(target=f"{OPENAI}{RATES}output_per_mtok = 2.5")
    prompt = tmp_path / "evals/prompt.txt"
    listed = OpenAITarget(prompt, "gpt-5-mini", 9).pricing
    pricing = listed.override("gpt-5-mini", ModelPrice(1.0, 2.5))
    assert loaded.target.pricing == pricing
    assert list(loaded.target.artifacts()) == [prompt]
    digest = OpenAITarget(prompt, "gpt-5-mini", 9, pricing=pricing).price_digest
    assert price_for(loaded, None) == digest != ""


def test_a_judges_settings_move_no_id_and_no_hash(load):
    rates = "{input_per_mtok = 1, output_per_mtok = 2}"
    table = (
        f'model = "openai/m", max_tokens = 900, base_url = "http://127.0.0.1:9", pricing = {rates}'
    )
    plain, priced, tabled = (
        load(f"{{{RUBRIC} {judge}}}").suite
        for judge in ('"openai/m"', f'"openai/m", judge_pricing = {rates}', f"{{{table}}}")
    )
    assert plain.config_hash() == priced.config_hash() == tabled.config_hash()
    for suite in (priced, tabled):
        assert suite.assertions[0].judge.pricing.per_model["m"] == ModelPrice(1.0, 2.0)
    config = tabled.assertions[0].judge.config
    assert (config["max_tokens"], config["base_url"]) == (900, "127.0.0.1:9")


def test_an_installed_plugin_is_given_the_parameters_that_it_names(
    load, write, tmp_path, monkeypatch
):
    def target(model, notes: type(tmp_path) | None, depth: int = 1, extra=None, pricing=None):
        return locals()

    plugin = ModuleType("shop_plugin")
    plugin.PROVIDER = Provider("shop", target, print, print)
    monkeypatch.setitem(sys.modules, "shop_plugin", plugin)
    write("site/shop-1.dist-info/METADATA", "Name: shop\nVersion: 1")
    write(
        "site/shop-1.dist-info/entry_points.txt", "[digline.providers]\nshop=shop_plugin:PROVIDER"
    )
    monkeypatch.syspath_prepend(tmp_path / "site")

    table = 'type = "provider"\nprovider = "shop/big/v2"\nnotes = "prompt.txt"\n'
    given = load(target=f"{table}extra = [1]\npricing = {{input_per_mtok=0, output_per_mtok=1}}")
    assert (given.target["model"], given.target["extra"]) == ("big/v2", [1])
    assert given.target["notes"] == tmp_path / "evals/prompt.txt"
    assert given.target["pricing"].knows("big/v2")
    with pytest.raises(UsageError, match="`depth` must be an integer, not a string"):
        load(target=f'{table}depth = "2"')


@pytest.mark.parametrize(
    "parts",
    [
        {"cases": "../cases.json"},
        {"suite": 'artifacts = ["../prompt.txt"]'},
        {"suite": 'artifacts = ["prompt.txt"]\npinned = ["../evals/../prompt.txt"]'},
        {"target": f'{OPENAI}max_tokens = 9\nsystem_file = "../prompt.txt"'},
    ],
)
def test_a_path_must_stay_inside_the_root(load, write, tmp_path, parts):
    write("cases.json", '[{"id": "a"}]')
    write("prompt.txt", "Hello")
    with pytest.raises(UsageError, match="which is outside"):
        load(**parts)
    assert load(**parts, root=tmp_path).suite.name == "shop"


@pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege")
def test_a_link_does_not_lead_out_of_the_root(load, write, tmp_path):
    (tmp_path / "evals/link.json").symlink_to(write("cases.json", '[{"id": "a"}]'))
    with pytest.raises(UsageError, match="which is outside"):
        load(cases="link.json")


def entry(keys):
    return {"assertions": f"{EQUALS}, {{{keys}}}"}


ACCURACY = f'type = "accuracy", over = "equals", {BARS}'
RUBRIC = f'type = "llm_rubric", rubric = "Kind.", {BARS}, judge ='
REPEATED = 'type = "repeated", samples = 2, min_agreement = 1, inner ='
REFUSALS = [
    ({"top": "x ="}, "(at line 2, column 4)"),
    ({"top": "gate = []"}, "unknown key `gate`. Did you mean `gates`?"),
    ({"top": '[gates]\nover = "equals"'}, "`gates` must be an array of tables"),
    ({"top": "gates = [{alpha = 0.1}]"}, "[[gates]] #1: missing `over`"),
    ({"top": 'gates = [{over = "equals", alpha = 0.9}]'}, "[[gates]] #1: PairedGate"),
    ({"top": 'gates = [{over = "tone"}]'}, "no check is named 'tone'"),
    ({"suite": "record-responses = true"}, "Did you mean `record_responses`?"),
    ({"suite": "colour = 1"}, "[suite]: unknown key `colour`. The keys are `tenant`, "),
    ({"suite": 'record_responses = "no"'}, "must be true or false, not a string"),
    ({"suite": "samples = 3.0"}, "`samples` must be an integer, not a decimal number"),
    ({"suite": "samples = true"}, "`samples` must be an integer, not a boolean"),
    ({"suite": "samples = 3"}, "min_agreement"),
    ({"suite": 'artifacts = "prompt.txt"'}, "`artifacts` must be an array of strings"),
    ({"suite": "disclosure = {}"}, "only a suite.py may widen"),
    ({"cases": "absent.json"}, "[suite]: cannot read "),
    ({"assertions": f"{{{ACCURACY}}}"}, "at least one check that is not an aggregate"),
    ({"assertions": '"equals"'}, "`assertions` must be an array of tables"),
    (entry('needle = "x"'), "[[assertions]] #2: missing `type`. The types are `affix`, "),
    (entry("type = []"), "`type` must be a string, not an array"),
    (entry('type = "contians"'), "unknown type `contians`. Did you mean `contains`?"),
    (entry('type = "from_autoevals"'), "needs a suite.py"),
    (entry('type = "pii_absent", patterns = []'), "need a suite.py"),
    (entry('type = "contains", needle = 5'), "#2: `contains`: `needle` must be a string"),
    (entry('type = "contains", needle = ""'), "#2: `contains`: "),
    (entry('type = "is_json", threshold = "1/2"'), "`threshold` must be a number"),
    (entry('type = "is_json", accepts = ["txt"]'), '`accepts` must be an array of "text", '),
    (entry('type = "llm_rubric"'), "missing `rubric`, `judge`, `threshold`, `tolerance`"),
    (entry('type = "json_schema", schema = {enum = [2026-01-01]}'), "date or time in quotes"),
    (entry(f"{RUBRIC} []"), "any other judge needs a suite.py"),
    (entry(f"{RUBRIC} {{}}"), "`judge`: missing `model`"),
    (entry(f'{RUBRIC} {{model = "openai/m", max_token = 9}}'), "Did you mean `max_tokens`?"),
    (entry(f'{RUBRIC} {{model = "openai/m", max_tokens = 0}}'), "`judge`: max_tokens must be"),
    (entry(f'{RUBRIC} {{model = "openai/m", api_key = "k"}}'), "a suite is committed"),
    (entry('type = "equals", judge_pricing = {}'), "unknown key `judge_pricing`"),
    (entry(f'{RUBRIC} "shop.judges:kind"'), "Anything else needs a suite.py"),
    (entry(f'{RUBRIC} "opnai/gpt"'), "no provider named 'opnai'"),
    (entry(f"{REPEATED} {{{ACCURACY}}}"), "`inner`: an aggregate cannot be repeated"),
    (entry(f'{REPEATED} {{type = "regex"}}'), "`inner`: `regex`: missing `pattern`"),
    (entry(f"{REPEATED} {EQUALS}, threshold = 1"), "unknown key `threshold`"),
    (entry(f'{ACCURACY}, group = "eu"'), "unknown key `group`"),
    ({"target": 'type = "grpc"'}, "[target]: unknown type `grpc`"),
    ({"target": 'type = "http"'}, "[target]: missing `url`, `output_path`, `body`"),
    ({"target": f'{HTTP}\napi_key = "hunter2"'}, "`headers_from_env`"),
    ({"target": f"{HTTP}\nrequest = {{}}"}, "[target.body]"),
    ({"target": f"{HTTP}\npricing = {{}}"}, "`cost_path`"),
    ({"target": f'{HTTP}\nheaders = {{a = ["hunter2"]}}'}, "`headers` must be a table of strings"),
    ({"target": 'type = "provider"'}, "missing `provider`"),
    ({"target": 'type = "provider"\nprovider = "openai/"'}, '"provider/model"'),
    ({"target": OPENAI}, "missing `max_tokens`"),
    ({"target": f'{OPENAI}max_tokens = "9"'}, "`max_tokens` must be an integer"),
    ({"target": f"{OPENAI}temprature = 0"}, "Did you mean `temperature`?"),
    ({"target": f'{OPENAI}api_key = "hunter2"'}, "`api_key` cannot be set here"),
    ({"target": f'{OPENAI}model = "x"'}, "name it in `provider`"),
    ({"target": f'{OPENAI}client = "x"'}, "needs a suite.py"),
    ({"target": f'{OPENAI}max_tokens = 9\nsystem_file = "absent.txt"'}, "absent.txt"),
    ({"target": OPENAI + RATES}, "[target.pricing]: missing `output_per_mtok`"),
    ({"target": f"{OPENAI}{RATES}output_per_mtok = -1"}, "`output_per_mtok` must be zero or more"),
    ({"target": f"{OPENAI}{RATES}output_per_mtok = true"}, "`output_per_mtok` must be a number"),
]


@pytest.mark.parametrize(("parts", "message"), REFUSALS, ids=[each[1] for each in REFUSALS])
def test_a_refusal_names_the_file_the_place_and_the_way_out(load, parts, message):
    with pytest.raises(UsageError, match=r"^evals.suite\.toml: ") as refusal:
        load(**parts)
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_several_files_are_read_in_order_each_with_its_own_columns(write):
    write("a.csv", "Text,Answer\nWhy?,So\n")
    write("b.jsonl", '{"text": "Win", "label": "spam"}')

    def load(own):
        write(
            "suite.toml",
            f'assertions = [{EQUALS}]\n[suite]\ntenant = "acme"\nenvironment = "dev"\nname = "s"\n'
            f'cases = [{{path = "b.jsonl", {own}}}, "a.csv"]\nid_from = ["text"]\n'
            f'columns = {{expected = "Answer", vars.question = "Text"}}\n[target]\n{HTTP}\n',
        )
        return load_suite("suite.toml")[0].cases

    mapping = 'columns = { expected = "label" }'
    with pytest.raises(UsageError, match=f"b.jsonl, line 1: key `label`.*{mapping}"):
        load("columns = {}")
    assert [(case.vars, case.expected) for case in load(mapping)] == [
        ({"text": "Win"}, "spam"),
        ({"question": "Why?"}, "So"),
    ]
