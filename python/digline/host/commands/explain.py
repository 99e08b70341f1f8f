"""`digline explain`: every fact about a run, against the baseline or alone."""

from digline import _native
from digline._i18n import Locale, words_in
from digline.core.exit_codes import EXIT_OK, EXIT_UNJUDGED
from digline.core.health import health
from digline.host.commands.compare import decide, read_gate_input
from digline.host.project import LATEST, Project
from digline.report.explain import Explanation, alone_sentence, settings, tallies


def explain_run(project: Project, key: str = LATEST, *, locale: Locale = "en") -> Explanation:
    """Its exit code is the gate's. With no baseline it is 2 if there is no answer, or else 0."""
    given = read_gate_input(project, key)
    run, staleness = given.run, given.staleness
    if given.baseline is None:
        found = health(run, project.suite.declared())
        comparison = None
        causes = (*found["causes"], *(["stale"] if staleness and staleness.gates else []))
        sentence = alone_sentence(causes, staleness, words_in(locale))
        code = EXIT_UNJUDGED if causes else EXIT_OK
    else:
        gated = decide(project, given, locale)
        found = health(run, None)  # only its counts are told, and they need no declared cases
        comparison, causes = gated.comparison, gated.headline.unjudged_causes
        sentence, code = gated.headline.sentence, gated.exit_code
    return Explanation(
        run=run,
        baseline=given.baseline,
        comparison=comparison,
        sentence=sentence,
        exit_code=code,
        unjudged_causes=causes,
        stale=staleness is not None,
        tallies=tallies(run, found, comparison),
        settings=settings(run, comparison),
        findings=_native.Findings(comparison.native if comparison else run.document),
        latest=given.latest,
        note=given.note,
        notes=given.notes,
    )
