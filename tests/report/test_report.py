import os
import stat
from base64 import b64encode
from dataclasses import replace
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from digline.core import compare
from digline.report import case_history, render_html, render_run_html, suspension_snippet
from digline.report.text_diff import edit_lines
from digline.run import Case
from support.documents import baseline, case, document, lay_out, parsed, suspended, verdict
from support.pages import Page, answered, files


def html_of(now, before, locale="en"):
    run, reference = parsed(now), parsed(before)
    return render_html(compare(run, reference), run, reference, locale=locale, declared=None)


def page_of(now, before, locale="en"):
    return Page(html_of(now, before, locale))


@pytest.mark.parametrize(
    ("now", "code", "state", "title"),
    [
        ([case("a", 0.8), case("c", 0.6, canary=True)], 0, "good", "Not worse"),
        ([case("a", 0.2), case("c", 0.6, canary=True)], 1, "bad", "Worse than the reference"),
        ([case("a", 0.8), case("c", 0.9, canary=True)], 1, "bad", "A canary moved"),
        ([case("a", None), case("c", None, canary=True)], 2, "unsure", "No answer"),
    ],
)
def test_the_verdict_follows_the_exit_code(folder, now, code, state, title):
    lay_out(folder, document(*now), baseline(case("a", 0.8), case("c", 0.6, canary=True)))
    page = Page(folder.digline("report", exits=code).stdout)
    assert page.text("verdict").startswith(title)
    assert page.attributes("verdict")["class"] == f"verdict {state}"


def test_a_stale_run_is_no_answer_as_latest_and_a_notice_by_key(folder):
    key = lay_out(folder, document(case("a", 0.8)), baseline(case("a", 0.8)))
    folder.edit("suite.py", 'Contains("x")', 'Contains("y")')
    assert "older than the suite" in Page(folder.digline("report", exits=2).stdout).text("verdict")
    page = Page(folder.digline("report", "--run", key).stdout)
    assert page.text("verdict").startswith("Not worse")
    assert "older than the suite" in page.text()


def test_every_case_is_in_one_section():
    band = {"check": "quality", "assertion_id": verdict(0)["assertion_id"], "low": 0.4, "high": 0.6}

    def accuracy(score, considered):
        metadata = {"considered": considered, "errored_excluded": 5 - considered}
        return [verdict(score, "accuracy", "acc", metadata=metadata)]

    now = [case("up", 0.9), case("same", 0.7), case("broken", None, error_kind="raised")]
    now += [case("added", 0.2), suspended("paused"), case("edited", verdict(0.7, check_id="new"))]
    before = [case(name, 0.7) for name in ("up", "same", "broken", "gone", "paused", "edited")]
    page = page_of(
        document(*now, case("scale", 0.9, calibration=band), aggregate=accuracy(0.6, 4)),
        baseline(*before, case("scale", 0.5, calibration=band), aggregate=accuracy(0.9, 5)),
    )
    expected = {
        "worse": [],
        "unjudged": ["?broken"],
        "edited": ["≠edited"],
        "suspended": ["‖paused"],
        "dropped": ["−gone"],
        "added_or_removed": ["+added"],
        "improved": ["▲up"],
        "unchanged": ["=same"],
        "calibration": ["!scale"],
    }
    assert {name: [row.split()[0] for row in page.rows(name)] for name in expected} == expected
    closed = {name for name in list(expected)[1:] if "open" not in page.attributes(name)}
    assert closed == {"added_or_removed", "improved", "unchanged"}
    assert "The target raised an error." in page.text("unjudged")
    assert "the endpoint is down" in page.text("suspended")
    assert "quality 0.700 → 0.700" in page.text("edited")
    assert "≠ accuracy 0.900 0.600 0.500 4 Measured over 4 cases" in page.text("aggregates")
    assert "the judge said so" in page.text("aggregates")


def test_a_check_has_its_chart_and_its_mean_change():
    page = page_of(
        document(case("a", 0.25), case("b", 0.5), case("c", 1.0)),
        baseline(case("a", 0.75), case("b", 0.5), case("c", 0.9)),
    )
    paths = {attrs.get("class"): attrs["d"] for tag, attrs in page.elements if tag == "path"}
    # The square is 200 wide, and its y runs downwards.
    starts = {
        name: paths[f"marks {name}"].split("m")[0]
        for name in ("regressed", "unchanged", "improved")
    }
    assert starts == {"regressed": "M150 150", "unchanged": "M100 100", "improved": "M180 0"}
    assert "0.717 → 0.583 (-0.133, 95% interval -0.497 to +0.230)" in page.text("checks")
    assert "The mean did not clearly move." in page.text("checks")
    assert page.text("summary").endswith("▼ quality 0.717 0.583 -0.133 1 1")


def test_a_check_that_rose_as_far_as_it_fell_may_be_red_from_noise():
    page = page_of(
        document(case("a", 0.6), case("b", 0.9)), baseline(case("a", 0.7), case("b", 0.8))
    )
    assert "quality may be red from noise alone" in page.text("verdict")


def test_a_red_paired_gate_has_its_row_and_the_cases_that_fell():
    gates = [{"assertion_id": verdict(0)["assertion_id"], "alpha": 0.01, "min_drop": 0.01}]
    gates[0]["max_case_drop"] = None
    page = page_of(
        document(*(case(f"c{n}", 0.75) for n in range(30)), gates=gates),
        baseline(*(case(f"c{n}", 0.8) for n in range(30)), gates=gates),
    )
    assert "▼ quality[paired] 0.800 0.750 — 30 Over 30 cases" in page.text("aggregates")
    assert len(page.rows("worse")) == 30
    assert "0.800 → 0.750" in page.rows("worse")[0]
    assert "The mean clearly fell." in page.text("checks")


def test_files_settings_and_rules_that_changed_are_shown():
    def model(name):
        return {"values": {"provider": "p", "model": name, "base_url": "http://inner.test"}}

    page = page_of(
        document(
            case("a", verdict(0.8, threshold=0.3)),
            artifacts=files(prompt="Hello.\r\nBe brief, and kind.\r\n", extra="More."),
            pinned=["prompt.md"],
            target_config=model("small"),
            git_commit="abcdef0123456789-dirty",
        ),
        baseline(
            case("a", 0.8),
            artifacts=files(prompt="Hello.\nBe thorough, and kind.\n"),
            target_config=model("large"),
        ),
    )
    assert page.text("files").endswith(
        "extra.md added 1 + More. prompt.md changed pinned "
        "1 Hello. 2 − Be thorough, and kind. 2 + Be brief, and kind."
    )
    assert "model large small changed" in page.text("target")
    assert "inner.test" not in page.text()
    assert "quality · threshold 0.5 → 0.3 (loosened)" in page.text("rules")
    assert "abcdef012345 with uncommitted changes" in page.text("origin")


def test_an_edit_at_the_end_of_a_long_line_is_not_cut_away():
    start = "word " * 5000
    sides = (files(prompt=f"{start}{end}") for end in ("never", "always"))
    page = page_of(document(artifacts=next(sides)), baseline(artifacts=next(sides)))
    assert "word always" in page.text("files")
    assert "word never" in page.text("files")


def test_an_edit_leaves_out_the_lines_far_from_any_change():
    old = list(map(str, range(1, 31)))
    lines = edit_lines("\n".join(old), "\n".join([*old[:9], "x", *old[10:20], *old[21:]]))
    numbers = [0, 7, 8, 9, 10, 10, 11, 12, 13, 0, 18, 19, 20, 21, 21, 22, 23, 0]  # 0 is a gap
    assert [line.number for line in lines] == numbers


@given(*[st.lists(st.text("ab ", min_size=1, max_size=4), max_size=3)] * 2)
def test_an_edit_holds_both_texts(old, new):
    lines = edit_lines("\n".join(old), "\n".join(new))
    for hidden, side in (("added", old), ("removed", new)):
        shown = [line.head + line.changed + line.tail for line in lines if line.kind != hidden]
        assert shown == ([] if old == new else side)


def test_without_a_baseline_the_run_is_shown_alone(folder):
    cases = case("low", 0.4), case("lowest", 0.1, responses=answered("No.")), case("fine", 1.0)
    lay_out(folder, document(*cases, suspended("paused")))
    page = Page(folder.digline("report").stdout)
    assert page.text("verdict").startswith("Not compared There is no baseline")
    assert page.text("verdict").endswith("2 failing ‖ 1 suspended ✓ 1 passing")
    assert [row.split()[0] for row in page.rows("failing")] == ["✕lowest", "✕low"]
    assert "Answer No. ✕ quality 0.100 below 0.500" in page.rows("failing")[0]
    assert "Mean 0.500, threshold 0.500. Failing: 2 of 3." in page.text("checks")


def test_a_run_alone_that_could_not_be_judged_exits_2(folder):
    lay_out(folder, document(case("a", None), case("b", 0.9)))
    assert Page(folder.digline("report", exits=2).stdout).text("verdict").startswith("No answer")


def test_the_page_is_in_italian_and_utf_8_whatever_the_terminal(folder):
    lay_out(folder, document(case("città", 0.1)), baseline(case("città", 0.9)))
    legacy = {"PYTHONIOENCODING": "cp1252"}
    page = Page(folder.digline("report", "--locale", "it", exits=1, env=legacy).stdout)
    assert page.elements[0] == ("html", {"lang": "it"})
    assert page.text("verdict").startswith("Peggio del riferimento")
    assert "città ▼ quality 0.900 → 0.100 sotto 0.500" in page.text("worse")


def _holding(text):
    def side(make, score):
        named = verdict(score, f"n{text}", reason=f"r{text}")
        calls = [{"tool": f"t{text}", "arguments": f"a{text}", "result": f"r{text}"}]
        [response] = answered(f"{text}.{score * 10:.0f}", f"q{text}")
        response |= {"tool_calls": calls, "context": [f"c{text}"]}
        return make(
            case(f"i{text}", named, responses=[response], group=f"g{text}"),
            aggregate=[named],
            artifacts={
                f"f{text}": {"sha": str(score), "text": f"t{score}{text}".replace("\n", "")}
            },
            environment=f"e{text}",
            git_commit=f"g{text}",
            metadata={text: [text]},
            target_config={"values": {"provider": "p", "model": f"{score}{text}", f"k{text}": 1}},
        )

    return side(document, 0.1), side(baseline, 0.9)


MARKUP = ["<script>", "</pre>", "</svg>", "</title>", '"', "'", "&amp;", "{n}", "{{7}}", "<!--"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=2), max_size=5).map("".join))
def test_users_text_adds_no_element_or_attribute(text):
    def outline(text):
        now, before = _holding(text)
        pages = page_of(now, before), Page(render_run_html(parsed(now), locale="en"))
        return [(tag, list(attrs)) for page in pages for tag, attrs in page.elements]

    assert outline(text) == outline("plain")


def test_characters_that_hide_or_reorder_text_are_spelt_out():
    html = html_of(*_holding("\x1b\x85\u202e\U000e0041"))
    assert "r&#x1b;&#x85;\\u202e\\U000e0041" in html
    assert not set("\x1b\x85\u202e\U000e0041") & set(html)


def test_the_page_is_self_contained_and_always_the_same():
    html = html_of(*_holding("https://example.test/"))
    assert html == html_of(*_holding("https://example.test/"))
    page = Page(html)
    assert not {"link", "img", "iframe"} & {tag for tag, _ in page.elements}
    assert [attrs for tag, attrs in page.elements if tag == "script"] == [{}]
    script = html.split("<script>")[1].split("</script>")[0]
    [policy] = (attrs["content"] for _, attrs in page.elements if "http-equiv" in attrs)
    digest = b64encode(sha256(script.encode()).digest()).decode()
    assert policy == f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    targets = {attrs["href"] for _, attrs in page.elements if "href" in attrs}
    assert targets == {"#worse", "#summary", "#files"}
    assert "url(" not in html


def test_unremarkable_cases_are_capped_and_regressions_are_not():
    page = page_of(
        document(*(case(f"c{n}", 0.1 if n < 300 else 0.9) for n in range(1000))),
        baseline(*(case(f"c{n}", 0.9) for n in range(1000))),
    )
    assert (len(page.rows("worse")), len(page.rows("unchanged"))) == (300, 200)
    assert "200 of 700 are shown" in page.text("unchanged")


def test_the_page_stays_under_5_mb_whatever_the_run_holds():
    long = '"' * 4100  # each takes five bytes on the page

    def side(make, score):
        return make(
            *(
                case(
                    f"{n}{long}",
                    verdict(score, f"{n}{long}", str(n), reason=long),
                    responses=answered(long, long),
                )
                for n in range(400)
            ),
            artifacts=files(prompt="\n".join(f"{score}{long}{n}" for n in range(100))),
        )

    html = html_of(side(document, 0.1), side(baseline, 0.9))
    assert len(html.encode()) < 5_000_000
    page = Page(html)
    assert f"{len(page.rows('worse'))} of 400 are shown" in page.text("worse")
    assert len(page.rows("worse")) >= 6
    assert "more characters" in page.rows("worse")[0]


def test_out_is_replaced_whole_and_keeps_its_mode(folder):
    lay_out(folder, document(case("a", 0.1)), baseline(case("a", 0.9)))
    out = folder.write("out/report.html", "old")
    out.chmod(0o600)
    with out.open(encoding="utf-8") as reader:
        assert folder.digline("report", "--out", "out/report.html", exits=1).stdout == ""
        assert reader.read() == "old"
    assert out.read_text("utf-8") == folder.digline("report", exits=1).stdout
    assert (os.listdir(out.parent), stat.S_IMODE(out.stat().st_mode)) == (["report.html"], 0o600)


def test_out_may_be_a_link_or_a_pipe(folder):
    lay_out(folder, document(case("a", 0.9)))
    real = folder.write("real.html", "old")
    (folder.path / "link.html").symlink_to(real)
    folder.digline("report", "--out", "link.html")
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8") as pipe:
        folder.digline("report", "--out", f"/dev/fd/{writing}", pass_fds=[writing])
        os.close(writing)
        assert pipe.read() == real.read_text("utf-8")


def test_an_unwritable_out_is_refused_by_name(folder):
    lay_out(folder, document(case("a", 0.9)))
    assert "--out absent/r.html cannot be written" in folder.refused(
        "report", "--out", "absent/r.html"
    )


def test_a_case_history_has_an_entry_for_each_run_oldest_first():
    run = parsed(document(case("a", 0.7)))
    runs = [
        ("third", replace(parsed(document(suspended("a"))), created_at="2026-05-01")),
        ("second", run),
        ("first", replace(run, created_at="2026-01-01", results=())),
    ]
    history = case_history(runs, "a")
    assert [(e.run_key, e.present, e.suspended) for e in history.entries] == [
        ("first", False, None),
        ("second", True, None),
        ("third", True, "the endpoint is down"),
    ]
    assert history.scores("quality") == (None, 0.7, None)


def test_a_suspension_snippet_declares_that_case():
    made = eval(suspension_snippet("it's", 'flaky "x"\n\\'), {"Case": Case})
    assert made == Case(id="it's", suspended='flaky "x"\n\\')
