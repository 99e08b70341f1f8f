"""A job that takes the steps of action.yml as the Actions runner does."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from action.github_api import PULL_REQUEST, REPOSITORY, TOKEN
from support.folder import SCRIPTS, Folder

CHECKOUT = Path(__file__).parents[2]
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text("utf-8"))
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"] if "id" in step}

_FILES = ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH")
_BASH = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")


class Cache:
    """The Actions cache: immutable entries, each of a branch and a path, found by key or prefix."""

    def __init__(self):
        self.entries = []

    def save(self, ref, key, path):
        assert len(key) <= 512 and "," not in key
        assert (ref, key) not in [entry[:2] for entry in self.entries]
        files = {file.name: file.read_bytes() for file in Path(path).iterdir()}
        self.entries.append((ref, key, path, files))

    def restore(self, ref, path, **keys):
        """The job's own branch is searched first, then the base branch; the newest match wins."""
        found = (
            files
            for branch in (ref, "main")
            for prefix in keys.values()
            for scope, key, version, files in reversed(self.entries)
            if (scope, version) == (branch, path) and key.startswith(prefix)
        )
        for name, content in next(found, {}).items():
            Folder(Path(path)).write(name, content)


class Job:
    """After `take`: the Action's `outputs` and `summary`, each step's `codes`, and its `log`."""

    def __init__(self, workspace, temp, api_url):
        self.workspace, self.temp, self.pull_request = workspace, temp, PULL_REQUEST
        self.cache, self.ref = Cache(), "refs/pull/7/merge"
        self.base_sha = ""
        self.env = {
            "GITHUB_EVENT_NAME": "pull_request",
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(temp),
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "GITHUB_API_URL": api_url,
            "GITHUB_GRAPHQL_URL": f"{api_url}/graphql",
            "GITHUB_SERVER_URL": api_url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "99",
        } | {name: str(temp / name) for name in _FILES}

    def take(self, steps=("gate", "comment"), **inputs):
        self.context = {
            "github.token": TOKEN,
            "github.event.pull_request.number": self.pull_request,
            "github.event.pull_request.base.sha": self.base_sha,
        }
        given = {"suite": "suite.py"} | {name.replace("_", "-"): v for name, v in inputs.items()}
        for name, declared in ACTION["inputs"].items():
            self.context[f"inputs.{name}"] = given.pop(name, self.expand(declared.get("default")))
        assert not given
        self.codes, self.log, self.summary = {}, "", ""
        for step in map(STEPS.get, steps):
            if self.expand(step["if"]) if "if" in step else not any(self.codes.values()):
                self.run(step)
        self.outputs = {name: self.expand(out["value"]) for name, out in ACTION["outputs"].items()}
        return self

    def run(self, step):
        if "uses" in step:
            use = self.cache.save if "/save@" in step["uses"] else self.cache.restore
            use(self.ref, **{name: self.expand(value) for name, value in step["with"].items()})
            return
        for name in _FILES:
            (self.temp / name).write_bytes(b"")
        env = self.env | {
            name: str(self.expand(value)) for name, value in step.get("env", {}).items()
        }
        done = subprocess.run(
            [*_BASH, step["run"]], cwd=self.workspace, env=env, capture_output=True, timeout=120
        )
        assert done.stderr == b""
        self.codes[step["id"]] = done.returncode
        self.log += done.stdout.decode()
        self.summary += (self.temp / "GITHUB_STEP_SUMMARY").read_text("utf-8")
        for name, value in _outputs((self.temp / "GITHUB_OUTPUT").read_text("utf-8")):
            self.context[f"steps.{step['id']}.outputs.{name}"] = value

    def expand(self, text):
        """A plain value, or one expression of names and literals joined by `||` or by `&&`."""
        expression = re.fullmatch(r"\$\{\{ (.*) \}\}", text or "")
        if not expression:
            return text
        if " || " in expression[1]:
            return next(filter(None, map(self.term, expression[1].split(" || "))), "")
        *conditions, value = map(self.term, expression[1].split(" && "))
        return all(conditions) and value

    def term(self, term):
        if term.startswith("'"):
            return term.strip("'")
        return term == "!cancelled()" or self.context.get(term, "")

    @property
    def commands(self):
        """The lines of the log that the runner would obey, but for those that stop and resume."""
        obeyed, resume = [], None
        for line in map(str.strip, self.log.splitlines()):
            if resume:
                resume = None if line == resume else resume
            elif line.startswith("::stop-commands::"):
                resume = f"::{line.removeprefix('::stop-commands::')}::"
            elif line.startswith("::") or "##[" in line:
                obeyed.append(line)
        assert resume is None
        return obeyed


def _outputs(text):
    lines = iter(text.splitlines())
    for line in lines:
        name, kind, rest = re.fullmatch(r"(.+?)(=|<<)(.*)", line).groups()
        yield name, rest if kind == "=" else "\n".join(iter(lines.__next__, rest))
