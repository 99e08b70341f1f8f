"""The less direct ways in which an application depends on a file, or does not."""

import subprocess
import sys
from textwrap import dedent

import pytest

from support.repository import Repository, case


def with_app(repo, code, **files):
    """Have the application define and call `use()`, in the module `extra`."""
    repo.write(
        "extra.py", "from pathlib import Path\nHERE = Path(__file__).parent\n" + dedent(code)
    )
    called = '    called("target", question)\n'
    repo.edit("app.py", called, f"{called}    import extra\n    extra.use()\n")
    for name, text in files.items():
        repo.write(name.replace("__", "/").replace("_", "."), text)
    repo.commit()
    return repo


USES = {
    "a copy in a temporary folder": """
        import shutil, tempfile
        def use():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "docs").mkdir()
                shutil.copy(HERE / "kb.xml", folder)
    """,
    "a spawned process": """
        import multiprocessing
        def use():
            process = multiprocessing.get_context("spawn").Process(target=int)
            process.start()
            process.join()
    """,
    "a library that reads in C": """
        import sys, types
        sys.modules["lxml.etree"] = types.ModuleType("lxml.etree")
        def use(): pass
    """,
}


@pytest.mark.parametrize("how", USES)
def test_a_file_that_is_used_out_of_the_way(new, how):
    new.set_cases([case(0)])
    with_app(new, USES[how], kb_xml="<a/>").approved().green()
    assert "docs" not in new.baseline()["sources"]["files"]
    new.write("kb.xml", "<b/>")
    assert "kb.xml changed" in new.stale()


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("def use(): (HERE / 'override.txt').exists()", "override.txt"),
        ("import os\ndef use(): os.path.isfile('.env')", ".env"),
        ("def use():\n try: import local_settings\n except ImportError: pass", "local_settings.py"),
    ],
)
def test_a_file_that_was_looked_for_and_appears(new, code, file):
    with_app(new, code).approved().run("--changed")
    assert new.calls() == (0, 0)
    new.write(file, "A = 1")
    assert f"{file} changed" in new.stale()


def test_what_is_looked_for_and_is_no_source(new):
    code = """
        import os, platform, shutil
        def use():
            os.path.exists("Where is my refund, please.txt")
            platform.architecture()
            assert os.stat in os.supports_dir_fd
            if not os.path.exists("made.bin"):
                os.link(HERE / "wrong.txt", "made.bin")
    """
    with_app(new, code).approved().green()
    sources = new.baseline()["sources"]
    assert {*sources["files"]} == {"app.py", "extra.py", "suite.py", "wrong.txt"}
    assert "unseen" not in sources


def test_a_link_that_is_pointed_elsewhere(new):
    link = new.path / "current.txt"
    link.symlink_to("v1.txt")
    code = "def use(): (HERE / 'current.txt').resolve().read_text()"
    with_app(new, code, v1_txt="one", v2_txt="two").approved()
    link.unlink()
    link.symlink_to("v2.txt")
    assert "current.txt changed" in new.stale()


def test_a_folder_that_is_read_below_and_written_to(new):
    code = """
        def use():
            [page.read_text() for page in (HERE / "docs").rglob("*.md")]
            (HERE / "docs/seen.log").write_text("yes")
    """
    with_app(new, code, docs__faq__a_md="a").approved()
    assert "seen.log" not in str(new.baseline())
    (new.path / "docs/empty").mkdir()
    new.green()
    new.write("docs/new.md", "b")
    assert "docs/ changed" in new.stale()


def test_a_case_file_that_the_application_reads_for_examples(new):
    with_app(new, "def use(): (HERE / 'cases.jsonl').read_text()").approved().run("--changed")
    new.set_cases(map(case, range(5)))
    new.run("--changed")
    assert new.calls() == (5, 5)


def test_a_script_that_git_does_not_track_yet(new):
    with_app(new, "import subprocess\ndef use(): subprocess.run(['sh', 'tool.sh'])").write(
        "tool.sh", "true"
    )
    new.run_and_promote()
    new.commit()
    new.green()
    new.write("tool.sh", "false")
    assert "tool.sh changed" in new.stale()


def test_a_module_outside_the_project(new, tmp_path):
    (sibling := tmp_path / "sibling").mkdir()
    (sibling / "bot.py").write_text("A = 1")
    code = f"import sys\nsys.path.append({str(sibling)!r})\nimport bot\ndef use(): pass"
    with_app(new, code).approved()
    assert "sibling" not in str(new.baseline())
    (sibling / "bot.py").write_text("A = 2")
    assert "bot.py changed" in new.stale()


def test_a_namespace_package_that_is_imported_from_site_packages(new, tmp_path):
    (installed := tmp_path / "site-packages/acme").mkdir(parents=True)
    (installed / "bot.py").write_text("A = 1")
    code = f"import sys\nsys.path.append({str(installed.parent)!r})\nimport acme.bot\nuse = int"
    with_app(new, code, src__acme__bot_py="A = 1").approved().write("src/acme/bot.py", "A = 2")
    new.stale()


def test_results_are_not_carried_once_an_ignored_source_is_gone(new):
    code = "def use(): [one.read_text() for one in HERE.glob('private/*')]"
    with_app(new, code, private__a_txt="a").approved()
    (new.path / "private/a.txt").unlink()
    (new.path / "private").rmdir()
    new.green()
    new.run("--changed")
    assert new.calls() == (4, 4)


def test_a_cache_that_is_warm_or_saved_at_exit(new, tmp_path):
    code = """
        import atexit, time
        cache = HERE / "private/cache.json"
        cache.parent.mkdir(exist_ok=True)
        cache.exists() and cache.read_text()
        atexit.register(cache.write_text, str(time.time()))
        use = int
    """
    with_app(new, code).run()
    new.approved().green()
    clone = new.clone(tmp_path / "clone")
    clone.run("--changed")
    assert clone.calls() == (0, 0)


def test_a_glob_leaves_out_logs_and_builds_that_git_ignores(new):
    new.edit("suite.py", "run_assertions=", "sources=['src/**'], run_assertions=")
    new.write("src/prompt.txt", "one")
    new.approved().write("src/debug.log", "text")
    new.green()


def test_a_second_run_in_one_process_has_the_sources_that_are_held_in_memory(new):
    code = "import functools\n@functools.cache\ndef use(): (HERE / 'prompt.txt').read_text()"
    with_app(new, code, prompt_txt="one").approved()
    script = """
        from pathlib import Path
        from digline.host.commands.run import run_suite
        from digline.host.project import open_project
        project = open_project("suite.py", Path(), to_run=True)
        run_suite(project, print)
        run_suite(project, print)
    """
    command = [sys.executable, "-c", dedent(script)]
    subprocess.run(command, cwd=new.path, env={"CALLS": str(new.log)}, check=True)
    new.green()
    new.write("prompt.txt", "two")
    assert "prompt.txt changed" in new.stale()


def test_a_module_suite_whose_store_is_elsewhere(tmp_path):
    repo = Repository.create(tmp_path / "project")
    flags = "--root", str(tmp_path / "store")
    options = {"suite": "suite", "env": {"PYTHONPATH": str(repo.path)}}
    repo.digline("run", *flags, **options)
    repo.digline("promote", "--run", "latest", *flags, **options)
    repo.write("wrong.txt", "c1")
    assert "wrong.txt changed" in repo.digline("compare", *flags, exits=2, **options).stdout
