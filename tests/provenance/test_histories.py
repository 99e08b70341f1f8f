"""Random histories of a project: a green gate is true, and a new run is never stale."""

import json
import random
import shutil
from contextlib import suppress

import pytest

from digline.cli import main
from digline.core import compare
from digline.core.exit_codes import gate_verdict
from digline.host import load_suite, load_target, utc_now_iso
from digline.host.loader.imports import forget_files
from digline.run import execute
from digline.store import FileResultStore
from support.repository import RUNS, Repository, case

QUESTIONS = [f"c{n}" for n in range(6)]


class History:
    """Each public method is a step. Commands run in this process, for speed."""

    def __init__(self, repo, rng, monkeypatch, capfd):
        self._repo, self._rng, self._patch, self._capfd = repo, rng, monkeypatch, capfd
        self._trial = None

    def _digline(self, command, *flags, **env):
        with self._patch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            code = main([command, "--suite", "suite.py", *flags])
        out, err = self._capfd.readouterr()
        assert code != 70, err
        return code, out

    def _run(self, *flags, **env):
        code, key = self._digline("run", *flags, **env)
        if code == 0:
            head = json.loads(self._digline("compare", "--json")[1])
            assert (head["stale"], head["run_key"]) == (False, key.strip())

    def _any(self):
        return self._rng.choice(QUESTIONS)

    def _cases(self):
        return [
            json.loads(line) for line in (self._repo.path / "cases.jsonl").read_text().splitlines()
        ]

    def edit_data(self):
        self._repo.write(
            self._rng.choice(["wrong.txt", "c0.txt"]), self._rng.choice(["", self._any()])
        )

    def edit_code(self):
        self._repo.write("late.py", f"WRONG = {self._rng.choice(['', self._any()])!r}")

    def edit_case(self):
        cases = self._cases()
        edit = self._rng.choice(
            [{"vars": {"q": self._any()}}, {"expected": "no"}, {"expected": "yes"}]
        )
        self._rng.choice(cases).update(edit)
        self._repo.set_cases(cases)

    def add_or_remove_a_case(self):
        cases, n = self._cases(), self._rng.randrange(1, 6)
        others = [one for one in cases if one["id"] != f"c{n}"]
        self._repo.set_cases(others if others != cases else [*cases, case(n)])

    def edit_something_else(self):
        self._repo.write("README.md", str(self._rng.random()))

    def revert(self):
        self._repo.git("checkout", "--", ".")

    def switch_branch(self):
        self._repo.commit()
        self._repo.git("switch", "-q", self._rng.choice(["main", "other"]))

    def fresh_clone(self):
        shutil.rmtree(self._repo.path / RUNS, ignore_errors=True)

    def run(self):
        self._run()

    def run_changed(self):
        self._run("--changed")

    def _maybe_changed(self):
        return self._rng.choice([(), ("--changed",)])

    def run_for_baseline(self):
        self._run("--for-baseline", *self._maybe_changed())

    def approve_for_baseline(self):
        self.run_for_baseline()
        self.promote()

    def run_failing_fast(self):
        self._run("--fail-fast", *self._maybe_changed())

    def interrupt(self):
        flags = self._rng.choice([(), (), ("--for-baseline",), ("--fail-fast",)])
        self._run(*flags, *self._maybe_changed(), INTERRUPT=self._any())

    def fail_in_a_reask(self):
        self._repo.calls()
        self._run(*self._maybe_changed(), AT=f"{self._any()}:3:raise")

    def resume(self):
        self._run("--resume")

    def run_with_an_error(self):
        self._run(RAISE=self._any())

    def retry(self):
        self._run("--retry-errors")

    def try_cases(self):
        flags = "--sample", "3", "--json", *self._rng.choice([(), ("--for-baseline",)])
        with suppress(ValueError):
            self._trial = json.loads(self._digline("try", *flags)[1])["key"]

    def promote(self):
        self._digline("promote", "--run", "latest", "--replacing", self._repo.baseline_key())

    def promote_fewer_samples(self):
        flags = "--accepting-fewer-samples", *self._rng.choice([(), ("--case", self._any())])
        self._digline("promote", "--run=latest", *flags, "--replacing", self._repo.baseline_key())

    def promote_a_case(self):
        flags = (
            "--run",
            self._rng.choice(["latest", self._trial or "latest"]),
            "--case",
            self._any(),
        )
        self._digline("promote", *flags, "--replacing", self._repo.baseline_key())

    def _is_green(self):
        return self._digline("compare")[0] == 0


def a_fresh_run_is_green():
    suite, loaded = load_suite("suite.py", to_run=False)
    target = load_target(None, loaded, "suite.py")
    baseline = FileResultStore(".").read_baseline("acme", "support")
    run = execute(suite, target, created_at=utc_now_iso(), baseline=baseline)
    return gate_verdict(run, compare(run, baseline)).exit_code == 0


@pytest.mark.parametrize("seed", range(12))
def test_whenever_the_gate_is_green_so_is_a_fresh_run(tmp_path, monkeypatch, capfd, request, seed):
    repo = Repository.create(tmp_path / "project")
    repo.write("late.py", "WRONG = ''")
    repo.write("c0.txt", "")
    # Only some cases reach these two, so a run that reuses their results must remember them.
    reaching = (
        '    if question == "c0":\n        wrong += ["c0"] * len((HERE / "c0.txt").read_text())\n'
        '    if question == "c1":\n        import late\n        wrong += ["c1"] * len(late.WRONG)\n'
    )
    repo.edit("app.py", '    return "no"', f'{reaching}    return "no"')
    repo.approved(*["--for-baseline"] * (seed % 2)).git("branch", "other")
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("CALLS", str(repo.log))
    request.addfinalizer(forget_files)
    rng = random.Random(seed)
    history = History(repo, rng, monkeypatch, capfd)
    steps = [name for name in vars(History) if not name.startswith("_")]
    steps += ["run_changed", "run_changed", "promote", "revert"]
    taken, greens = [], 0
    for _ in range(70):
        taken.append(rng.choice(steps))
        getattr(history, taken[-1])()
        if history._is_green():
            greens += 1
            assert a_fresh_run_is_green(), taken
    assert 0 < greens < 70
