import asyncio
import json
import signal
import socket
import sys
from http.client import HTTPConnection

import httpx2
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from digline.cli import main
from digline.viewer import guards
from support.documents import BASELINE_FILE, case, document, dumps, lay_out, run_file
from support.pages import Page, viewing
from support.registers import REGISTER_FILE, day, entry, lines


def get(web, path, status=200, **query):
    response = web.get(path, params=query or None)
    assert response.status_code == status, response.text
    return Page(response.text)


def test_the_runs_come_newest_first_with_their_aggregates_and_dispositions(site):
    page, project = get(site, "/"), site.project
    assert page.text(project.latest).endswith(
        "▼ worse latest rejected staging — 125 — 0.800 -0.100"
    )
    assert page.text(project.earlier).endswith("✓ not worse lab — 125 — 0.950 +0.050")
    rows = [attrs["id"] for tag, attrs in page.elements if tag == "tr" and attrs]
    assert rows == [project.latest, project.earlier]
    assert "accuracy 0.800 -0.100" in page.text("trends")
    assert "quality 0.876 -0.020" in page.text("trends")
    assert "is not among these" in page.text("notes")
    assert "read-only" in site.line


def test_the_runs_can_be_filtered(site):
    assert "staging" not in get(site, "/", find="LAB").text("runs")
    assert "No run matches" in get(site, "/", find="nowhere").text("runs")


def test_a_comparison_is_the_report(site):
    project = site.project
    report = Page(project.digline("report", exits=1).stdout)
    for query in ({}, {"against": project.baseline}):
        page = get(site, "/compare", run=project.latest, **query)
        assert page.text("verdict") == report.text("verdict")
        assert page.rows("worse") == report.rows("worse")
        assert page.text("decision") == "In the register: rejected"


def test_cards_are_filtered_and_paged(site):
    def found(section="unchanged", **query):
        page = get(site, "/compare", run=site.project.latest, section=section, **query)
        return [row.split()[0] for row in page.rows(section)]

    pages = [found(start=start) for start in (0, 50, 100, 150)]
    assert list(map(len, pages)) == [50, 50, 20, 0]
    assert len({row for page in pages for row in page}) == 120
    assert found(case="STEADY-11") == [f"=steady-11{n}" for n in range(10)]
    assert found("worse", text="ALERT(1)</script") == ["▼refund"]
    assert found("worse", check="accuracy") == found("worse", group="other") == []
    page = get(site, "/compare", run=site.project.latest, check="accuracy")
    assert "accuracy 0.900 0.800" in page.text("aggregates") and not page.rows("worse")
    assert found("worse", case="steady") == []


def test_a_red_check_in_the_table_leads_to_its_cases(site):
    page = get(site, "/compare", run=site.project.latest, section="unchanged")
    links = [attrs.get("href") for tag, attrs in page.elements if tag == "a"]
    assert f"/compare?run={site.project.latest}&check=quality" in links


def test_another_run_than_the_baseline_gives_a_diff(site):
    page = get(site, "/compare", run=site.project.latest, against=site.project.earlier)
    assert "5 checks of 126 differ: 5 favour lab." in page.text("verdict")
    assert len(page.rows("differs")) == 5
    assert "Passes only in lab (0.900 | 0.300)" in page.rows("differs")[0]
    marks = [attrs["class"] for _, attrs in page.elements if "marks" in attrs.get("class", "")]
    assert marks == ["marks unchanged", "marks differs"]


def test_a_case_is_shown_in_every_run_oldest_first_with_its_samples(site):
    history = get(site, "/case/refund").text("history")
    places = [history.index(scores) for scores in ("0.750 0.85", "0.850 0.95", "0.250 0.35")]
    assert places == sorted(places)


def test_suspending_gives_a_line_to_paste(site):
    page = get(site, "/suspend/refund", reason="it's <down>")
    assert page.text("snippet") == "Case(id='refund', suspended=\"it's <down>\")"
    assert "Give the case this suspended in your suite" in page.text()


def test_the_locale_is_kept_by_links_and_unknown_ones_mean_english(site):
    page = get(site, "/", locale="it")
    assert page.text("runs").startswith("Esecuzioni")
    links = [attrs["href"] for tag, attrs in page.elements if tag == "a" and "lang" not in attrs]
    assert all("locale=it" in link for link in links)
    assert get(site, "/", locale="xx").text("runs").startswith("Runs")


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/", 200),
        ("GET", "/nowhere", 404),
        ("GET", "/case", 404),
        ("GET", "/case/unknown", 404),
        ("GET", "/suspend/unknown?reason=x", 404),
        ("GET", "/compare", 400),
        ("GET", "/compare?run=KEY&against=KEY", 400),
        ("GET", "/compare?run=KEY&against=absent", 404),
        ("GET", "/compare?run=KEY&start=-1", 400),
        ("GET", "/compare?run=KEY&section=unknown", 400),
        ("GET", "/compare?run=latest", 404),
        ("GET", "/compare?run=absent", 404),
        ("GET", "/compare?run=../../baselines/support", 400),
        ("GET", "/promote", 404),
        ("POST", "/promote", 404),
        ("POST", "/", 404),
        ("PUT", "/", 501),
        ("DELETE", "/promote", 501),
    ],
)
def test_each_answer_has_its_status_and_the_protective_headers(site, method, path, status):
    response = site.request(method, path.replace("KEY", site.project.latest))
    assert response.status_code == status
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert response.headers["cache-control"] == "no-store"
    assert response.headers["x-frame-options"] == "DENY"
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    assert "/promote" not in response.text


def test_reading_needs_the_token_of_the_printed_address(site):
    token, port = site.printed.split("?token=")[1], site.base_url.port
    latest = site.project.latest
    with httpx2.Client(base_url=site.base_url, trust_env=False) as stranger:
        for path in ("/", f"/compare?run={latest}", "/case/refund", "/suspend/refund", "/?token=é"):
            refused = stranger.get(path, headers={"Cookie": f"digline-view-{port}={token}"})
            assert refused.status_code == 403 and "set-cookie" not in refused.headers
            assert "acme" not in refused.text and latest not in refused.text
        opened = stranger.get("/compare", params={"run": latest, "token": token})
        assert opened.status_code == 200 and token not in opened.text
        assert stranger.get("/case/refund").status_code == 200


def test_another_sites_name_for_this_machine_is_refused(site):
    port = site.base_url.port
    assert site.get("/", headers={"Host": f"localhost:{port}"}).status_code == 200
    response = site.get("/", headers={"Host": f"other.test:{port}"})
    assert response.status_code == 403
    assert "acme" not in response.text


@pytest.mark.parametrize(
    ("bound", "host", "allowed"),
    [
        ("127.0.0.1", "[::1]:7373", True),
        ("127.0.0.1", "LOCALHOST:7373", True),
        ("127.0.0.1", "localhost", False),
        ("127.0.0.1", "localhost:7374", False),
        ("127.0.0.1", "192.0.2.1:7373", False),
        ("127.0.0.1", "localhost.other.test:7373", False),
        ("box.test", "box.test:7373", True),
        ("0.0.0.0", "192.0.2.1:7373", True),
        ("::", "[2001:db8::1]:7373", True),
        ("0.0.0.0", "box.test:7373", False),
    ],
)
def test_which_hosts_name_the_viewer(bound, host, allowed):
    assert guards.Address(bound, 7373).is_named_by(host) is allowed


def test_only_the_launched_browser_promotes_and_only_by_the_rules(project):
    def promoted_at():
        return json.loads((project.path / BASELINE_FILE).read_bytes())["created_at"]

    form, before = {"run": project.earlier, "replacing": project.baseline}, promoted_at()
    with viewing(project, "--allow-promote") as web:
        port = web.base_url.port
        assert web.post("/promote", data=form).status_code == 403
        assert web.get("/").status_code == 403
        assert web.get(web.printed.replace("launch=", "token=")).status_code == 403
        assert web.get("/?launch=wrong-é").status_code == 403
        launched = web.get(web.printed)
        assert (launched.status_code, launched.headers["location"]) == (303, "/")
        cookie = launched.headers["set-cookie"]
        assert cookie.startswith(f"digline-view-{port}=")
        assert cookie.endswith("; Path=/; HttpOnly; SameSite=Strict")
        assert web.printed.split("=")[1] not in cookie
        assert web.get(web.printed).status_code == 403

        for status, request in [
            (403, {"data": form, "headers": {"Origin": "http://other.test"}}),
            (403, {"data": form, "headers": {"Origin": "null"}}),
            (403, {"data": form, "headers": {"Origin": f"http://localhost:{port + 1}"}}),
            (403, {"data": form, "headers": {"Cookie": f"digline-view-{port}=guess"}}),
            (400, {"data": {"run": project.earlier}}),
            (400, {"content": b"run=\xff&replacing=none"}),
            (400, {"content": b"run=%ff&replacing=none"}),
            (400, {"content": iter([b"run=a&replacing=none"])}),
            (413, {"data": form | {"padding": "x" * 4096}}),
        ]:
            assert web.post("/promote", **request).status_code == status, request
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/promote", headers={"Content-Length": "many"})
        assert connection.getresponse().status == 400
        connection.close()

        refused = web.post("/promote", data=form | {"replacing": "none"})
        assert refused.status_code == 400
        assert "BaselineMovedError" in Page(refused.text).text("outcome")
        assert promoted_at() == before

        done = web.post("/promote", data=form, headers={"Origin": f"http://127.0.0.1:{port}"})
        assert done.status_code == 200
        assert f"The baseline is now {project.earlier}" in Page(done.text).text("outcome")
        assert "★ baseline" in Page(done.text).text(project.earlier)
        assert promoted_at() == "2026-03-05T10:00:00+00:00"


@pytest.mark.parametrize(("silence", "status"), [(60, 408), (0, 400)])
def test_a_form_that_never_arrives_whole_is_refused(monkeypatch, silence, status):
    async def receive():
        return await asyncio.sleep(silence, {"type": "http.disconnect"})

    monkeypatch.setattr(guards, "FORM_SECONDS", 0.01 if silence else 60)
    request = Request({"type": "http", "headers": [(b"content-length", b"9")]}, receive)
    with pytest.raises(HTTPException) as refusal:
        asyncio.run(guards.read_form(request))
    assert refusal.value.status_code == status


def test_the_store_is_read_anew_and_its_faults_stop_nothing(folder):
    key = lay_out(folder, document(case("a", None)))
    with viewing(folder) as web:
        assert get(web, "/").text(key).startswith("2026-03-09 11:20:31 UTC ? no answer latest")
        assert get(web, "/compare", run=key).text("verdict").startswith("No answer")
        assert len(get(web, "/compare", run=key, section="unjudged").rows("unjudged")) == 1

        for n in range(104):
            old = document(case("a", 0.5), created_at=f"2026-01-01T00:00:00.{n:06}+00:00")
            old["config_hash"] = "0" * 16
            folder.write(run_file(old), dumps(old).encode())
        folder.write(run_file(old), "{")
        folder.write(BASELINE_FILE, dumps(document(case("a", 0.5))).encode())
        folder.write(".digline/acme/register/support.jsonl", "<<<<<<<\n{}\n")
        page = get(web, "/", start=100)
        assert page.text("runs").count("older configuration") == 4
        assert "101 to 104 of 104" in page.text("runs")
        assert "left out, as unreadable: 1" in page.text("notes")
        assert "the register cannot be read" in page.text("notes")
        assert "1 file could not be read" in get(web, "/case/a").text()
        assert "101 to 105 of 105" in get(web, "/case/a", start=100).text("history")

        folder.write(BASELINE_FILE, "{")
        assert "the baseline cannot be read" in get(web, "/").text("notes")
        assert "baselines" in get(web, "/compare", 400, run=key).text()

        web.process.send_signal(signal.SIGINT)
        assert web.process.wait(30) == 0
        assert web.process.stdout.read() == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_register_that_links_out_of_the_store_is_not_read(project):
    decided = entry(day(1), "accepted", project.latest, project.baseline)
    link = project.path / REGISTER_FILE
    link.parent.mkdir()
    link.symlink_to(project.write("outside.jsonl", lines(decided)))
    with viewing(project) as web:
        page = get(web, "/")
    assert "accepted" not in page.text("runs")
    assert "outside the store" in page.text("notes")


def test_a_port_in_use_is_refused(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port 0" in project.refused("view", "--port", str(taken.getsockname()[1]))


def test_a_missing_extra_is_named(project, monkeypatch, capfd):
    monkeypatch.chdir(project.path)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["view", "--suite", "suite.py"]) == 64
    assert 'pip install ".[view]"' in capfd.readouterr().err


PRICED = """
    import os

    from digline.core import Contains, Usage
    from digline.run import Case, Response, Suite

    TIMES = int(os.environ.get("TIMES", 1))


    def target(case):
        answer = "Sorry, no." if TIMES > 1 else "Sorry, yes."
        spent = {"cost_usd": 0.002 * TIMES, "latency_ms": 100 * TIMES, "usage": Usage(30, 10)}
        return Response(answer, **spent)


    cases = [Case(f"c{n}", group="ab"[n % 2]) for n in range(8)]
    suite = Suite("acme", "test", "support", [Contains("yes")], cases, record_responses=True)
"""


def test_cost_tokens_and_latency_are_in_the_list_the_trends_the_report_and_the_diff(folder):
    def run(model, times):
        return folder.json("run", "--json", "--meta", f"model={model}", env={"TIMES": times})["key"]

    folder.write("suite.py", PRICED)
    folder.digline("promote", "--run", run("first", "1"))
    small, large = run("small", "1"), run("large", "5")
    usage = (
        "cost per answer $0.002 $0.01 ×5.0 tokens per answer 40 40 0% latency, median 100 ms 500"
    )
    with viewing(folder) as web:
        home, report = get(web, "/"), get(web, "/compare", run=large)
        diff = get(web, "/compare", run=large, against=small)
        in_group = get(web, "/compare", run=large, group="b")
    assert "▼ worse" in home.text(large) and home.text(large).endswith("8 $0.08")
    assert "✓ not worse" in home.text(small) and home.text(small).endswith("8 $0.016")
    assert "cost per answer $0.01 ×5.0" in home.text("trends")
    assert "latency, median 500 ms ×5.0" in home.text("trends")
    assert usage in report.text("summary") and usage in diff.text("usage")
    assert "▼ a · contains 1.000 0.000 -1.000 4 0" in report.text("groups")
    assert [card.split()[0] for card in in_group.rows("worse")] == ["▼c1", "▼c3", "▼c5", "▼c7"]
    assert "small scores higher on contains" in diff.text("verdict")
    assert "contains 1.000 0.000 -1.000" in diff.text("means")
    assert "small Sorry, yes. large Sorry, no." in diff.rows("differs")[0]
