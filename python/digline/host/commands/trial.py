"""`digline try`: a trial of some cases, which is never the gate's run."""

from typing import NamedTuple

from digline._i18n import words_in
from digline.core.comparison import Comparison, compare
from digline.core.exit_codes import EXIT_OK, EXIT_UNJUDGED, EXIT_WORSE, GateVerdict, gate_verdict
from digline.host.commands.run import Measured, RunOptions, run_cases_of
from digline.host.progress import Echo, Watch, unwatched
from digline.host.project import Project
from digline.host.selection import CaseSelection
from digline.report.health import contradiction_clauses, trial_clauses
from digline.store.documents import TrialStore


class Tried(NamedTuple):
    """A stored trial, its `comparison` with the baseline if there is one, and how it went."""

    measured: Measured
    comparison: Comparison | None
    verdict: GateVerdict

    def sentence(self) -> str:
        """How it went, and that it is not the gate."""
        outcome = {
            EXIT_OK: "Nothing got worse." if self.comparison else "There is no baseline.",
            EXIT_WORSE: "Something got worse.",
            EXIT_UNJUDGED: "Something could not be judged.",
        }[self.verdict.exit_code]
        words = words_in("en")
        found = [*contradiction_clauses(self.verdict.health, words)]
        if not found or "worse" in self.verdict.causes or "canary_moved" in self.verdict.causes:
            found.append(outcome)
        return " ".join([*found, *trial_clauses(self.measured.scores, words)])


def try_cases(
    project: Project,
    selection: CaseSelection,
    echo: Echo,
    options: RunOptions | None = None,
    watch: Watch = unwatched,
) -> Tried:
    """Put the selected cases to the target, and store them with their answers as a trial."""
    store, suite = project.store, project.suite
    chosen = suite.for_trial(set(selection.ids_in(project)))
    options = (options or RunOptions())._replace(selection=selection.flags())
    trials = project._replace(store=TrialStore(store.project_root))
    measured = run_cases_of(trials, chosen, echo, options, watch)
    unreadable = options.accepting_baseline_schema is not None
    baseline = None if unreadable else store.read_baseline(suite.tenant, suite.name)
    comparison = None if baseline is None else compare(measured.scores, baseline)
    return Tried(measured, comparison, gate_verdict(measured.scores, comparison))
