"""`digline compare`: the gate, which pytest, the MCP server and the viewer call too."""

from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from digline._i18n import Locale, words_in
from digline._startup import frozen
from digline.core.comparison import Comparison, compare
from digline.core.exit_codes import GateVerdict, gate_verdict
from digline.core.run import Run
from digline.errors import Command, DocumentRefusedError, UsageError
from digline.host.project import LATEST, Project, command_line, refuse_trial, resolve_key
from digline.host.staleness import newer_unfinished, staleness_of
from digline.report.headlines import Headline, headline_of
from digline.report.health import Staleness, stale_clause
from digline.run.case import GENERATED_PREFIX, Case
from digline.store.errors import NoBaselineError
from digline.store.layout import RunRef
from digline.store.reader import DocumentFile, read_file, readable

BASELINE = "baseline"


class GateInput(NamedTuple):
    """A run, the baseline if there is one, and what a person should know of them.

    `note`, about `latest` and `--against`, belongs in JSON too. `notes` is all that goes to stderr.
    """

    run: Run
    baseline: Run | None
    latest: bool
    staleness: Staleness | None
    note: str
    notes: tuple[str, ...]


@frozen
class Gated:
    """The result of `gate`: the two runs, their `comparison`, the `headline` and the `exit_code`.

    `latest` says that the run was taken as such, and `staleness` what has changed since it. `notes`
    are the lines that the command prints on stderr.
    """

    run: Run
    baseline: Run
    comparison: Comparison
    verdict: GateVerdict
    staleness: Staleness | None
    latest: bool
    note: str
    notes: tuple[str, ...]
    locale: Locale

    @property
    def exit_code(self) -> int:
        return self.verdict.exit_code

    @property
    def refresh_command(self) -> str:
        """The cheapest command that gives the gate a current run, if this one is stale."""
        return self.staleness.command if self.staleness and self.staleness.gates else ""

    @cached_property
    def headline(self) -> Headline:
        sides = self.comparison, self.run, self.baseline
        return headline_of(self.verdict, *sides, self.staleness, words_in(self.locale))


def gate(
    project: Project,
    key: str = LATEST,
    *,
    locale: Locale = "en",
    stale_gates: bool = True,
    against: str | None = None,
    answers: bool = True,
) -> Gated:
    """Compare a stored run with the baseline. Calls nothing and writes nothing.

    Taken as `latest`, a stale run is no answer, unless not `stale_gates`. `against` is a git
    revision to take the baseline from; the `key` may then be `baseline`, for the working tree's.
    Without `answers`, the runs may lack their recorded ones, which spares their memory.
    """
    given = read_gate_input(project, key, stale_gates=stale_gates, against=against, answers=answers)
    refuse_trial(given.run)
    return decide(project, given, locale)


def read_gate_input(
    project: Project,
    key: str = LATEST,
    *,
    stale_gates: bool = True,
    against: str | None = None,
    answers: bool = True,
) -> GateInput:
    """The first half of `gate`: read the two documents, and hold the run against the suite."""
    store, suite = project.store, project.suite
    resolved = resolve_key(store, suite, key)
    ref = RunRef(suite.tenant, suite.name, resolved.key)
    if against is not None:
        run = _own_baseline(project) if key == BASELINE else store.read_run(ref, answers=answers)
        baseline, origin = _baseline_at(project, against, answers=answers)
    elif key == BASELINE:
        raise UsageError("the baseline cannot be compared with itself: add --against REV")
    else:
        run, reading = store.read_with_baseline(ref, answers=answers)
        baseline, origin = None if reading is None else readable(reading), ""
    latest = key == LATEST
    staleness = None
    if key != BASELINE:  # What a baseline accepts does not depend on today's code.
        staleness = staleness_of(run, project, latest=latest, gates=latest and stale_gates)
    remarks = [resolved.note, *_of_latest(project, run, baseline)] if latest else []
    note = "; ".join(filter(None, [origin, *remarks]))
    notes = [note] if note else []
    if latest and run.sources is None:
        notes.append(
            "the run does not record what it depended on, so edits to the "
            "application or to a case are not seen"
        )
    if staleness and not staleness.gates:
        notes.append(stale_clause(staleness, words_in("en")))
    for name, side in (("run", run), ("baseline", baseline)):
        if side and (schema := side.upgraded_from) and not (origin and side is baseline):
            notes.append(
                f"the {name} has the older schema {schema}, and was upgraded in memory. "
                f"To rewrite it: {command_line(store, project.loaded, 'migrate')}"
            )
    return GateInput(run, baseline, latest, staleness, note, tuple(notes))


def decide(project: Project, given: GateInput, locale: Locale = "en") -> Gated:
    """The second half of `gate`."""
    suite, run, baseline = project.suite, given.run, given.baseline
    if baseline is None:
        raise no_baseline(project, run.key)
    comparison = compare(run, baseline)
    # No such run can be promoted, and against it every check would be new, and so green.
    is_unpaired = given.latest and not comparison.paired
    if is_unpaired and "nothing_judged" in gate_verdict(baseline).causes:
        raise DocumentRefusedError(
            f"{project.store.baseline_path(suite.tenant, suite.name)}: no case has a score to "
            "compare with. Restore it from git, or remove it and promote a good run: ",
            Command("promote", "--run", "latest"),
        )
    verdict = verdict_on(project, given, comparison)
    context = given.staleness, given.latest, given.note, given.notes
    return Gated(run, baseline, comparison, verdict, *context, locale)


def verdict_on(project: Project, given: GateInput, comparison: Comparison | None) -> GateVerdict:
    """The verdict on the run, against the baseline or, with no `comparison`, alone."""
    stale = given.staleness is not None and given.staleness.gates
    return gate_verdict(given.run, comparison, declared=project.suite.declared(), stale=stale)


def published_cases(project: Project, gated: Gated) -> list[Case]:
    """The worst cases whose rows' text may go into a pull request, since git has it in clear."""
    from digline.host.git import tracked_content
    from digline.report.summary import quotable
    from digline.run.casefile import file_of
    from digline.textfile import on_disk

    @cache
    def is_published(file: Path | None) -> bool:
        if file is None or (tracked := tracked_content(on_disk(file))) is None:
            return False
        # promptfoo's `file://` takes a variable from another file.
        here = on_disk(file).read_bytes()
        return b"file://" not in here and here.splitlines() == tracked.splitlines()

    worst = (case["case_id"] for case in gated.comparison.overview["worst"]["first"])
    generated = {case_id for case_id in worst if case_id.startswith(GENERATED_PREFIX)}
    cases = quotable(project.suite.cases, (gated.run, gated.baseline)) if generated else ()
    return [case for case in cases if case.id in generated and is_published(file_of(case))]


def no_baseline(project: Project, key: str = LATEST) -> NoBaselineError:
    suite = project.suite
    promote = command_line(*project, "promote", "--run", key, "--replacing", "none")
    return NoBaselineError(
        f"the suite {suite.name!r} of the tenant {suite.tenant!r} has no baseline. "
        f"If a run is good, make it the baseline: {promote}"
    )


def _own_baseline(project: Project) -> Run:
    baseline = project.store.read_baseline(project.suite.tenant, project.suite.name)
    if baseline is None:
        raise no_baseline(project)
    return baseline


def _baseline_at(project: Project, revision: str, *, answers: bool) -> tuple[Run | None, str]:
    """The baseline that is committed in `revision`, and a note that says so."""
    from digline.host.git import checked_out, commit_of

    store, suite = project.store, project.suite
    path = store.baseline_path(suite.tenant, suite.name)
    commit = commit_of(store.project_root, revision)
    with checked_out(path, commit) as copy:
        if copy is None:
            raise NoBaselineError(
                f"the revision {revision} has no {path}: name one that does, or leave --against out"
            )
        file = DocumentFile(copy, suite.tenant, suite.name, None, f"{path} in {revision}")
        baseline = read_file(file, answers=answers)
    return baseline, f"the baseline is the one in {revision}, commit {commit[:12]}"


def _of_latest(project: Project, run: Run, baseline: Run | None) -> list[str]:
    notes = []
    if run.sources is None and (begun := newer_unfinished(project, run)):
        notes.append(f"a newer run, {begun}, is unfinished, and was not read")
    # A baseline that was promoted in part is dated by its promotion.
    if baseline and run.created_at < baseline.created_at != baseline.promoted_at:
        notes.append(f"the baseline, {baseline.key}, is newer than the latest run")
    if run.rejudged_from is not None:
        notes.append(f"the latest run is a replay of {run.rejudged_from}, and called no target")
    return notes
