import copy
import json
import stat
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from digline import _native
from digline.core import DocumentRefusedError
from digline.host import migrate_store, open_project
from digline.store.lock import write_lock
from support.documents import (
    BASELINE_FILE,
    CHECK_ID,
    baseline,
    case,
    document,
    dumps,
    lay_out,
    parsed,
    run_file,
    verdict,
)

SAMPLED = verdict(0.5, samples=[0.0, 1.0], metadata={"scores": [0, 1]})
BAND = {"check": "quality", "low": 0.2, "high": 0.9}


def as_of(schema, present):
    """The document as a release with that schema held it."""
    old = copy.deepcopy(present) | {"schema_version": schema}
    added = {"aggregate": 6, "artifacts": 7, "target_config": 8, "judge_config": 8, "projected": 18}
    added |= {"suspended": 5, "samples": 9, "sample_min": 9, "sample_max": 9}
    for part in (old, *old["results"], *(v for c in old["results"] for v in c["verdicts"])):
        for key in [key for key in part if added.get(key, 0) > schema]:
            del part[key]
    return old


@pytest.fixture
def migrated(folder):
    def migrate(data):
        return _native.migrate(folder.write("old.json", json.dumps(data)), 21, 21)[1].decode()

    return migrate


@pytest.mark.parametrize("schema", range(4, 21))
def test_each_schema_reads_and_migrates_to_the_present_one(migrated, schema):
    present = document(case("città", SAMPLED), digline_version="0.1.0")
    assert parsed(as_of(schema, present)) == parsed(present)
    assert migrated(as_of(schema, present)) == dumps(present)


@pytest.mark.parametrize("scores", [[], [3, 0.5], ["0.5"], [True], "high"])
def test_a_checks_own_scores_are_not_taken_for_samples(migrated, scores):
    present = document(case("a", verdict(0.5, metadata={"scores": scores})))
    assert migrated(as_of(8, present)) == dumps(present)


def test_a_band_finds_the_id_of_its_check(migrated):
    def old(name):
        checks = verdict(0.5, name, "b" * 16), verdict(0.5)
        return as_of(16, document(case("a", *checks, calibration=BAND)))

    [found] = json.loads(migrated(old("other")))["results"]
    assert found["calibration"] == BAND | {"assertion_id": CHECK_ID}
    with pytest.raises(DocumentRefusedError, match=r"results\[0\]: the verdicts do not tell"):
        migrated(old("quality"))


def test_keys_that_digline_does_not_know_are_kept(migrated):
    checked = verdict(0.5, reviewed=False)
    present = document(case("a", checked, ticket={"id": 10**30, "cost": 0.123456789}), note="")
    old = as_of(12, present) | {"pinned": [], "rejudged_from": None}
    assert migrated(old) == dumps(present)


def older_store(folder):
    run, before = document(case("a", SAMPLED)), baseline(case("a", SAMPLED))
    lay_out(folder, as_of(7, run), as_of(17, before))
    return {folder.path / run_file(run): dumps(run), folder.path / BASELINE_FILE: dumps(before)}


def test_the_command_rewrites_runs_and_baseline_once(folder):
    expected = older_store(folder)
    run, before = expected
    run.chmod(0o600)
    before.write_bytes(b"\xef\xbb\xbf" + before.read_bytes().replace(b"\n", b"\r\n"))
    mode, old = stat.S_IMODE(run.stat().st_mode), {path: path.read_bytes() for path in expected}
    assert "digline migrate" in folder.digline("compare").stderr

    dry = folder.digline("migrate", "--dry-run").stdout
    assert dry.endswith("2 would be migrated, 0 already current, 0 refused\n")
    assert {p: p.read_bytes() for p in (folder.path / ".digline").rglob("*.*")} == old

    lines = folder.digline("migrate").stdout.splitlines()
    assert [line.rsplit(" ", 1)[1] for line in lines] == ["7", "17", "refused"]
    assert {path: path.read_bytes().decode() for path in expected} == expected
    assert stat.S_IMODE(run.stat().st_mode) == mode
    assert folder.digline("migrate").stdout == "0 migrated, 2 already current, 0 refused\n"


def test_a_refused_file_is_left_and_stops_no_other(folder):
    expected = older_store(folder)
    texts = {
        "0-ancient.json": '{"schema_version": 3}',
        "0-future.json": '{"schema_version": 25}',
        "0-invalid.json": dumps(as_of(20, document(case("a", 1.5)))),
        "0-torn.json": "{",
        ".tmp-leftover.json": "{",
    }
    left = {folder.write(f".digline/acme/runs/support/{n}", t): t for n, t in texts.items()}
    done = folder.digline("migrate", exits=64)
    assert done.stdout.endswith("2 migrated, 0 already current, 4 refused\n")
    assert [name in done.stderr for name in texts] == [True, True, True, True, False]
    assert {path: path.read_text("utf-8") for path in left | expected} == left | expected


def test_nothing_stored_creates_nothing(folder):
    lay_out(folder, document())
    (folder.path / "empty").mkdir()
    assert "nothing is stored" in folder.digline("migrate", "--root", "empty").stdout
    assert not list((folder.path / "empty").iterdir())


def test_it_waits_for_a_promotion_and_does_not_undo_it(folder):
    older_store(folder)
    project = open_project(str(folder.path / "suite.py"), folder.path)
    promoted = dumps(baseline(case("b", 1.0)))
    with ThreadPoolExecutor() as pool, write_lock(project.store, "acme", "support"):
        migrating = pool.submit(migrate_store, project)
        assert not wait([migrating], timeout=0.2).done
        path = folder.write(BASELINE_FILE, promoted)
    assert [file.schema for file in migrating.result()] == [7, None]
    assert path.read_text("utf-8") == promoted
