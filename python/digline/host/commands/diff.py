"""`digline diff`: two stored runs side by side. It needs no baseline, and gates nothing."""

from typing import NamedTuple

from digline._i18n import Locale, words_in
from digline.core.difference import Difference, diff
from digline.core.run import Run
from digline.errors import UsageError
from digline.host.project import Project, command_line, resolve_key
from digline.report.difference import Labels, counts_sentence, run_labels
from digline.store.reader import readable


class Diffed(NamedTuple):
    """Two runs and their difference. `notes` are about resolving each side's `latest`."""

    left: Run
    right: Run
    difference: Difference
    labels: Labels
    sentence: str
    notes: tuple[str, str]


def diff_runs(project: Project, first: str, second: str, *, locale: Locale = "en") -> Diffed:
    """Diff the runs at two keys, either of which may be `latest`. Writes nothing."""
    store, suite = project.store, project.suite
    one, other = (resolve_key(store, suite, key) for key in (first, second))
    if one.key == other.key:
        raise UsageError(
            f"both sides are the run {one.key}. For the keys: {command_line(*project, 'list')}"
        )
    left, right = map(readable, store.read_many(suite.tenant, suite.name, [one.key, other.key]))
    difference = diff(left, right)
    labels = run_labels(left, right)
    sentence = counts_sentence(difference.counts, labels, words_in(locale))
    return Diffed(left, right, difference, labels, sentence, (one.note, other.note))
