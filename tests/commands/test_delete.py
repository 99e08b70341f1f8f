import pytest
from filelock import FileLock

from digline.host import delete_run, open_project
from digline.store.removal import RemovalRefusedError
from support.documents import (
    BASELINE_FILE,
    baseline,
    case,
    document,
    dumps,
    key_of,
    lay_out,
    run_file,
)

RUN = document(case("a", 1.0))
KEY = key_of(RUN)
RUNS = ".digline/acme/runs"


def later(day, source=None, **more):
    time = f"2026-04-{day:02}T00:00:00+00:00"
    return RUN | {"created_at": time, "rejudged_from": source and key_of(source)} | more


def file(folder, run, name=None):
    return folder.write(f"{RUNS}/{run['suite']}/{name or key_of(run)}.json", dumps(run))


def stored(folder):
    paths = (folder.path / ".digline").rglob("*")
    return {p: p.read_bytes() for p in paths if p.is_file() and p.suffix != ".lock"}


@pytest.fixture(autouse=True)
def store(folder):
    lay_out(folder, RUN, baseline(case("a", 1.0)))


def test_a_run_goes_with_its_journal_and_replays_and_nothing_else(folder):
    child = later(1, RUN, schema_version=99)
    file(folder, later(4))
    file(folder, later(5, later(4)))
    folder.write(f"{RUNS}/support/torn.json", "{")
    folder.write(f"{RUNS}/support/.pending/{KEY}0.1.jsonl", "another run's")
    folder.write(f".digline/zeta/runs/support/{key_of(child)}.json", dumps(child))
    folder.write(".digline/acme/register/support.jsonl", KEY)
    kept = stored(folder)
    del kept[folder.path / run_file(RUN)]
    file(folder, child)
    file(folder, later(2, child, suite="sales"))
    file(folder, later(3, later(2)), "copy")
    for name in (
        f".pending/{KEY}.1.jsonl",
        f".pending/{KEY}.2.jsonl",
        f".{KEY}.json.{'0' * 12}.tmp",
    ):
        folder.write(f"{RUNS}/support/{name}", "{}")

    first, *replays, unread = folder.digline("delete", "--run", KEY).stdout.splitlines()
    assert stored(folder) == kept
    assert first.endswith(f"{KEY}.json, 2 journal segments")
    assert [line.split()[3] for line in replays] == [f"{key_of(later(n))}:" for n in (3, 2, 1)]
    assert "copy.json (misfiled)" in replays[0]
    assert unread.endswith(": 1")


def test_nothing_under_the_key_is_no_error(folder):
    before = stored(folder)
    assert folder.digline("delete", "--run", "2020").stdout == "nothing is filed under 2020\n"
    assert stored(folder) == before


def test_a_journal_goes_without_a_document(folder):
    segment = folder.write(f"{RUNS}/support/.pending/2020.1.jsonl", "{}")
    assert "no document, 1 journal segment\n" in folder.digline("delete", "--run", "2020").stdout
    assert not segment.parent.exists()


def deleting(folder):
    return delete_run(open_project(str(folder.path / "suite.py"), folder.path), KEY)


@pytest.mark.parametrize("data", [b"", b'{"tenant": "ac', b"[]", b"\xff"])
def test_a_damaged_file_goes_when_it_is_named(folder, data):
    path = folder.write(run_file(RUN), data)
    assert deleting(folder).run.document == path
    assert not path.exists()


def test_replays_of_each_other_end(folder):
    file(folder, RUN | {"rejudged_from": key_of(later(1))})
    file(folder, later(1, RUN))
    assert [replay.key for replay in deleting(folder).replays] == [key_of(later(1))]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (BASELINE_FILE, RUN, "is the baseline's run"),
        (run_file(RUN), later(9), "not the one that was named"),
        (run_file(RUN), RUN | {"tenant": "zeta"}, "zeta/support"),
        (run_file(RUN), RUN | {"created_at": None}, r"acme/support/\?"),
        (run_file(RUN), {}, "holds no run"),
        (f"{RUNS}/support/x.json", {"rejudged_from": KEY}, "has no key"),
    ],
)
def test_a_refusal_removes_nothing(folder, name, content, message):
    file(folder, later(1, RUN))
    folder.write(name, dumps(content))
    before = stored(folder)
    with pytest.raises(RemovalRefusedError, match=message):
        deleting(folder)
    assert stored(folder) == before


def test_the_command_refuses_what_it_cannot_be_sure_of(folder):
    folder.write(f"{RUNS}/support/.pending/{KEY}.1.jsonl", "{}")
    before = stored(folder)
    assert "digline list" in folder.refused("delete", "--run", "latest")
    assert "cannot name a file" in folder.refused("delete", "--run", "../../baselines/support")
    with FileLock(folder.path / f"{RUNS}/support/.pending/{KEY}.lock"):
        assert "another process" in folder.refused("delete", "--run", KEY)
    assert stored(folder) == before
    folder.write(BASELINE_FILE, "<<<<<<< HEAD")
    assert "Restore it from git" in folder.refused("delete", "--run", KEY)
    assert (folder.path / run_file(RUN)).exists()
