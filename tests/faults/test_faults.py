"""Each command that writes meets each fault, at each change that it makes to the disk.

`pytest tests/faults -s` prints how many points that is. Of the `SAMPLED` scenes it takes a seeded
sample, unless ALL_FAULTS=1 is set.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from faults.scenes import PRIVATE, REGISTER, RUNS, SAMPLED, SCENES, Stage

TIME = r"\d{4}-\d\d-\d\dT\d\d[:-]\d\d[:-]\d\d(?:[.-]\d{6})?"
WORKING_FILE = re.compile(r"\.tmp(/|$)|\.lock$|/\.pending/|/\.latest$")


def everything(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): p.read_bytes().decode("latin-1") for p in paths}


def journals(folder):
    return set(folder.glob(f"{RUNS}/**/.pending/*.jsonl"))


class Trial:
    """A command on copies of one project, and what it does there when nothing goes wrong."""

    def __init__(self, machine, scene, home):
        self.machine, self.home = machine, home
        self.original = home / "original"
        self.original.mkdir()
        subprocess.run(["git", "init", "-q", "--bare", home / "git"], check=True)
        stage = Stage(machine, self.original)
        self.words = scene(stage)
        self.is_sampled = scene in SAMPLED and not os.environ.get("ALL_FAULTS")
        self.times = set(re.findall(TIME, str(everything(self.original))))
        self.old, self.old_gate = self.kept(self.original), self.gate(self.original)
        folder = self.copy(self.original, "project")
        self.whole = machine(folder, *self.words, exits=stage.exits)
        assert self.points("sync")
        self.new, self.new_gate = self.kept(folder), self.gate(folder)
        self.checked = []

    def copy(self, folder, name):
        shutil.rmtree(self.home / name, ignore_errors=True)
        return shutil.copytree(folder, self.home / name, symlinks=True)

    def steady(self, text):
        """Without what differs from one attempt to the next."""
        text = re.sub(r'  "resumed_at": \[[^\]]*\],\n|"pid":\d+|\w{12}(?=\.tmp)', "", text)
        return re.sub(TIME, lambda time: time[0] if time[0] in self.times else "NOW", text)

    def kept(self, folder):
        """The files that are meant to last."""
        return {
            self.steady(name): (self.steady(text), (folder / name).lstat().st_mode)
            for name, text in everything(folder).items()
            if not WORKING_FILE.search(name)
        }

    def gate(self, folder):
        """Its exit code, and the run that it takes for the latest."""
        if self.words == ["init"]:
            return None
        done = self.machine(folder, "compare", "--json", "full", exits=None)
        if self.words[0] == "delete":  # replays go one by one, and each was the latest
            return done.code, None
        return done.code, done.out and self.steady(json.loads(done.out)["run_key"])

    def points(self, *kinds):
        changes = enumerate(self.whole.changes)
        return [at for at, (kind, *_) in changes if kind in kinds or not kinds]

    def strike(self, fault, at):
        """The command's result under the fault, once what it left has been checked."""
        folder = self.copy(self.original, "project")
        done = self.machine(folder, *self.words, exits=None, fault=fault, at=at)
        if done.code == self.whole.code:
            assert self.kept(folder) == self.new
        if "is unfinished." in done.err:
            assert self.kept(folder) != self.new
        left = sorted(map(self.steady, map(" ".join, everything(folder).items())))
        if left not in self.checked:
            self.check(folder, torn=fault == "tear")
            self.checked.append(left)
        return done

    def check(self, folder, *, torn):
        if torn and self.words[0] == "register" and REGISTER in self.old:
            self.mend_register(folder)
        kept = self.kept(folder)
        for name in {*kept, *self.old}:
            assert kept.get(name) in (self.old.get(name), self.new.get(name)), name
        assert self.gate(folder) == (self.new_gate if kept == self.new else self.old_gate)
        self.check_git(folder)
        if any(PRIVATE in t and WORKING_FILE.search(n) for n, t in everything(folder).items()):
            self.check_delete(self.copy(folder, "deleting"))
        if kept != self.new:
            self.go_on(folder)

    def mend_register(self, folder):
        """An append is one write. If even that is cut short, the line is named and not counted."""
        *whole, tail = (folder / REGISTER).read_text().split("\n")
        assert tail and self.machine(folder, "log").out.count("rejected") == len(whole)
        told = self.machine(folder, *self.words, exits=64).err
        assert REGISTER in told and f"line {len(whole) + 1}" in told
        (folder / REGISTER).write_text("\n".join([*whole, ""]))

    def check_git(self, folder):
        command = ["git", "--git-dir", self.home / "git", "--work-tree", ".", "ls-files"]
        command += ["--others", "--exclude-per-directory=.gitignore"]
        listed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        for name in listed.stdout.splitlines():
            if RUNS in name or WORKING_FILE.search(name):
                assert (folder / name).read_bytes() == b"", f"git would commit {name}"

    def check_delete(self, folder):
        """Deleting each private run or journal, but no replay by name, leaves no trace of them."""
        keys = {
            path.name.split(".")[0]
            for path in [*(folder / RUNS).rglob("[0-9]*.json"), *journals(folder)]
            if PRIVATE in path.read_text() and '"rejudged_from"' not in path.read_text()
        }
        for key in keys:
            self.machine(folder, "delete", "--run", key)
        assert [
            name for name, text in everything(folder / ".digline").items() if PRIVATE in text
        ] == []

    def go_on(self, folder):
        """The same command, or the one that it points to, finishes the job and tidies up."""
        words = self.words
        if words[0] in ("run", "try", "rejudge") and "--resume" not in words and journals(folder):
            words = [*words, "--resume"]
        if words == ["init"] and self.kept(folder) != self.old:
            assert "exists already" in self.machine(folder, "init", exits=64).err
            return
        self.machine(folder, *words, exits=self.whole.code)
        assert (self.kept(folder), self.gate(folder)) == (self.new, self.new_gate)
        assert list(folder.glob(".digline/acme/**/.*.tmp")) == []
        assert words[0] not in ("run", "try", "rejudge") or not list(folder.rglob(".pending"))

    def tell(self, fault, points):
        if self.is_sampled:
            points = random.Random(f"{self.home.name} {fault}").sample(points, min(len(points), 1))
        kinds = Counter(self.whole.changes[at][0] for at in points)
        print(f"\n{self.home.name}: {fault} at {len(points)} points: {json.dumps(kinds)}")
        return points


@pytest.fixture(scope="module", params=SCENES + SAMPLED, ids=lambda scene: scene.__name__)
def trial(request, machine, tmp_path_factory):
    return Trial(machine, request.param, tmp_path_factory.mktemp(request.param.__name__))


def assert_refused(done, cause):
    """It says which file could not be written, and why."""
    assert done.code == 64, done.err
    told = [line for line in done.err.splitlines() if cause in line]
    assert told and all(re.search(r"\.digline|\.(html|py|csv|ini|toml)", line) for line in told), (
        told
    )
    assert ".tmp" not in done.err


def test_killed(trial):
    for at in trial.tell("kill", trial.points()):
        assert trial.strike("kill", at).code == -signal.SIGKILL


def test_killed_at_the_last_rename(trial):
    """All that prepares for it has been done by then, and must not count yet."""
    for at in trial.points("rename")[-1:]:
        assert trial.strike("kill", at).code == -signal.SIGKILL


def test_killed_in_the_middle_of_a_write(trial):
    for at in trial.tell("tear", trial.points("write")):
        assert trial.strike("tear", at).code == -signal.SIGKILL


def test_interrupted(trial):
    for at in trial.tell("ctrl-c", trial.points("write", "sync", "rename", "unlink")):
        assert trial.strike("ctrl-c", at).code == 130


def test_the_disk_fills(trial):
    for at in trial.tell("full", trial.points("create", "mkdir", "write", "sync", "rename")):
        assert_refused(trial.strike("full", at), "No space left")


def test_the_system_takes_only_part_of_a_write(trial):
    for at in trial.tell("quota", trial.points("write")):
        assert_refused(trial.strike("quota", trial.whole.changes[at][2]), "File too large")


@pytest.mark.parametrize("frozen", ["folders", "folders and files"])
def test_read_only(trial, frozen):
    """Nothing is changed or paid for, and the gate still answers."""
    folder = trial.copy(trial.original, "frozen")
    (folder / "announce").touch()
    before = everything(folder)
    paths = [p for p in [folder, *folder.rglob("*")] if p.is_dir() or "files" in frozen]
    modes = {path: path.stat().st_mode for path in paths}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        done = trial.machine(folder, *trial.words, exits=None, fault="read-only")
        if trial.words != ["init"]:
            trial.machine(folder, "compare", exits=trial.old_gate[0], fault="read-only")
            for words in (["list"], ["log"], ["migrate", "--dry-run"]):
                trial.machine(folder, *words, fault="read-only")
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    if frozen == "folders" and trial.words[0] == "register" and REGISTER in before:
        assert done.code == 0  # an append needs only the file
        return
    assert_refused(done, "Permission denied")
    assert "PAID" not in done.err
    assert everything(folder) == before


def test_a_power_cut_could_not_undo_what_it_reports(trial):
    """A file is synced after its last write and before its rename, and its folder after that."""
    unsynced = set()
    for kind, path, _ in trial.whole.changes:
        if kind == "write":
            unsynced.add(path)
        elif kind == "unlink" and path.endswith(".json"):
            unsynced.add(os.path.dirname(path))
        elif kind == "rename":
            assert path not in unsynced
            unsynced.add(re.sub(r"/?[^/]*\.tmp.*", "", path) or ".")
        elif kind in ("sync", "unlink"):
            unsynced.discard(path)
    assert unsynced == set()
