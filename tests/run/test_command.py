import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from digline.host import progress


def test_stdout_is_the_key_alone_and_stderr_has_the_plan_and_the_bill(folder, project):
    folder.edit(
        "suite.py", "    n = case", "    print('noise'); os.system('echo child')\n    n = case"
    )
    done = folder.digline("run", "--meta", "a=1", "--meta", "a=b=c", "--meta", "empty=")
    (path,) = project.runs.glob("*.json")
    assert done.stdout == f"{path.stem}\n"
    assert [line for line in done.stderr.splitlines() if line.startswith("digline")] == [
        "digline: tenant 'acme': 6 cases × 1 sample = 6 calls to the target",
        "digline: target: 6 calls, 30 tokens in, 12 out, 0.060000 USD",
        "digline: judge: 6 calls, 42 tokens in, 6 out, 0.012000 USD",
        f"digline: wrote {path.relative_to(folder.path)}",
        f"digline: next: digline promote --suite suite.py --run {path.stem}",
    ]
    document = project.document(path.stem)
    assert (document["metadata"], document["modules_unchecked"]) == ({"a": "b=c", "empty": ""}, [])
    assert "resumed_at" not in document


def test_json(cli, project):
    project.order("raise c1")
    done = cli("run", "--json")
    assert done.out.isascii()
    assert done.out.count("\n") == 1
    payload = json.loads(done.out)
    assert list(payload.items())[:-1] == [
        *{"output_version": 3, "key": payload["key"], "tenant": "acme", "suite": "support"}.items(),
        ("sentence", "tenant 'acme': 6 cases × 1 sample = 6 calls to the target"),
        *{"resumed": False, "reused": 0, "notes": [], "errored_checks": 2, "unpriced": []}.items(),
    ]
    assert payload["usage"]["target"] == {
        **{"calls": 5, "counted": 5, "partial": False, "input_tokens": 25, "output_tokens": 10},
        **{"cache_read_tokens": 0, "cache_write_tokens": 0, "thinking_tokens": None},
        **{"spent_usd": pytest.approx(0.05), "every_call_seen": False, "every_cost_known": True},
    }
    assert "USD" not in done.err


def test_the_plan_estimates_the_cost_from_the_last_run(cli, folder, project):
    cli("run")
    cli("rejudge", "--run", "latest")
    folder.edit("suite.py", "= 6, 0", "= 12, 0")
    assert "12 calls to the target; about 0.144000 USD" in cli("run").err


def test_a_fresh_clone_estimates_it_from_the_baseline(cli, project):
    cli("promote", "--run", cli("run").key)
    shutil.rmtree(project.runs)
    assert "6 calls to the target; about 0.072000 USD" in cli("run").err


def test_a_run_that_judged_nothing_is_stored_and_exits_2(cli, project):
    project.order(*(f"raise c{n}" for n in range(6)))
    done = cli("run", exits=2)
    assert "nothing was judged" in done.err
    assert len(project.document(done.key)["results"]) == 6


@pytest.mark.parametrize(
    "flags",
    [
        ("--meta", "novalue"),
        ("--meta", "=x"),
        ("--jobs", "0"),
        ("--timeout", "-1"),
        ("--max-cost", "nan"),
        ("--resume",),
        ("--resume", "--retry-errors"),
        ("--accepting-baseline-schema", "22"),
    ],
)
def test_bad_flags_are_refused_before_the_plan(cli, project, flags):
    message = cli("run", *flags, exits=64).err
    assert flags[0] in message
    assert "to the target" not in message
    assert not project.calls()


def test_a_lone_keep_errors_earns_a_warning(cli, project):
    assert "warning: --keep-errors" in cli("run", "--keep-errors").err


def test_nothing_is_paid_for_while_the_baseline_cannot_be_read(cli, folder, project):
    baseline = ".digline/acme/baselines/support.json"
    folder.write(baseline, "<<<<<<< HEAD")
    assert "support.json" in cli("run", exits=64).err
    folder.write(baseline, '{"schema_version": 25}')
    for flags in ((), ("--accepting-baseline-schema", "23")):
        assert "pass --accepting-baseline-schema 25" in cli("run", *flags, exits=64).err
    assert not project.calls()
    assert "schema 25, as accepted" in cli("run", "--accepting-baseline-schema", "25").err


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_nothing_is_paid_for_if_runs_would_leave_the_store(cli, folder, project):
    (folder.path / "elsewhere").mkdir()
    (folder.path / ".digline/acme").mkdir(parents=True)
    (folder.path / ".digline/acme/runs").symlink_to(folder.path / "elsewhere")
    assert "link" in cli("run", exits=64).err
    assert not project.calls()


def test_a_failed_preflight_shows_no_credential_and_leaves_no_journal(
    cli, folder, project, monkeypatch
):
    monkeypatch.setenv("ACME_TOKEN", "t0ps3cret-value")
    failing = "def ready(cases): raise OSError('401 for ' + os.environ['ACME_TOKEN'])\n"
    folder.edit("suite.py", "judge.priced", f"{failing}target.preflight = ready\njudge.priced")
    message = cli("run", exits=64).err
    assert "OSError" in message
    assert "401 for ***" in message
    assert not project.pending.exists()


def declare(folder, fields):
    folder.edit("suite.py", "record_responses=True", fields)


def test_artifacts_are_recorded_byte_for_byte_under_the_root(cli, folder, project):
    data = "\ufeffSé gentil.\r\n".encode()
    folder.write("prompts/main.txt", data)
    folder.write("system.txt", "Be brief.")
    declare(folder, "artifacts=['prompts/../prompts/main.txt'], pinned=['system.txt']")
    folder.edit(
        "suite.py", "judge.priced", "target.artifacts = lambda: [HERE / 'system.txt']\njudge.priced"
    )
    document = project.document(cli("run").key)
    assert list(document["artifacts"]) == ["prompts/main.txt", "system.txt"]
    recorded = {"sha": hashlib.sha256(data).hexdigest(), "text": data.decode()}
    assert (document["artifacts"]["prompts/main.txt"], document["pinned"]) == (
        recorded,
        ["system.txt"],
    )


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ("artifacts=['absent.txt']", "absent.txt does not exist"),
        ("artifacts=['.']", "not a regular file"),
        ("artifacts=['latin.txt']", "latin.txt is not UTF-8"),
        ("artifacts=['../outside.txt']", "outside"),
        ("pinned=['latin.txt']", "list it in `artifacts`"),
    ],
)
def test_refused_artifacts(cli, folder, project, fields, named):
    folder.write("latin.txt", b"caf\xe9")
    declare(folder, fields)
    assert named in cli("run", exits=64).err
    assert not project.calls()


def test_the_commit_is_dirty_for_any_change_but_the_stores_own(cli, folder, project):
    def git(*words):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        return subprocess.check_output(
            ["git", *identity, *words], cwd=folder.path, text=True
        ).strip()

    def commit():
        return project.document(cli("run").key)["git_commit"]

    assert commit() is None
    git("init", "--quiet")
    assert commit() is None
    folder.write(".gitignore", "calls.log")
    git("add", "suite.py", ".gitignore")
    git("commit", "--quiet", "--no-gpg-sign", "--message", "Add a suite")
    assert commit() == git("rev-parse", "HEAD")
    assert "warning" not in cli("run").err
    folder.write("new.txt", "")
    assert commit() == git("rev-parse", "HEAD") + "-dirty"
    folder.write(".digline/.gitignore", "*/name-table/")
    (warning,) = [line for line in cli("run").err.splitlines() if "warning" in line]
    assert ".digline/acme/runs/" in warning


def test_a_repository_that_git_distrusts_is_refused_before_any_call(folder, project):
    subprocess.run(["git", "init", "--quiet"], cwd=folder.path, check=True)
    as_another_user = {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_GLOBAL": str(folder.path / "no-config"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    assert "git config --global --add safe.directory" in folder.refused("run", env=as_another_user)
    assert not (folder.path / "calls.log").exists()


def test_progress_is_told_in_plain_lines_off_a_terminal(cli, project, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    project.order("raise c0")
    assert "digline: 3/6 cases, 1 errored, 0.0240 USD, 0:00:0" in cli("run").err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(project, start):
    ours, theirs = os.openpty()
    process = start(
        "digline", "run", "--suite", "suite.py", stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b"digline: judge" not in shown:
            shown += terminal.read(4096)
        assert project.document(process.communicate()[0].strip())
    assert b"6/6 cases, 0 errored, 0.0720 USD" in shown
