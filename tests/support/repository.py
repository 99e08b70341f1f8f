"""A team's project in a real git repository: an application, a judge, a case file and a suite."""

import json
import subprocess
from collections import Counter

from support.folder import Folder

APP = """
    import os
    from pathlib import Path

    HERE = Path(__file__).parent


    def called(who, name):
        with open(os.environ["CALLS"], "a", encoding="utf-8") as log:
            log.write(f"{who} {name}\\n")


    def answer(question):
        called("target", question)
        if question in os.environ.get("RAISE", "").split():
            raise ConnectionError("no route")
        if question in os.environ.get("INTERRUPT", "").split():
            raise KeyboardInterrupt
        if question in os.environ.get("KILL", "").split():
            os._exit(9)
        wrong = (HERE / "wrong.txt").read_text("utf-8").split()
        wrong += os.environ.get("DRIFT", "").split()
        # As in AT="c1:2:raise", for the second call about c1 since the calls were last counted.
        for name, number, event in (one.split(":") for one in os.environ.get("AT", "").split()):
            log = Path(os.environ["CALLS"]).read_text("utf-8").splitlines()
            if name == question and log.count(f"target {name}") == int(number):
                if event == "kill":
                    os._exit(9)
                if event == "raise":
                    raise ConnectionError("no route")
                wrong.append(name)
        return "no" if question in wrong else "yes"
"""
SUITE = """
    from pathlib import Path

    import app
    from digline.core import Accuracy, Equals, JudgeReply, LlmRubric
    from digline.run import Response, Suite, read_cases


    def target(case):
        return Response(app.answer(case.vars["q"]), input=case.vars["q"])


    def judge(prompt):
        app.called("judge", "")
        return JudgeReply(0.9 if prompt.endswith("yes") else 0.2, "fair")


    suite = Suite(
        "acme",
        "test",
        "support",
        [Equals(), LlmRubric("Be kind.", judge, 0.5, 0.1)],
        read_cases(Path(__file__).with_name("cases.jsonl")),
        run_assertions=[Accuracy("equals", 0.1, 0.01)],
    )
"""
BASELINE = ".digline/acme/baselines/support.json"
RUNS = ".digline/acme/runs/support"


def case(n, **fields):
    entry = {"id": f"c{n}", "vars": {"q": f"c{n}"}, "expected": "yes", "label": "positive"}
    return entry | {"group": "odd" if n % 2 else "even"} | fields


class Repository(Folder):
    def __init__(self, path):
        super().__init__(path)
        self.log = path.with_suffix(".calls")

    @classmethod
    def create(cls, path, cases=4):
        repo = cls(path)
        repo.write("app.py", APP)
        repo.write("suite.py", SUITE)
        repo.write("wrong.txt", "")
        repo.write("README.md", "An application.\n")
        repo.write("tests/test_app.py", "def test_own():\n    pass\n")
        repo.write(".gitignore", "*.log\n.env\nprivate/\n__pycache__/\n")
        repo.set_cases(map(case, range(cases)))
        repo.git("init", "-qb", "main")
        repo.commit()
        return repo

    def call(self, program, *words, env=None, **options):
        return super().call(program, *words, env={"CALLS": str(self.log)} | (env or {}), **options)

    def git(self, *words, check=True):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
        command = ["git", *identity, "-c", "commit.gpgsign=false", *words]
        return subprocess.run(command, cwd=self.path, check=check, capture_output=True, text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "change", "--allow-empty")

    def clone(self, path, *flags):
        self.git("clone", "-q", *flags, ".", str(path))
        return type(self)(path)

    def set_cases(self, cases):
        self.write("cases.jsonl", "".join(json.dumps(one) + "\n" for one in cases))

    def calls(self):
        """The calls to the target and to the judge since this was last asked."""
        lines = self.log.read_text("utf-8").splitlines() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        counts = Counter(line.split()[0] for line in lines)
        return counts["target"], counts["judge"]

    def approved(self, *flags):
        """Run with these flags, promote and commit, as a team does once."""
        self.digline("promote", "--run", self.run(*flags))
        self.commit()
        self.calls()
        return self

    def baseline(self):
        return json.loads((self.path / BASELINE).read_bytes())

    def document(self, key):
        return json.loads((self.path / RUNS / f"{key}.json").read_bytes())

    def baseline_key(self):
        baseline = self.baseline()
        time = "".join(c if c.isalnum() else "-" for c in baseline["created_at"])
        return f"{time}-{baseline['config_hash']}"

    def promote(self, *flags, **options):
        return self.digline("promote", "--replacing", self.baseline_key(), *flags, **options)

    def green(self, **options):
        assert self.json("compare", "--json", **options)["stale"] is False

    def stale(self, **options):
        """The sentence of a gate that has no answer, for this reason alone."""
        head = self.json("compare", "--json", exits=2, **options)
        assert head["unjudged_causes"] == ["stale"]
        return head["sentence"]
