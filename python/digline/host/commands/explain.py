"""`digline explain`: every fact about a run, against the baseline or alone."""

from digline._i18n import Locale, words_in
from digline.core.browse import Findings
from digline.host.commands.compare import decide, read_gate_input, verdict_on
from digline.host.project import LATEST, Project
from digline.report.explain import Explanation, alone_sentence, settings, tallies


def explain_run(
    project: Project, key: str = LATEST, *, locale: Locale = "en", against: str | None = None
) -> Explanation:
    """Gather every fact behind a result, as `digline explain` does.

    Its `exit_code` is the gate's, or with no baseline that of `run_exit_code`.
    """
    given = read_gate_input(project, key, against=against, answers=False)
    run, staleness = given.run, given.staleness
    if given.baseline is None:
        comparison, verdict = None, verdict_on(project, given, None)
        sentence = alone_sentence(run, verdict, staleness, words_in(locale))
    else:
        gated = decide(project, given, locale)
        comparison, verdict, sentence = gated.comparison, gated.verdict, gated.headline.sentence
    return Explanation(
        run=run,
        baseline=given.baseline,
        comparison=comparison,
        sentence=sentence,
        verdict=verdict,
        staleness=staleness,
        tallies=tallies(run, verdict.health, comparison),
        settings=settings(run, given.baseline, comparison),
        findings=Findings(comparison or run),
        latest=given.latest,
        note=given.note,
        notes=given.notes,
    )
