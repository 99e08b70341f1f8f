"""The installed programs where UTF-8 is not the default, on a project that was made in UTF-8."""

import json
import shutil
import sys

import pytest

from support.pages import viewing
from support.sessions import junit_cases
from targets.mock_apis import Server

# Under these, an `open` that leaves its encoding to the locale is an error.
STRICT = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "error::EncodingWarning"}
C_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
CP1252 = {"PYTHONIOENCODING": "cp1252"}
SUITE = "prove è/suite.py"
WORSE = "図書館 · così · Went from passing to failing (1.000000 → 0.000000)"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the C locale is Linux's")


def shown(text, encoding):
    return text.encode(encoding, "backslashreplace").decode(encoding)


@pytest.mark.parametrize(
    ("env", "encoding"), [(C_LOCALE, "ascii"), (CP1252, "cp1252")], ids=["C", "cp1252"]
)
def test_reading_commands(project, clean, env, encoding):
    def output(*words, exits, encoding=encoding):
        done = project.call("digline", *words, exits=exits, env=env | STRICT, encoding=encoding)
        assert done.stderr == ""
        return done.stdout

    assert shown("図書館 · così · 1.000 → 0.000", encoding) in output(
        "compare", "--env", "qualità", exits=1
    )
    assert shown(WORSE, encoding) in output("explain", exits=1)
    assert shown("図書館 · così", encoding) in output("diff", clean.approved, "latest", exits=0)
    assert shown("qualità", encoding) in output("list", exits=0)
    assert "rejected" in output("log", exits=0)
    assert "図書館" in output("report", exits=1, encoding="utf-8")
    answer = json.loads(output("compare", "--json", "full", exits=1, encoding="utf-8"))
    assert [row["case_id"] for row in answer["deltas"]] == ["lunedì", "図書館"]
    assert not answer["stale"]


def test_what_is_written_in_the_c_locale_is_what_utf8_would_write(project, clean):
    def done(*words, exits=0):
        return project.call("digline", *words, exits=exits, env=C_LOCALE | STRICT).stdout

    def stored(key):
        run = json.loads((project.path / f".digline/acme/runs/bar/{key}.json").read_bytes())
        return [run[name] for name in ("artifacts", "pinned", "environment", "config_hash")]

    assert stored(done("run").strip()) == stored(clean.approved)
    done("compare")
    done("register", "--run", "latest", "--disposition", "accepted")
    with (project.path / "prove è/però.txt").open("ab") as prompt:
        prompt.write(b"Be brief.")
    pin = "--accepting-pin", "prove è/però.txt"
    done("promote", "--run", done("run").strip(), "--replacing", clean.approved, *pin)
    done("rejudge", "--run", clean.worse)
    done("report", "--out", "così.html", exits=1)
    assert "図書館" in (project.path / "così.html").read_text("utf-8")
    assert "0 refused" in done("migrate")
    assert "removed its replay" in done("delete", "--run", clean.worse)
    assert "wrote suite.py" in done("init")


@pytest.mark.parametrize("env", [C_LOCALE, CP1252], ids=["C", "cp1252"])
def test_the_plugin(project, env):
    project.write("pytest.ini", f"[pytest]\ndigline_suites = '{SUITE}'")
    words = "-pdigline", "--junit-xml=junit.xml", f"{SUITE}::図書館::così"
    alone = env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    out = project.call("pytest", *words, exits=1, env=alone, errors="replace").stdout
    assert "older than the suite" not in out
    assert "\n  Went from passing to failing" in out
    ((name, (tag, text)),) = junit_cases("junit.xml").items()
    assert (name, tag) == (("prove è.suite.図書館", "così"), "failure")
    assert text.startswith("digline: 図書館 · così\n")


def test_the_viewer(project, monkeypatch):
    for name, value in C_LOCALE.items():
        monkeypatch.setenv(name, value)
    shutil.copytree(project.path / "prove è", project.path, dirs_exist_ok=True)
    with viewing(project) as web:
        assert "qualità" in web.get("/").text


def test_a_toml_suite_from_windows_through_the_command_and_the_plugin(project):
    toml = """
        [suite]
        tenant = "acme"
        environment = "dev"
        name = "web"
        cases = "città.csv"
        artifacts = ["però.txt"]

        [target]
        type = "http"
        url = "URL"
        output_path = "risposta.è"
        body = { text = "case.vars.question" }

        [[assertions]]
        type = "contains"
        needle = '''caffè\nlatte'''
    """
    suite = {"suite": "prove è/Web.TOML"}
    env = C_LOCALE | {"NO_PROXY": "127.0.0.1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with Server() as server:
        saved = toml.replace("URL", server.url).replace("\n", "\r\n").encode("utf-8-sig")
        project.write(suite["suite"], saved)
        server.answers({"risposta": {"è": "caffè\nlatte"}})
        project.run_and_promote(env=env | STRICT, **suite)
        assert {post.json["text"] for post in server.posts} == {"Un caffè?", "コーヒー?"}
        server.answers({"risposta": {"è": "tè"}})
        flags = "-pdigline", "--digline-run", "--digline-root=.", "--digline-suite", suite["suite"]
        assert "2 failed in" in project.call("pytest", *flags, exits=1, env=env).stdout
