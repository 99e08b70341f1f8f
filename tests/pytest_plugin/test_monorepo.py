"""Two services that each have an `app`: every suite and every test gets its own."""

import pytest

from support.folder import Folder

SUITE = """\
import sys
from pathlib import Path

from digline.core import Contains
from digline.run import Case, Response, Suite

SRC = str(Path(__file__).with_name("src"))
{top}

def target(case):
    {inside}
    return Response(app.NAME)

suite = Suite("acme", "ci", "{name}", [Contains("{name}")], [Case("one")])
"""
TEST = """\
import sys
{top}

def test_it_keeps_its_own():
    before = app
    {inside}
    assert again is before and again.NAME == "billing"
"""
TO_SRC = "sys.path.insert(0, SRC); "
# Where a service's `app` is, and the suite's import at its top and inside its target.
LAYOUTS = {
    "beside": ("app.py", "import app", "pass"),
    "lazy": ("app.py", "", "import app"),
    "package": ("app/__init__.py", "import app", "pass"),
    "namespace": ("app/core.py", "from app import core as app", "pass"),
    "src": ("src/app.py", TO_SRC + "import app", "pass"),
    "src, lazy": ("src/app.py", TO_SRC, "import app"),
    "through a shared module": ("app.py", "import shared as app", "pass"),
}
ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": "lib"}


def services(path, file, top, inside):
    """Billing's test imports billing's `app` as pytest collects it, before any suite loads."""
    folder = Folder(path)
    folder.write("pytest.ini", "[pytest]\ndigline_suites = billing/suite.py search/suite.py")
    folder.write("lib/shared.py", "from app import NAME")
    folder.write("lib/metrics.py", "import sys\nassert not hasattr(sys, 'once')\nsys.once = True")
    for name in ("billing", "search"):
        folder.write(f"{name}/{file}", f"NAME = {name!r}")
        folder.write(f"{name}/suite.py", SUITE.format(name=name, top=top, inside=inside))
        folder.run_and_promote(suite=f"{name}/suite.py", env=ENV)
    statement = top if "import" in top else inside
    statement = statement.replace("SRC", repr(str(path / "billing/src")))
    if TO_SRC in top:
        statement = f"sys.path.insert(0, {str(path / 'billing/src')!r}); import app"
    again = statement.removesuffix(" as app") + " as again"
    folder.write("billing/test_billing.py", TEST.format(top=statement, inside=again))
    return folder


def session(folder, *flags, exits=0):
    return folder.call("pytest", "-p", "digline", "--digline-run", *flags, exits=exits, env=ENV)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_suite_is_scored_on_its_own_app(tmp_path, layout):
    assert "3 passed" in session(services(tmp_path, *LAYOUTS[layout]), "-Werror").stdout


def test_a_package_of_the_other_service_does_not_beat_a_namespace(tmp_path):
    folder = services(tmp_path, *LAYOUTS["namespace"])
    folder.write("billing/app/__init__.py", "")
    assert "3 passed" in session(folder).stdout


def test_a_path_that_changes_inside_the_target_is_refused(tmp_path):
    folder = services(tmp_path, "src/app.py", "", TO_SRC + "import app")
    assert "`app` was imported before the suite" in session(folder, exits=4).stderr
    assert len(list(tmp_path.glob(".digline/acme/runs/search/*.json"))) == 1


def test_a_module_that_tests_and_suites_share_is_executed_once(tmp_path):
    folder = services(tmp_path, "app.py", "import metrics; import app", "pass")
    assert "3 passed" in session(folder).stdout
