import csv
import dataclasses
import io
import json
import pickle

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from digline.core import RefusedError
from digline.run import Calibration, Case, ReviewedAnswer, read_cases

TWO = [
    Case("007", {"question": "Quando aprite, di lunedì?"}, expected="hours"),
    Case("008", {"question": "NA"}),
]
CLEAN = 'id,question,expected\n007,"Quando aprite, di lunedì?",hours\n008,NA,\n'
ENTRIES = [
    {"id": "007", "vars": {"question": "Quando aprite, di lunedì?"}, "expected": "hours"},
    {"id": "008", "vars": {"question": "NA"}},
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cases(path)

    return read


def saved(delimiter, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **options).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


SPREADSHEETS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": saved(";"),
    "tabs": saved("\t"),
    "all quoted": saved(";", quoting=csv.QUOTE_ALL),
    "sep line": "\ufeffsep=;\r\n" + saved(";"),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "empty columns after": CLEAN.replace("\n", ",,\n"),
    "empty column before": "".join(f",{line}" for line in CLEAN.splitlines(keepends=True)),
    "header in capitals": CLEAN.replace("id,question,expected", "ID,QUESTION,Expected"),
    "padded header": CLEAN.replace("id,question,expected", " Id , Question ,expected "),
    "typed by hand": 'id, question, expected\n007, "Quando aprite, di lunedì?", hours\n008, NA,',
    "title": "Opening hours;;\nExported on Monday;;\n;;\n" + saved(";"),
    "header repeated": CLEAN.replace("008", "id,question,expected\n008"),
}


@pytest.mark.parametrize("text", SPREADSHEETS.values(), ids=SPREADSHEETS)
def test_a_spreadsheet_reads_like_the_clean_file(read, text):
    assert read(text) == TWO


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.json", json.dumps(ENTRIES)),
        ("CASES.JSON", "\ufeff" + json.dumps(ENTRIES, indent=2).replace("\n", "\r\n")),
        ("cases", json.dumps(ENTRIES)),
        ("cases.jsonl", "\n".join(map(json.dumps, ENTRIES))),
        ("cases.ndjson", "\ufeff" + "\r\n \r\n".join(map(json.dumps, ENTRIES)) + "\r\n"),
        ("cases.tsv", saved("\t")),
        ("cases.txt", saved("\t")),
    ],
)
def test_every_format_gives_the_same_cases(read, name, text):
    assert read(text, name) == TWO


def test_every_field_can_be_a_column(read):
    calibration = {"output": "Shut.", "check": "tone", "low": 0.1, "high": 0.4, "input": "Open?"}
    reviewed = {"output": "Shut.", "check": "tone", "good": False, "input": "Open?"}
    out = io.StringIO()
    csv.writer(out).writerows(
        [
            [*(field.name for field in dataclasses.fields(Case) if field.name != "expected"), "q"],
            ["a", '{"n": 2}', '["x", "y"]', '{"k": 1}', "", "Positive", "eu", "FALSE", "", "", "1"],
            ["b", "", "[1] One passage.", "", "flaky", "", "", "TRUE", "", "", ""],
            ["c", "", "", "", "", "", "", "", json.dumps(calibration), "", ""],
            ["d", "", "", "", "", "", "", "", "", json.dumps(reviewed), ""],
        ]
    )
    assert read(out.getvalue()) == [
        Case("a", {"q": "1", "n": 2}, None, ("x", "y"), {"k": 1}, label="positive", group="eu"),
        Case("b", {"q": ""}, context=("[1] One passage.",), suspended="flaky", canary=True),
        Case("c", {"q": ""}, calibration=Calibration(**calibration)),
        Case("d", {"q": ""}, reviewed_answer=ReviewedAnswer(**reviewed)),
    ]


def test_a_variable_answers_to_its_name_in_any_letter_case(read):
    (case,) = pickle.loads(pickle.dumps(read("id,Question,userName\na,Why?,kim\n")))
    assert case.vars == {"question": "Why?", "userName": "kim"}
    assert (case.vars["Question"], case.vars.get("USERNAME")) == ("Why?", "kim")
    assert "QUESTION" in case.vars
    assert case.vars.get("answer", "none") == "none"
    with pytest.raises(KeyError):
        case.vars["answer"]


def test_a_quoted_line_break_is_one_newline_however_the_file_was_saved(read):
    assert read('id,q\r\na,"one\r\ntwo\nthree"\r\n')[0].vars == {"q": "one\ntwo\nthree"}


@pytest.mark.parametrize(
    "no", ["FALSE", "No", " 0 ", "0.0", "n", "FALSCH", "NaN", "null", "N/A", ""]
)
def test_no_is_not_a_reason_to_suspend(read, no):
    entries = [{"id": "a", "suspended": no}, {"id": "b", "suspended": "no stock"}]
    for cases in (
        read(f"id,suspended,canary\na,{no},{no}\nb,no stock,\n"),
        read(json.dumps(entries), "c.json"),
    ):
        assert cases == [Case("a"), Case("b", suspended="no stock")]


@pytest.mark.parametrize("no", [False, 0, float("nan")])
def test_nor_is_a_false_or_missing_value(read, no):
    assert read(json.dumps({"id": "a", "suspended": no}), "c.jsonl") == [Case("a")]
    assert Case("a", suspended=no).calls_target


@pytest.mark.parametrize("word", ["NaN", "nan", "None", "null", "NULL", "#N/A", "\\N", "<NA>"])
def test_a_word_for_a_missing_value_is_an_empty_cell_unless_it_is_quoted(read, word):
    text = f'id,q,context,expected\na,{word},{word},{word}\nb,"{word}",,\nc,{word} left,,\n'
    assert read(text) == [
        Case("a", {"q": ""}, expected=word),
        Case("b", {"q": word}),
        Case("c", {"q": f"{word} left"}),
    ]


def test_nan_in_json_is_null(read):
    assert read('{"id": "a", "vars": {"q": NaN}, "expected": NaN}', "c.jsonl") == [
        Case("a", {"q": None})
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('id,q\na,"Hello\nthere, Ada"\n', "Hello\nthere, Ada"),
        ('id\tq\n"a"\t"x\nb\ty"\n', "x\nb\ty"),
        ('id\tq\na\tIs it 27" or "32"?\n', 'Is it 27" or "32"?'),
    ],
)
def test_quotes_that_join_no_rows_are_read(read, text, cell):
    assert read(text) == [Case("a", {"q": cell})]


def test_a_cell_may_be_long(read):
    assert read("id,q\na," + "x" * 500_000)[0].vars == {"q": "x" * 500_000}


def test_json_keeps_its_types_and_null_is_unset(read):
    entry = {"id": 41, "vars": {"n": 1, "x": 1.0}, "expected": {"a": [1]}, "context": None}
    entry |= dict.fromkeys(["metadata", "suspended", "label", "group", "canary"])
    (case,) = read(json.dumps([entry]), "cases.json")
    assert repr(case) == repr(Case("41", {"n": 1, "x": 1.0}, {"a": [1]}))


def test_a_line_separator_inside_a_string_does_not_end_a_json_line(read):
    assert read('{"id": "a\u2028b"}\n{"id": "\\ud83d"}', "c.jsonl") == [
        Case("a\u2028b"),
        Case("\ud83d"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "id,q\na,1\nb\n", "c.csv, line 3: the row has 1 of the header's 2 cells"),
        ("c.csv", 'id,q\na,"1\n2"\n\nb,x,y\n', "c.csv, line 5: cell 3 is under no column name"),
        ("c.csv", ",id\nx,a\n", "line 2: cell 1 is under no column name"),
        ("c.csv", 'id,q\na,"open\nb,2\n', "line 2: a quoted cell in this row does not end"),
        ("c.tsv", 'id\tq\te\na\t"Why\t1\nb\tHow\t2\nc\t27"\t3\n', "line 2: a quote joins 3 rows"),
        ("c.csv", 'q,id\nWho,z\n"Why,a\n\n27",b\n', "line 3: a quote joins 2 rows"),
        ("c.csv", 'id, q\na, "Why\nb, 27"\n', "line 2: a quote joins 2 rows"),
        ("c.csv", 'id,q\na,"\nb,"\n', "line 2: a quote joins 2 rows"),
        ("c.csv", 'id,vars\na,"{""q"": 1, ""q"": 2}"\n', "column `vars`: the key `q` is repeated"),
        ("c.json", '[{"id": "a"},\n\n{"id": "b", "id": "c"}]', "line 3: the key `id` is repeated"),
        ("c.jsonl", '\n{"id": "a", "vars": {"q": 1, "q": 2}}', "line 2: the key `q` is repeated"),
        ("c.csv", "id,q\na,1\nb,2\na,3\n", "line 4: the id 'a' is repeated from line 2"),
        ("c.csv", "id,q\n,1\n", "line 2: a case has an empty id"),
        ("c.csv", "Title\nid,Q,q\n", "line 2: two columns are named `q`"),
        ("c.csv", "id,canary\na,perhaps\n", "line 2: column `canary`: write true or false"),
        ("c.csv", "id,label\na,good\n", "line 2: column `label`: write positive or negative"),
        ("c.csv", "id,metadata\na,x\n", "column `metadata`: the cell must be a JSON object"),
        ("c.csv", 'id,q,vars\na,1,"{""q"": 2}"\n', "`q` is both a column and in `vars`"),
        ("c.csv", "id,q\n", "c.csv holds no cases"),
        ("c.csv", "id,q\r\na,1\r\nb,è\r\n".encode("cp1252"), "is not UTF-8 (byte 13), on line 3"),
        ("c.csv", "id,q\n".encode("utf-16"), 'save it as "CSV UTF-8"'),
        ("c.json", b'\xef\xbb\xbf["\xff"]', "c.json is not UTF-8 (byte 5), on line 1"),
        ("c.json", "", "c.json holds no cases"),
        ("c.json", "[]", "c.json holds no cases"),
        ("c.json", '{"faq": [{"q": "a"}]}', "c.json: the file must be one array"),
        ("c.json", '[\n{"id": "a",}]', "c.json: not JSON at line 2, column"),
        ("c.json", '{"id": "a"}\n\n{"id": "a"}', "line 3: the id 'a' is repeated from line 1"),
        ("c.json", "[" * 100_000, "c.json: "),
        ("c.json", '[{"id": "a"}, "b"]', "c.json, entry 2: a case must be an object"),
        ("c.json", '[{"id": 41}, {"id": "41"}]', "entry 2: the id '41' is repeated from entry 1"),
        ("c.json", '[{"id": true}]', "`id` must be a string, not a boolean"),
        ("c.json", '[{"q": "a"}, {"q": "a"}]', "entry 2: it is the same as entry 1"),
        ("c.json", '[{"id": "a", "expcted": "x"}]', "`expcted`. Did you mean `expected`?"),
        ("c.json", '[{"id": "a", "context": 7}]', "`context` must be an array of strings"),
        ("c.json", '[{"id": "a", "context": [1]}]', "`context` must be an array of strings"),
        ("c.json", '[{"id": "a", "canary": "no"}]', "`canary` must be true or false"),
        ("c.json", '[{"id": "a", "expected": [{"role": "user"}]}]', "`expected` must be a string"),
        ("c.json", '[{"id": "a", "expected": ""}]', "entry 1: case 'a' has an empty `expected`"),
        ("c.json", '[{"id": "a", "calibration": 1}]', "`calibration` must be an object"),
        ("c.json", '[{"id": "a", "calibration": {"low": 0.1}}]', "`output`, `check`, `high`"),
        ("c.jsonl", '{"id": "a"}\n\n{"id": "b"\n', "c.jsonl, line 3: not JSON at column 11"),
        ("c.jsonl", '{"id": "a"}\n{"id": "b", "vars": []}', "line 2: `vars` must be an object"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_the_file_and_the_place(read, name, content, message):
    with pytest.raises(RefusedError) as refusal:
        read(content, name)
    assert message in str(refusal.value)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(RefusedError, match=r"cannot read .*nowhere\.csv"):
        read_cases(str(tmp_path / "nowhere.csv"))


CELLS = st.text(st.sampled_from('ab,;\t|"\n 0é\u2028\\'), max_size=12)


@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_saves_comes_back(tmp_path_factory, rows, delimiter, quoting):
    if quoting == csv.QUOTE_MINIMAL:
        # Lines that are each a whole row cannot be told from stray quotes, and are refused.
        assume(not any("\n" in a + b and (a + b).count(delimiter) >= 2 for a, b in rows))
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerow(["left", "id", "right"])
        writer.writerows((left, f"0{n}", right) for n, (left, right) in enumerate(rows))
    assert read_cases(path) == [
        Case(f"0{n}", {"left": left, "right": right}) for n, (left, right) in enumerate(rows)
    ]
