"""Data files as teams have them: flat keys, no ids, other names, workbooks, YAML, promptfoo."""

import csv
import dataclasses
import datetime
import io
import json
import random
import re
import sys
import zipfile

import openpyxl
import pytest
import yaml

import digline.host
from digline.core import Equals, RefusedError
from digline.errors import UsageError
from digline.run import Case, Suite, read_cases
from digline.run.casefile import place_of, row_text, row_texts

ROWS = [
    {"Question": "Quando aprite, di lunedì?", "days": 12, "urgent": True, "expected": 0},
    {"Question": 'Is it 27"?\nOr more', "days": None, "urgent": False, "expected": "no"},
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="c.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cases(path, **options)

    return read


def workbook(*rows, edit=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    edit(book)
    book.save(out := io.BytesIO())
    return out.getvalue()


def table(rows, **options):
    csv.writer(out := io.StringIO(), **options).writerows([rows[0], *(r.values() for r in rows)])
    return out.getvalue()


def ids(cases):
    return [case.id for case in cases]


FORMATS = {
    "c.csv": table(ROWS),
    "semicolons.csv": "sep=;\n" + table(ROWS, delimiter=";"),
    "title.csv": "Opening hours,,,\n,,,\n" + table(ROWS),
    "pandas.csv": table([{"": n} | row for n, row in enumerate(ROWS)]),
    "twice.csv": table([{"": n, "Unnamed: 0": n + 5} | row for n, row in enumerate(ROWS)]),
    "floats.csv": table(ROWS).replace("12", "12.0"),
    "c.tsv": table(ROWS, delimiter="\t"),
    "c.json": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"version": 2, "cases": ROWS}),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "frame.json": json.dumps({k: {"0": ROWS[0][k], "1": ROWS[1][k]} for k in ROWS[0]}),
    "split.json": json.dumps({"columns": [*ROWS[0]], "data": [[*r.values()] for r in ROWS]}),
    "c.jsonl": "\n".join(json.dumps(dict(reversed(row.items()))) for row in ROWS),
    "array.jsonl": json.dumps(ROWS),
    "c.yaml": yaml.safe_dump(ROWS, allow_unicode=True),
    "documents.yml": yaml.safe_dump_all(ROWS),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("windows", [False, True])
def test_the_same_rows_get_the_same_ids_in_every_format(read, name, windows):
    text = FORMATS[name].replace("\r\n", "\n")
    cases = read("\ufeff" + text.replace("\n", "\r\n") if windows else text, name)
    assert ids(cases) == ids(read(workbook(ROWS[0], *map(dict.values, ROWS)), "c.xlsx"))
    assert [(case.vars["question"], case.expected) for case in cases] == [
        (row["Question"], str(row["expected"])) for row in ROWS
    ]
    assert {name.lower() for name in cases[0].vars} == {"question", "days", "urgent"}


def test_a_generated_id_never_moves(read):
    assert ids(
        read("Category,Question,Best Answer\nGeography,What is the capital of Portugal?,Lisbon")
    ) == ["row-14b06724d18fd390"]


def test_an_id_survives_inserted_reordered_and_suspended_rows_and_new_empty_columns(read):
    choose = random.Random(1)
    rows = [{"q": f"why {n}?", "lang": choose.choice(["", "en", "it"])} for n in range(40)]
    before = {case.vars["q"]: case.id for case in read(table(rows))}
    rows += [{"q": "new", "lang": "en"}]
    choose.shuffle(rows)
    edited = [{"note": "", "suspended": "flaky", "expected": "x", "group": "g"} | r for r in rows]
    after = {case.vars["q"]: case.id for case in read(table(edited))}
    assert after.items() > before.items() and len(set(after.values())) == 41


def test_id_from_names_the_columns_that_make_the_id(read):
    (first,) = read("Question,keyword\nWhy?,a", id_from=["question"])
    (edited,) = read(
        "id,Frage,keyword\n7,Why?,b", id_from=["Frage"], columns={"vars.question": "Frage"}
    )
    (nested,) = read('{"vars": {"question": "Why?", "n": 1}}', "c.jsonl", id_from="Question")
    assert first.id == edited.id == nested.id == read("question\nWhy?")[0].id
    assert edited.vars == {"id": "7", "question": "Why?", "keyword": "b"}
    assert len(read("q,context\na,x\na,y", id_from=["q", "context"])) == 2


def test_drop_duplicates_leaves_out_only_a_row_that_is_the_same(read):
    assert [c.vars["q"] for c in read("q\na\nb\na\n", drop_duplicates=True)] == ["a", "b"]
    with pytest.raises(RefusedError, match="line 3: its variables are the same as in line 2"):
        read("q,expected\na,1\na,2\n", drop_duplicates=True)


def test_reviewed_answers_without_variables_have_ids_of_their_own(read):
    answer = {"check": "tone", "good": True, "input": "Open?"}
    answer["steps"] = [{"index": 0, "actor": "model", "finish": "stop"}]
    entries = [{"reviewed_answer": answer | {"output": text}} for text in ("Yes.", "No.")]
    first, second = read(json.dumps(entries), "c.json")
    assert first.id != second.id and first.reviewed_answer.steps[0].finish == "stop"


def test_flat_keys_are_variables_beside_vars(read):
    entry = {
        "ID": "a",
        "question": "Why?",
        "n": 1,
        "vars": {"x": [1]},
        "context": "One.",
        "group": 3,
    }
    assert read(json.dumps(entry), "c.json") == [
        Case("a", {"question": "Why?", "n": 1, "x": [1]}, context=("One.",), group="3")
    ]


@pytest.mark.parametrize("written", ["0", "-3", "2.50", "0.0", "1e3", "0.00001", "true", "false"])
def test_a_number_as_expected_is_its_text_as_written(read, written):
    for name in ("c.jsonl", "c.yaml"):
        (case,) = read(f'{{"id": "a", "n": 2.5, "expected": {written}}}', name)
        assert (case.expected, case.vars) == (written, {"n": 2.5})


@pytest.mark.parametrize("name", ["expcted", "Expectde", "expectedd", "lable", "suspendet", "idd"])
def test_a_name_one_edit_from_a_field_is_refused(read, name):
    for text, file in (f"q,{name}\na,b", "c.csv"), (json.dumps({"q": "a", name: "b"}), "c.jsonl"):
        with pytest.raises(RefusedError, match=f"`{name}`. Did you mean"):
            read(text, file)
        assert read(text, file, columns={f"vars.{name}": name})[0].vars[name] == "b"


@pytest.mark.parametrize(
    "name", ["content", "idx", "qid", "ip", "cars", "expected_output", "contexto", "groupe", "ide"]
)
def test_an_ordinary_word_is_a_variable(read, name):
    assert read(json.dumps({name: "b"}), "c.jsonl")[0].vars == {name: "b"}


def test_columns_maps_fields_variables_and_metadata(read):
    columns = {"id": "No", "expected": "best answer", "group": "Kind", "vars.kind": "Kind"}
    columns |= {"metadata.url": "Source"}
    row = {"No": "1", "Kind": "geo", "Best Answer": "Lisbon", "expected": "easy", "Source": "s"}
    wanted = Case("1", {"kind": "geo", "expected": "easy"}, "Lisbon", (), {"url": "s"}, group="geo")
    assert read(table([row]), columns=columns) == [wanted]
    assert read(json.dumps([row]), "c.json", columns=columns) == [wanted]


def test_columns_reaches_into_vars_and_metadata(read):
    entry = {"id": "a", "vars": {"q": "Why?", "answer": 8}, "metadata": {"topic": "t"}}
    cases = read(
        json.dumps(entry), "c.json", columns={"expected": "answer", "group": "metadata.topic"}
    )
    assert cases == [Case("a", {"q": "Why?"}, "8", metadata={"topic": "t"}, group="t")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "text,label\nWin now,spam\n"),
        ("c.csv", "id,Metadata\na,plain\n"),
        ("c.csv", "id,q\n1,a\n1,b\n"),
        ("c.jsonl", '{"id": "a", "label": "spam"}'),
        ("c.jsonl", '{"text": "a", "label": 1}'),
        ("c.jsonl", '{"q": "a", "context": {"title": ["x"]}}'),
        ("c.jsonl", '{"q": "a", "labels": ["x"]}'),
    ],
)
def test_the_mapping_in_a_refusal_mends_it(read, name, text):
    with pytest.raises(RefusedError) as refusal:
        read(text, name)
    mapping = re.findall(r"columns=(\{.*?\})", str(refusal.value))[-1]
    (variable,) = json.loads(mapping)
    assert variable.removeprefix("vars.") in read(text, name, columns=json.loads(mapping))[0].vars


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("key,language\na,id\nb,en\n", {"key": "a", "language": "id"}),
        (",language\n0,id\n1,en\n", {"language": "id"}),
        (
            "Frage;Antwort\nWo, bitte?;Hier, dort\n",
            {"frage": "Wo, bitte?", "antwort": "Hier, dort"},
        ),
        ("Titel\nFrage,Antwort\nWo?,Hier\n", {"frage": "Wo?", "antwort": "Hier"}),
        ("Stand;2024\n\nFrage;Art;Wert\nWo?;a;1\n", {"frage": "Wo?", "art": "a", "wert": "1"}),
        ("Frage\nWo, bitte?\nWann, heute?\n", {"frage": "Wo, bitte?"}),
        ('question\n"Hi, you"\nA; b\n', {"question": "Hi, you"}),
        ('question\n"Hi; you"\nA, b\n', {"question": "Hi; you"}),
        ('question\n"One\ntwo"\n', {"question": "One\ntwo"}),
        ("Report\n\nquestion\nWhy?\n", {"question": "Why?"}),
        ("# Exported, by hand\nquestion\nWhy?\n", {"question": "Why?"}),
        ("word\ncat\ntext\ndog\n", {"word": "cat"}),
        ("question\nred,green\nblue,black\n", {"question": "red,green"}),
    ],
)
def test_the_header_and_the_delimiter_are_found_without_an_id(read, text, variables):
    assert read(text)[0].vars == variables


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("c.csv", "q,a\nx,1\n\nx,1\n", {}, "c.csv, line 4: it is the same as line 2"),
        ("c.csv", "q,a\nx,1\nx,2\n", {"id_from": ["q"]}, "line 3: the columns in `id_from` are"),
        ("c.csv", "q,answer\nx,1\n", {"columns": {"expected": "anser"}}, "Did you mean `answer`?"),
        ("c.jsonl", '{"q": 1}', {"columns": {"expected": "x"}}, "c.jsonl: `columns` names `x`"),
        ("c.jsonl", '{"q": 1}\n{"q": 2}', {"id_from": ["x"]}, "`id_from` names `x`"),
        ("c.csv", "q\nx\n", {"columns": {"Best Answer": "expected"}}, "which is no field"),
        ("c.csv", "q\nx\n", {"columns": ["q"]}, "`columns` must give each field"),
        ("c.csv", "q\nx\n", {"id_from": []}, "`id_from` must be a list"),
        ("c.csv", "q,a\nx,y\n", {"columns": {"vars.q": "a"}}, "`q` and `a` both give `vars.q`"),
        ("c.csv", "q\nx\n", {"sheet": "a"}, "has no sheets"),
        ("c.csv", "q,a\nx,1\ny, z,2\n", {}, "line 3: cell 3 is under no column name"),
        ("c.tsv", 'q\te\n"Why\t1\nHow\t2\n27"\t3\n', {}, "line 2: a quote joins 3 rows"),
        ("c.csv", "Win now,spam\nHello,ham\nFree,spam\n", {}, "line 1: this row looks like a case"),
        ("c.csv", "Where is it?\nWhy so?\n", {}, "line 1: this row looks like a case"),
        ("c.xlsx", workbook(["a", 1], ["b", 2]), {}, "row 1: this row looks like a case"),
        ("c.xlsx", workbook(["question"], "a", [], "bc", "d"), {}, "row 4: cell 2 is under no"),
        ("c.xlsx", workbook(["word"], *"abc", ["de", "fg"], "h"), {}, "row 5: cell 2 is under no"),
        ("c.xls", b"\xd0\xcf", {}, "save it as .xlsx"),
        ("c.xlsx", b"q\nx\n", {}, "c.xlsx: not an .xlsx workbook"),
        ("c.xlsx", workbook(), {}, "holds no cases"),
        ("c.xlsx", workbook("q", "x"), {"sheet": "b"}, "no sheet is named `b`: it has `Sheet`"),
        ("c.xlsx", workbook("q", "x", [], "x"), {}, "row 4: it is the same as row 2"),
        ("c.xlsx", workbook("q", ["=1+1"]), {}, "row 2: the formula in A2 was never calculated"),
        ("c.xlsx", workbook("q", ["#REF!"]), {}, "row 2: A2 holds the error #REF!"),
        ("c.yaml", "- q: a\n- q: b\n  q: c\n", {}, "line 2: the key `q` is repeated"),
        ("c.yaml", "- q: a\n\n- q: b\n  label: spam\n", {}, "line 3: key `label`"),
        ("c.yaml", "- q: a\n- q: a: b\n", {}, "line 2: not YAML"),
        ("c.yaml", "- q: {{x}}\n", {}, "put text that starts with { in quotes"),
        ("c.yaml", "- q: \x00", {}, "not YAML"),
        ("c.yaml", "- !!python/object:os.system {}", {}, "line 1: the tag"),
        ("c.yaml", "- &a {q: *a}", {}, "the alias *a has no complete anchor"),
        ("c.yaml", "- " * 100_000, {}, "nested too deeply"),
        ("c.yaml", "tests: file://more.csv", {}, "tests are kept in more.csv"),
        ("c.yaml", "tests:\n- vars: {q: 'file://../x.txt'}", {}, "line 2: file://../x.txt is not"),
        ("c.yaml", "tests:\n- vars: {q: 'file://make.py'}", {}, "file://make.py is not read"),
        ("c.yaml", "# nothing\n", {}, "holds no cases"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value)[:30],
)
def test_a_refusal_names_the_place_and_the_fault(read, name, content, options, message):
    with pytest.raises(RefusedError) as refusal:
        read(content, name, **options)
    assert message in str(refusal.value)


def test_a_workbook_is_read_as_it_shows(read):
    cells = {
        "007": (7, "000"),
        "12.5%": (0.125, "0.0%"),
        "2.50": (2.5, "0.00"),
        "0.3": (0.1 + 0.2, "General"),
        "8": (8.0, "General"),
        "1234.5": (1234.5, '#,##0.00 "€"'),
        "2024-02-01": (datetime.date(2024, 2, 1), "dd/mm/yyyy"),
        "2024-02-01 09:30:00": (datetime.datetime(2024, 2, 1, 9, 30), "dd/mm/yyyy hh:mm"),
        "09:30:00": (datetime.time(9, 30), "hh:mm"),
        "TRUE": (True, "General"),
        "a\nb": ("a_x000D_\nb", "@"),
        "": ("#N/A", "General"),
    }

    def edit(book):
        for number, (value, shape) in enumerate(cells.values(), 4):
            book.active.cell(number, 2, number)
            book.active.cell(number, 3, value).number_format = shape

    cases = read(workbook(["Hours"], [], [None, "id", "q"], edit=edit), "c.xlsx")
    assert [case.vars["q"] for case in cases] == list(cells)
    assert place_of(cases[0], "q").endswith("c.xlsx, row 4, column `q`")


def test_a_formula_is_its_saved_result_unless_that_is_a_placeholder(read):
    def saved(result, asks_to_calculate):
        source = zipfile.ZipFile(io.BytesIO(workbook(["q", "expected"], ["a", "=A1"])))
        with zipfile.ZipFile(out := io.BytesIO(), "w") as copy:
            for name in source.namelist():
                xml = re.sub("<v ?/>|<v></v>", f"<v>{result}</v>", source.read(name).decode())
                copy.writestr(
                    name, xml if asks_to_calculate else xml.replace("fullCalcOnLoad", "iterate")
                )
        return read(out.getvalue(), "c.xlsx")[0].expected

    assert (saved(2, True), saved(0, False)) == ("2", "0")
    with pytest.raises(RefusedError, match="B2 was never calculated"):
        saved(0, True)


def test_of_several_sheets_one_must_be_named(read):
    def edit(book):
        book.create_sheet("Empty")
        book.create_sheet("Read me", 0).append(["Edit freely"])
        for title in ("More", "Lists"):
            book.create_sheet(title).append(["question"])
            book[title].append([title])
        book["Lists"].sheet_state = "hidden"

    content = workbook("qr", "ab", edit=edit)
    with pytest.raises(RefusedError, match="the sheets `Sheet`, `More`: name one"):
        read(content, "c.xlsx")
    assert read(content, "c.xlsx", sheet="More")[0].vars == {"question": "More"}


@pytest.mark.parametrize(("module", "extra"), [("openpyxl", "xlsx"), ("yaml", "yaml")])
def test_a_missing_library_names_its_extra(read, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"pip install .*\[{extra}\]"):
        read("", f"c.{extra}")


def test_yaml_keeps_text_as_it_is_written(read):
    text = """
    - &first {id: 007, a: no, b: 1.10, c: 2024-01-02, d: 12:30, e: 12, f: 1.5, g: true, h: ~}
    - {<<: *first, id: 1.10, a: !!str 1}
    """
    first, second = read(text, "c.yaml")
    assert first == Case(
        "007",
        {"a": "no", "b": "1.10", "c": "2024-01-02", "d": "12:30"}
        | {"e": 12, "f": 1.5, "g": True, "h": None},
    )
    assert second == Case("1.10", first.vars | {"a": "1"})


def test_aliases_that_multiply_are_refused(read):
    levels = "".join(f"  k{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
    with pytest.raises(RefusedError, match="aliases are over the limit"):
        read(f"- k0: &a0 {'x' * 100_000}\n{levels}", "c.yaml")


def test_a_promptfoo_configuration(read, tmp_path):
    (tmp_path / "letter.txt").write_text("Dear all\n")
    text = """
    prompts: ["Say {{body}} in {{language}}"]
    defaultTest: {vars: {tone: dry}, assert: [{type: not-contains, value: sorry}]}
    templates: {short: {type: latency, threshold: 500}}
    tests:
      - description: two languages
        vars: {language: [French, Greek], body: Yes, description: short}
        assert:
          - {type: equals, value: Oui}
          - {type: contains, value: "{{ language }}"}
          - {type: contains, value: 7}
      - vars: {body: "file://letter.txt"}
        assert: [{$ref: "#/templates/short"}, {type: is-json}]
    """
    french, greek, letter = read(text, "promptfooconfig.yaml")
    assert french.expected == "Oui" and greek.vars["assert_contains"] == "Greek"
    assert {name: value for name, value in french.vars.items() if name != "assert"} == {
        **{"tone": "dry", "language": "French", "body": "Yes", "description": "short"},
        **{"assert_not_contains": "sorry", "assert_contains": "French", "assert_contains_2": 7},
        "__description": "two languages",
    }
    assert letter.vars.items() >= {"body": "Dear all", "assert_latency": 500}.items()
    assert letter.vars["assert_is_json"] is True


def test_a_promptfoo_spreadsheet(read):
    first, second = read(
        "body,__expected1,__expected2,__metadata:topic\n"
        'Hi,Note: hello,"contains-any: a, b",greeting\n'
        "Bye,grade:Is polite,icontains: ciao,\n"
    )
    assert (first.expected, first.metadata) == ("Note: hello", {"topic": "greeting"})
    assert first.vars["assert_contains_any"] == ["a", "b"]
    assert (second.vars["assert_llm_rubric"], second.vars["assert_icontains"]) == (
        "Is polite",
        "ciao",
    )


def test_deepeval_goldens_have_the_same_passages_in_csv_and_json(read):
    golden = {"input": "Why?", "actual_output": None, "expected_output": "So.", "context": "A|B"}
    columns = {"expected": "expected_output"}
    (row,) = read(table([golden]), columns=columns)
    (entry,) = read(json.dumps([golden | {"context": ["A", "B"]}]), "c.json", columns=columns)
    assert (row.id, row.expected, row.context) == (entry.id, "So.", ("A", "B"))
    assert read("q,context\na,x|y")[0].context == ("x|y",)


def test_a_row_s_text_is_its_question_and_only_for_a_generated_id(read):
    chat = [
        {"role": "system", "content": "Be kind, always"},
        {"role": "user", "content": "Hi\nyou"},
    ]
    entries = [
        {"category": "A long name for a category", "question": "Why?"},
        {"input": chat, "target": ["x"], "id": None},
        {"question": [chat], "function": [{"name": "f"}]},
        {"language": "fr", "body": "x" * 99, "best answer": "y" * 200},
        {"id": "mine", "question": "How?"},
    ]
    cases = read(json.dumps(entries), "c.json")
    assert list(map(row_text, cases)) == ["Why?", "Hi you", "Hi you", "x" * 79 + "…", None]
    assert row_texts(cases, {cases[0].id, "mine"}) == {cases[0].id: "Why?"}
    assert cases[2].vars["question"] == [chat]


def test_a_place_is_known_but_is_no_part_of_the_case(read):
    case = read("\nid,Best Answer\na,1\n\nb,2\n", columns={"expected": "best answer"})[1]
    assert vars(case) == vars(Case("b", expected="2"))
    place = place_of(dataclasses.replace(case, group="g"), "expected")
    assert place.endswith("c.csv, line 5, column `Best Answer`")
    assert place_of(Case("b"), "expected") == "case 'b', `expected`"


def test_a_row_that_is_in_two_files_is_refused_with_both_places(read):
    cases = read("question\nA\nB\n", "a.csv") + read('{"question": "B"}', "b.jsonl")
    with pytest.raises(RefusedError, match=r"a\.csv, line 3 and .*b\.jsonl, line 1"):
        Suite("acme", "dev", "shop", [Equals()], cases)


def test_the_host_reads_a_file_that_is_missing_or_empty_as_no_cases(tmp_path):
    path = tmp_path / "captured.json"
    assert digline.host.read_cases(path) == []
    for text, cases in ("[]", []), ('[{"id": "a"}]', [Case("a")]):
        path.write_text(text)
        assert digline.host.read_cases(path) == cases
