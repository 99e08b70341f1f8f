"""Every fact about a run: against the baseline if there is one, and otherwise alone."""

from digline import _native
from digline.core.standing import standing
from digline.host.gating import examine, judge
from digline.host.keys import LATEST
from digline.host.project import Project
from digline.report.codes import EXIT_OK, EXIT_UNJUDGED
from digline.report.explain.explanation import Explanation, alone_sentence
from digline.report.explain.settings import settings
from digline.report.explain.tallies import tallies
from digline.words import Locale, words_in


def explain_run(project: Project, key: str = LATEST, *, locale: Locale = "en") -> Explanation:
    """Its exit code is the gate's. With no baseline it is 2 if there is no answer, or else 0."""
    examined = examine(project, key)
    run, staleness = examined.run, examined.staleness
    if examined.baseline is None:
        found = standing(run, project.suite.declared())
        comparison = None
        causes = (*found["causes"], *(["stale"] if staleness and staleness.gates else []))
        sentence = alone_sentence(causes, staleness, words_in(locale))
        code = EXIT_UNJUDGED if causes else EXIT_OK
    else:
        gated = judge(project, examined, locale)
        found = standing(run, None)  # only its counts are told, and they need no declared cases
        comparison, causes = gated.comparison, gated.headline.unjudged_causes
        sentence, code = gated.headline.sentence, gated.exit_code
    return Explanation(
        run=run,
        baseline=examined.baseline,
        comparison=comparison,
        sentence=sentence,
        exit_code=code,
        unjudged_causes=causes,
        stale=staleness is not None,
        tallies=tallies(run, found, comparison),
        settings=settings(run, comparison),
        findings=_native.Findings(comparison.native if comparison else run.document),
        latest=examined.latest,
        note=examined.note,
        notes=examined.notes,
    )
