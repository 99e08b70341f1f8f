"""Run and compare a suite with the `digline` command, and tell the job how that went.

With the argument `key`, only name the suite's runs in the cache.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

import base_branch
import run_cache
import runner
from comment import Comment
from digline.core.exit_codes import EXIT_INTERNAL, EXIT_OK, EXIT_UNJUDGED, EXIT_USAGE, EXIT_WORSE
from digline.store.documents import FileResultStore
from digline.store.layout import RunRef

_VERDICTS = (EXIT_OK, EXIT_WORSE, EXIT_UNJUDGED)
_FAILURES = {
    EXIT_UNJUDGED: "stopped without an answer",
    EXIT_USAGE: "refused",
    EXIT_INTERNAL: "failed",
}
_COMMENT_BYTES = 65_000  # GitHub takes 65,536 characters
_ACCEPTS = {
    EXIT_OK: "accepts nothing worse",
    EXIT_WORSE: "accepts worse results",
    EXIT_UNJUDGED: "cannot be compared in full",
}
_AGAINST_BASE = "This pull request changes the baseline. Against the base branch's:"
_BASELINE_NOTES = {
    "added": "### A first baseline\n\nThe base branch has no baseline of this tenant and suite.\n",
    "unreadable": "### The baseline changed\n\nIt could not be compared with the base branch's.\n",
    "unknown": "The base branch could not be fetched, so a change of the baseline is not shown.\n",
}


@dataclass
class Outcome:
    """What is known so far. `subject` is `tenant/suite`, once the suite has loaded."""

    code: int | None = None
    headline: str = ""
    subject: str = ""
    key: str = ""
    report: str = ""
    markdown: str = ""
    is_cached: bool = False
    baseline_changed: bool = False


class NoVerdictError(Exception):
    """Its message is posted, so it holds nothing that digline or the suite printed."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


def gate(outcome: Outcome, *, run: bool, changed: bool, fail_fast: bool) -> None:
    if (changed or fail_fast) and not run:
        name = "changed" if changed else "fail-fast"
        raise NoVerdictError(f"The input `{name}` needs `run` to be true.")
    flags = ["--fail-fast"] if fail_fast else []
    listing = json.loads(_digline("list", "--json")[1])
    outcome.subject = f"{listing['tenant']}/{listing['suite']}"
    if changed:
        _run_changed(outcome, listing["tenant"], listing["suite"], flags)
    elif run:
        outcome.key = _digline("run", *flags)[1].strip()
    # Only under the name `latest` does a stale run gate.
    which = f"--run={outcome.key or 'latest'}"
    code, outcome.report = _digline("compare", which)
    runner.log(outcome.report)
    outcome.key = outcome.key or listing["latest_key"]
    again, markdown = _digline("compare", which, "--markdown")
    if again != code:
        raise NoVerdictError(f"`digline compare` exited {code}, and then {again} on the same run.")
    outcome.code, outcome.markdown = code, markdown
    outcome.headline = outcome.report.splitlines()[0]
    if base := os.environ["BASE_COMMIT"]:
        store = FileResultStore(os.environ["INPUT_ROOT"])
        _add_accepted(outcome, store.baseline_path(listing["tenant"], listing["suite"]), base)


def _add_accepted(outcome: Outcome, baseline: Path, base: str) -> None:
    """Say what a baseline that the pull request changes accepts. The verdict stays as it is."""
    change = base_branch.change_of(baseline, base)
    if change == "unknown":
        outcome.markdown += f"\n{_BASELINE_NOTES[change]}"
    if change is None or change == "unknown":
        return
    if change == "changed":
        try:
            code, markdown = _digline(
                "compare", "--run=baseline", f"--against={base}", "--markdown"
            )
            text = markdown.partition("\n\n")[2]
            section = f"### The new baseline {_ACCEPTS[code]}\n\n{_AGAINST_BASE}\n\n{text}"
        except NoVerdictError:
            section = _BASELINE_NOTES["unreadable"]
    else:
        section = _BASELINE_NOTES[change]
    outcome.baseline_changed = True
    # First, since against its own baseline the pull request is green.
    room = _COMMENT_BYTES - len(outcome.markdown.encode())
    if len(section.encode()) > room:
        section = section.encode()[:room].rpartition(b"\n")[0].decode() + "\n\n…\n"
    outcome.markdown = f"{section}\n{outcome.markdown}"


def _run_changed(outcome: Outcome, tenant: str, suite: str, flags: list[str]) -> None:
    """Carry over from the cached run, or run afresh, and leave the new run to be cached."""
    if not os.environ["RUN_FOLDER"]:
        raise NoVerdictError("The suite loaded only at the second attempt.")
    folder, store = Path(os.environ["RUN_FOLDER"]), FileResultStore(os.environ["INPUT_ROOT"])
    if run_cache.is_fresh():
        runner.log("digline: a scheduled or manual job asks every case, to see the model drift\n")
        code, key = _digline("run", *flags)
    else:
        with run_cache.restored(folder, store, tenant, suite):
            code, key = _digline("run", "--changed", *flags)
    outcome.key = key.strip()
    # A run in which nothing was judged would only displace one that has results.
    if code == EXIT_OK:
        outcome.is_cached = run_cache.save(folder, store, RunRef(tenant, suite, outcome.key))


def name_cache_entry() -> int:
    """A bad input or a suite that does not load is left for the gate's step to report."""
    with suppress(NoVerdictError), runner.commands_stopped():
        if _switch("changed"):
            listing = json.loads(_digline("list", "--json")[1])
            identity = [listing["tenant"], listing["suite"], *_suite_flags()]
            runner.set_outputs(run_cache.entry(identity))
    return EXIT_OK


def _digline(command: str, *flags: str) -> tuple[int, str]:
    """A command's exit code and its answer.

    Its stderr joins our stdout: the runner reads the two apart, and might see it out of order.
    """
    environment = {n: v for n, v in os.environ.items() if n not in runner.COMMAND_FILES}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "digline.cli", command, *_suite_flags(), *flags],
        env=environment | {"PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=sys.stdout,
        encoding="utf-8",
        errors="replace",
    )
    code = done.returncode
    # A process that dies exits 0 or 1 too, but prints no answer.
    if code in _VERDICTS and done.stdout.strip():
        return code, done.stdout
    if code in _FAILURES:
        raise NoVerdictError(f"`digline {command}` {_FAILURES[code]}, with exit code {code}.", code)
    raise NoVerdictError(f"`digline {command}` died with status {code}, and gave no answer.")


def _suite_flags() -> list[str]:
    given = {
        name: os.environ[f"INPUT_{name.upper()}"] for name in ("suite", "root", "tenant", "env")
    }
    if not given["suite"]:
        raise NoVerdictError("The input `suite` is required.")
    return [f"--{name}={value}" for name, value in given.items() if value]


def _switch(name: str) -> bool:
    value = os.environ[f"INPUT_{name.upper().replace('-', '_')}"].lower()
    if value not in ("true", "false"):
        raise NoVerdictError(f"The input `{name}` must be true or false.")
    return value == "true"


def _no_verdict(outcome: Outcome, error: NoVerdictError) -> None:
    outcome.code, outcome.headline = error.code, str(error)
    title = f"No verdict: `{outcome.subject}`" if outcome.subject else "No verdict"
    log = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format(
        **os.environ
    )
    outcome.markdown = f"### {title}\n\n{error} See [the job's log]({log}).\n"


def _publish(outcome: Outcome, *, comment: bool, on_success: bool) -> None:
    folder = Path(tempfile.mkdtemp(prefix="digline-", dir=os.environ["RUNNER_TEMP"]))
    report, request = folder / "report.txt", folder / "comment.json"
    report.write_bytes(outcome.report.encode())
    if comment:
        source = json.dumps([os.environ[f"INPUT_{name}"] for name in ("SUITE", "ROOT", "TENANT")])
        wanted = Comment(
            subject=outcome.subject,
            source=hashlib.sha256(source.encode()).hexdigest()[:16],
            markdown=outcome.markdown,
            start=bool(outcome.subject)
            and (on_success or outcome.baseline_changed or outcome.code != EXIT_OK),
        )
        request.write_bytes(msgspec.json.encode(wanted))
    runner.set_outputs(
        {
            "exit-code": "" if outcome.code is None else str(outcome.code),
            "headline": outcome.headline,
            "run-key": outcome.key,
            "report": str(report),
            "comment": str(request) if comment else "",
            "save": "true" if outcome.is_cached else "",
        }
    )
    runner.add_summary(outcome.markdown)
    if outcome.code != EXIT_OK:
        runner.annotate("error", outcome.headline)


def main() -> int:
    outcome, comment, on_success = Outcome(), False, False
    try:
        comment, on_success = _switch("comment"), _switch("comment-on-success")
        with runner.commands_stopped():
            gate(
                outcome,
                run=_switch("run"),
                changed=_switch("changed"),
                fail_fast=_switch("fail-fast"),
            )
    except NoVerdictError as error:
        _no_verdict(outcome, error)
    except Exception as error:  # Python's own exit code, 1, would be a verdict
        runner.annotate("error", repr(error))
        _no_verdict(outcome, NoVerdictError("The Action itself failed."))
    _publish(outcome, comment=comment, on_success=on_success)
    return runner.EXIT_OWN_FAILURE if outcome.code is None else outcome.code


if __name__ == "__main__":
    raise SystemExit(name_cache_entry() if sys.argv[1:] == ["key"] else main())
