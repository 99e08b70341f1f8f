import gc
import os
import py_compile
import sys
from pathlib import Path

import pytest

from digline._tables import did_you_mean
from digline.core import RefusedError
from digline.errors import UsageError
from digline.host import load_suite, load_target
from digline.host.loader.imports import forget_files
from digline.host.loader.python import Spec, price_for
from digline.host.loader.user_code import UserCodeError

SUITE = """\
from digline.core import Contains
from digline.run import Case, Response, Suite
suite = Suite("acme", "dev", NAME, [Contains("a")], [Case("one")])
"""


def suite_named(expression, before=""):
    return f"{before}\n{SUITE.replace('NAME', expression)}"


@pytest.mark.parametrize(
    ("text", "source", "attribute", "is_file"),
    [
        ("suite.py", "suite.py", "suite", True),
        ("evals/suite.py:nightly", "evals/suite.py", "nightly", True),
        ("evals/suite", "evals/suite", "suite", True),
        (r"C:\evals\suite.py", r"C:\evals\suite.py", "suite", True),
        (r"C:\evals\suite.py:nightly", r"C:\evals\suite.py", "nightly", True),
        ("10:30.py", "10:30.py", "suite", True),
        ("suite.toml", "suite.toml", "suite", True),
        ("shop.evals", "shop.evals", "suite", False),
        ("shop.evals:nightly", "shop.evals", "nightly", False),
    ],
)
def test_the_grammar_of_a_spec(text, source, attribute, is_file):
    spec = Spec(text)
    assert (spec.source, spec.attribute) == (source, attribute)
    assert spec.path == (Path(source) if is_file else None)


def test_a_file_is_executed_as_a_module_of_its_own(write):
    path = write("evals/nightly.py", suite_named("__name__"))
    suite, loaded = load_suite("evals/nightly.py")
    assert suite.name == "_digline_suite_nightly"
    assert loaded.module is sys.modules[suite.name]
    assert (loaded.module.__file__, loaded.directory) == (str(path), path.parent)
    assert (loaded.suite, loaded.spec, loaded.modules_unchecked) == (suite, "evals/nightly.py", ())
    assert gc.isenabled()


def test_a_file_saved_on_windows_loads(write):
    write("suite.py", "\ufeff" + suite_named('"""caffè\n"""').replace("\n", "\r\n"))
    assert load_suite("suite.py")[0].name == "caffè\n"


def test_a_suites_annotations_are_evaluated(write):
    write("suite.py", suite_named("f.__annotations__['x'].__name__", "def f(x: int): ..."))
    assert load_suite("suite.py")[0].name == "int"


@pytest.mark.parametrize("sibling", ["shop", "shop.regular.model", "shop.plain.model"])
def test_siblings_are_read_from_source_each_time(write, tmp_path, monkeypatch, sibling):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write("suite.py", suite_named("NAME_NOW", f"from {sibling} import NAME_NOW"))
    if "regular" in sibling:
        write("shop/__init__.py", "")
        write("shop/regular/__init__.py", "")
    file = write(sibling.replace(".", "/") + ".py", "NAME_NOW = 'old'")
    assert load_suite("suite.py")[0].name == "old"
    assert not list(tmp_path.rglob("*.pyc"))

    py_compile.compile(file)
    before = file.stat()
    file.write_text("NAME_NOW = 'new'", encoding="utf-8")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_suite("suite.py")[0].name == "new"


def test_two_suites_each_have_their_own_siblings(write, tmp_path):
    for name in ("north", "south"):
        write(f"{name}/shop.py", f"NAME_NOW = {name!r}")
        write(f"{name}/suite.py", suite_named("'x'", "def target(case): import shop; return shop"))
    for name in ("north", "south"):
        _, loaded = load_suite(f"{name}/suite.py")
        assert name == load_target(None, loaded, loaded.spec)(None).NAME_NOW
        assert loaded.modules_unchecked == ()
    assert str(tmp_path / "north") not in sys.path


def test_a_sibling_whose_name_is_taken_is_listed(write):
    for name in ("pytest.py", "json/__init__.py", "os/notes.txt", "shop.py"):
        write(name, "")
    write("suite.py", suite_named("'x'", "import json, os, pytest, shop"))
    assert load_suite("suite.py")[1].modules_unchecked == ("json", "pytest")


def test_a_module_is_imported_from_the_path_only(write, tmp_path, monkeypatch):
    write("installed/shop_evals.py", suite_named("__name__"))
    monkeypatch.syspath_prepend(tmp_path / "installed")
    suite, loaded = load_suite("shop_evals")
    del sys.modules["shop_evals"]
    assert (suite.name, loaded.directory) == ("shop_evals", tmp_path / "installed")

    write("nearby.py", suite_named("'x'"))
    with pytest.raises(UsageError, match=r"no module nearby\. The working directory is not"):
        load_suite("nearby")


@pytest.mark.parametrize(
    ("spec", "content", "message"),
    [
        ("other.py", "", "cannot read other.py"),
        ("", "", "is not a .py file"),
        ("suite.toml:suite", "", "a TOML suite takes no attribute"),
        ("suite.py", b"\n# caff\xe8", "suite.py is not UTF-8 (byte 7), on line 2"),
        ("suite.py", "x = 1\ny = (", "suite.py:2:5: '(' was never closed"),
        ("suite.py", "\nimport absent", "suite.py:2: No module named 'absent'"),
        ("suite.py", "from . import shop", "`import app`, not `from . import app`"),
        ("suite.py", "import sys\nsys.exit(3)", "suite.py:2: its code was 3"),
        ("suite.py", "nightly = _hidden = 1", "has no `suite`"),
        ("suite.py:weekly", "weekly = None\nnightly = _hidden = 1", "It has: nightly, weekly"),
        ("suite.py", "suite = []", "is of type list, not a digline.run.Suite"),
    ],
)
def test_what_cannot_be_loaded_is_refused(write, spec, content, message):
    write("suite.py", content)
    with pytest.raises(UsageError) as refusal:
        load_suite(spec)
    assert message in str(refusal.value)
    assert gc.isenabled()


def test_a_failure_is_traced_to_the_users_last_line_and_its_text_kept_apart(write):
    sibling = write("shop.py", "import os\nkey = os.environ['HUNTER2']")
    write("suite.py", "import shop")
    with pytest.raises(UserCodeError) as refusal:
        load_suite("suite.py")
    assert refusal.value.summary == f"cannot load suite.py: KeyError at {sibling}:2"
    assert str(refusal.value) == f"{refusal.value.summary}: 'HUNTER2'"


def test_a_refusal_keeps_its_type_and_gains_the_line(write):
    write("suite.py", "from digline.run import Case\nCase('')")
    with pytest.raises(RefusedError, match=r"empty id.*suite\.py:2"):
        load_suite("suite.py")


def test_a_target_in_the_suites_own_file_does_not_execute_it_again(write):
    write("suite.py", suite_named("'x'", "def target(case): ...\ndef other(case): ..."))
    _, loaded = load_suite("suite.py")
    assert load_target("./suite.py:other", loaded, "suite.py") is loaded.module.other
    assert load_target(None, loaded, "suite.py") is loaded.module.target


def test_a_target_elsewhere_leaves_the_suite_loaded(write):
    write("a/suite.py", suite_named("'x'"))
    write("b/suite.py", "def target(case): return 'elsewhere'")
    _, loaded = load_suite("a/suite.py")
    assert load_target("b/suite.py", loaded, loaded.spec)(None) == "elsewhere"
    assert sys.modules[loaded.module.__name__] is loaded.module


@pytest.mark.parametrize(
    ("spec", "message"),
    [(None, "has no `target`"), ("suite.py:suite", "cannot be called"), ("t.toml", "Python file")],
)
def test_a_missing_or_wrong_target_is_refused(write, spec, message):
    write("suite.py", suite_named("'x'"))
    with pytest.raises(UsageError, match=message):
        load_target(spec, load_suite("suite.py")[1], "suite.py")


def test_the_price_is_that_of_the_named_target_or_the_default_or_none(write):
    priced = "def {0}(case): ...\n{0}.price_digest = '{1}' * 16\n"
    write("bare.py", suite_named("'x'"))
    assert price_for(load_suite("bare.py")[1], None) == ""
    write("suite.py", suite_named("'x'", priced.format("target", "a") + priced.format("big", "b")))
    _, loaded = load_suite("suite.py")
    assert (price_for(loaded, None), price_for(loaded, "suite.py:big")) == ("a" * 16, "b" * 16)


def test_no_bytecode_is_left_in_other_folders_of_the_users(write, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("src/faraway/__init__.py", "from . import model")
    write("src/faraway/model.py", "NAME_NOW = 'far'")
    reach = f"import sys; sys.path.append({str(tmp_path / 'src')!r}); import faraway"
    write("evals/suite.py", suite_named("faraway.model.NAME_NOW", reach))
    assert load_suite("evals/suite.py")[0].name == "far"
    del sys.modules["faraway"], sys.modules["faraway.model"]
    assert not list(tmp_path.rglob("*.pyc"))


def test_a_sibling_named_like_a_standard_module_is_only_the_users(write, monkeypatch):
    for name in ("colorsys", "difflib"):
        monkeypatch.delitem(sys.modules, name, raising=False)
        write(f"{name}.py", "NAME_NOW = 'mine'")
    write("suite.py", suite_named("colorsys.NAME_NOW", "import colorsys"))
    assert load_suite("suite.py")[0].name == "mine"
    assert did_you_mean("nedle", ["needle"]) == "Did you mean `needle`?"


def outdate_bytecode(file, text):
    """Leave a `.pyc` that Python takes for that of `text`."""
    py_compile.compile(file)
    before = file.stat()
    file.write_text(text, encoding="utf-8")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("when", ["at the top", "in the target", "before the suite"])
def test_stale_bytecode_in_another_folder_is_not_trusted(write, tmp_path, monkeypatch, when):
    outdate_bytecode(write("src/faraway.py", "NAME_NOW = 'old'"), "NAME_NOW = 'new'")
    monkeypatch.syspath_prepend(tmp_path / "src")
    if when == "before the suite":
        assert __import__("faraway").NAME_NOW == "old"
    code = "import faraway\n" * (when == "at the top")
    code += "def target(case): import faraway; return faraway.NAME_NOW"
    write("evals/suite.py", suite_named("'x'", code))
    answer = load_target(None, load_suite("evals/suite.py")[1], "")(None)
    forget_files()
    sys.modules.pop("faraway")
    assert answer == "new"


def test_what_only_claims_to_be_a_module_is_left_alone(write, monkeypatch):
    impostor = type("Lib", (), {"__slots__": (), "__class__": type(sys)})()
    monkeypatch.setitem(sys.modules, "native_lib", impostor)
    write("suite.py", suite_named("'x'"))
    assert load_suite("suite.py")[0].name == "x"


def test_a_suites_module_has_a_spec(write):
    path = write("suite.py", suite_named("'x'"))
    module = load_suite("suite.py")[1].module
    assert (module.__spec__.name, module.__spec__.origin) == (module.__name__, str(path))
    assert (module.__spec__.loader, module.__package__) == (module.__loader__, "")


@pytest.mark.parametrize("home", [".", "src"])
def test_a_suite_is_told_how_to_import_its_projects_package(write, tmp_path, home):
    write(f"{home}/storefront/__init__.py", "")
    write("evals/suite.py", "from storefront.model import answer")
    with pytest.raises(UsageError) as refusal:
        load_suite("evals/suite.py")
    assert str(refusal.value).endswith(f"`pip install -e .`, or set PYTHONPATH={tmp_path / home}")


def test_a_suite_that_changes_the_path_is_executed_once(write, tmp_path):
    write("evals/shop.py", "NAME_NOW = 'beside'")
    write("src/shop.py", "NAME_NOW = 'src'")
    reach = (
        f"import shop, sys; from pathlib import Path; sys.path.insert(0, {str(tmp_path / 'src')!r})"
    )
    write(
        "evals/suite.py",
        suite_named("shop.NAME_NOW", f"{reach}; Path('log').touch(exist_ok=False)"),
    )
    assert load_suite("evals/suite.py")[0].name == "beside"
