"""`digline promote`: making a run, or some of its cases, the baseline.

pytest and MCP cannot import this.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from digline._i18n import words_in
from digline.core.health import first_few, not_run
from digline.core.redaction import redact
from digline.core.run import Exclusion, Run
from digline.errors import Command, UsageError
from digline.host.commands.promote_cases import (
    aggregates_of,
    check_cases,
    check_mixable,
    merged_baseline,
    selected_cases,
)
from digline.host.loader.python import Loaded, price_for
from digline.host.project import LATEST, Project, command_line, full_key, resolve_key
from digline.host.staleness import staleness_of
from digline.report.health import stale_clause
from digline.run.engine.plan import cases_lacking_samples
from digline.run.suite import Suite
from digline.store import errors, promotion, reader
from digline.store.documents import FileResultStore
from digline.store.layout import RunRef
from digline.text import counted, from_system, stored

NO_BASELINE = "none"
"""The value of `replacing` for a first promotion."""
_WARNING_BYTES = 45_000_000


class PromoteOptions(NamedTuple):
    """The flags of `digline promote`.

    `replacing` is the key of the baseline that the person saw, or `none`. `target` is never
    called: it supplies the price that is part of the suite's `config_hash`. `cases` are ids or
    shell patterns; with none, the whole run is promoted. `with_answers` commits the recorded
    answers, as a promotion of `cases` into a baseline that has answers does anyway. `exclude`
    has the ids of cases to leave out, and `by` who decided so.
    """

    promoted_at: str
    replacing: str = NO_BASELINE
    target: str | None = None
    accepting_pins: Collection[str] = ()
    cases: Sequence[str] = ()
    redacted: bool = False
    accepting_fewer_samples: bool = False
    with_answers: bool = False
    exclude: Sequence[str] = ()
    by: str | None = None

    def exclusions(self) -> list[Exclusion]:
        if not self.exclude:
            if self.by is not None:
                raise UsageError("--by says who excludes a case: pass --exclude too, or neither")
            return []
        if not (by := stored(from_system(self.by or "")).strip()):
            raise errors.ExclusionRefusedError(
                "the baseline records who excluded a case: pass --by with your name"
            )
        if self.cases or not all(self.exclude):
            raise errors.ExclusionRefusedError(
                "--exclude takes a case's id, and leaves that case out of a whole run. To remove "
                "a case from the baseline as it is, pass --case alone"
            )
        return [Exclusion(stored(from_system(key)), by, self.promoted_at) for key in self.exclude]

    def flags(self) -> list[str]:
        """Those that a second attempt repeats."""
        return [
            *("--replacing", self.replacing),
            *(("--target", self.target) if self.target else ()),
            *(f"--case={case}" for case in self.cases),
            *(f"--exclude={case}" for case in self.exclude),
            *([f"--by={self.by}"] if self.exclude else ()),
            *["--redacted"] * self.redacted,
            *["--accepting-fewer-samples"] * self.accepting_fewer_samples,
            *["--with-answers"] * self.with_answers,
        ]


class Promoted(NamedTuple):
    """The new baseline. Under `--case`, the ids that were `taken` from the run and `removed`."""

    baseline: Run
    taken: Sequence[str]
    removed: Sequence[str]
    notes: Sequence[str]


def promote(
    store: FileResultStore,
    loaded: Loaded,
    key: str,
    *,
    target: str | None,
    replacing: str,
    promoted_at: str,
    accepting_pins: Collection[str] = frozenset(),
) -> Run:
    """Make the run at `key` the baseline, as `digline promote` does, and return that baseline.

    `replacing` is the present baseline's key, or `NO_BASELINE`. `target` is never called: it
    supplies the price that is part of the suite's `config_hash`.
    """
    options = PromoteOptions(promoted_at, replacing, target, accepting_pins)
    return promote_run(Project(store, loaded), key, options).baseline


def promote_run(project: Project, key: str, options: PromoteOptions) -> Promoted:
    """Refuses a stale `latest`, and any run whose cases are not the suite's."""
    store, suite, notes = project.store, project.suite, list[str]()
    if options.with_answers and options.redacted:
        raise UsageError("--with-answers commits what --redacted leaves out: pass only one of them")
    exclusions, pricing = options.exclusions(), price_for(project.loaded, options.target)
    config_hash = suite.config_hash(pricing=pricing)
    taken, removed = selected_cases(project, options.cases) if options.cases else ([], [])
    is_latest = key == LATEST
    if removed and not taken:  # That needs no run, but the lock needs its folder.
        key = ""
        store.ensure_suite_dir(suite.tenant, suite.name)
    else:
        key, passed_over = resolve_key(store, suite, key)
        notes += filter(None, [passed_over])

    def build(run: Run, baseline: Run | None) -> Run:
        if not options.cases:
            run = promotion.excluding(run, exclusions, suite.declared() if exclusions else None)
            promotion.check_run(run, config_hash, suite.declared())
        else:
            check_mixable(run, baseline, suite, pricing)
            check_cases(run, taken, config_hash)
        if key:
            notes.extend(_check_current(project, run, taken, latest=is_latest))
        if baseline and baseline.is_for_baseline and key:
            run = _keeping_samples(suite, run, taken, options.accepting_fewer_samples)
        if options.with_answers:
            _check_answers(suite, run, baseline if options.cases else None)
            if baseline and options.cases:
                baseline = reader.with_answers(store, baseline)
        elif baseline and baseline.has_responses and (options.redacted or not options.cases):
            notes.append(
                "the old baseline held answers, and the new one does not: see --with-answers"
            )
        redacted = options.redacted or bool(options.cases and baseline and baseline.redacted)
        as_stored = (
            (lambda side: redact(side, suite.disclosure)) if redacted else (lambda side: side)
        )
        if options.cases and baseline:
            merged = merged_baseline(
                project, run, baseline, (taken, removed), options.promoted_at, as_stored
            )
            if redacted:
                merged = promotion.with_merged_checksums(store, merged, baseline, run, taken)
            return replace(merged, config_hash=config_hash)  # A group may have come or gone.
        if run.adaptive and not run.is_for_baseline:
            run = _as_ordinary(suite, run)
            promotion.check_judged(run, None)
        return promotion.with_checksums(as_stored(run), run, run) if redacted else run

    expected = None if options.replacing == NO_BASELINE else _replaced(project, options.replacing)
    with_answers = options.with_answers or (None if options.cases else False)
    approval = promotion.Approval(
        expected, options.promoted_at, options.accepting_pins, with_answers
    )
    try:
        baseline = promotion.replace_baseline(
            store, RunRef(suite.tenant, suite.name, key), approval, build
        )
    except errors.UnacceptedPinsError as error:
        pins = (f"--accepting-pin={path}" for path in error.implicated)
        command = command_line(*project, "promote", "--run", key, *options.flags(), *pins)
        raise errors.UnacceptedPinsError(
            f"{error}. To promote: {command}", error.implicated
        ) from None
    notes += promotion_notes(baseline, suite)
    notes += _size_warning(store.baseline_path(suite.tenant, suite.name))
    return Promoted(baseline, taken, removed, notes)


def _replaced(project: Project, prefix: str) -> str:
    """The key that `--replacing` names. A prefix must tell the baseline from every stored run."""
    store, tenant, suite = project.store, project.suite.tenant, project.suite.name
    if re.search("-[0-9a-f]{16}$", prefix) or not store.has_baseline(tenant, suite):
        return prefix
    baseline = reader.readable(reader.read_many(store, tenant, suite, [None], cases=False)[0])
    return full_key(prefix, {baseline.key, *store.stored_keys(tenant, suite)})


def _check_current(project: Project, run: Run, taken: Sequence[str], *, latest: bool) -> list[str]:
    """Refuse a run that is out of date. One that was named by its key may have older sources."""
    staleness = staleness_of(run, project, latest=latest, gates=latest)
    if staleness and taken:  # Only the cases that are taken have to be the suite's.
        edited = sorted(set(staleness.edited).intersection(taken))
        staleness = staleness._replace(cases=not_run(run, taken), edited=edited, undeclared=())
    if not (staleness and staleness.holds()):
        return []
    clause = stale_clause(staleness, words_in("en"))
    # Taking the excluded cases out of the suite's file has changed that since the run.
    edited_file = run.sources and run.excluded_at_promotion and run.sources.suite.partition(":")[0]
    others = [name for name in staleness.sources if name != edited_file]
    if latest and staleness._replace(sources=others).holds():
        advice = "Give --run the key of a trial, or make" if taken else "Make"
        raise errors.StaleRunError(
            f"{clause} {advice} a new run with ", promotion.run_again(run, "--changed")
        )
    promotion.refuse_other_cases(run, {"it has an older version of": staleness.edited})
    return [clause]


def _check_answers(suite: Suite, run: Run, merged_into: Run | None) -> None:
    if run.redacted or (merged_into and merged_into.redacted):
        raise UsageError(
            "--with-answers adds nothing to what is redacted. Leave it out, or promote a whole ",
            Command("run"),
        )
    if not (run.has_responses or run.promoted_at):
        advice = "Set record_responses=True in the suite, then "
        if suite.record_responses and run.carried_over:
            advice = "Its results were carried over without them: make a whole run with "
        raise UsageError(
            f"run {run.key} recorded no answer for --with-answers to commit. {advice}",
            promotion.run_again(run),
        )


def _keeping_samples(suite: Suite, run: Run, taken: Sequence[str], is_accepted: bool) -> Run:
    """The run, or its `taken` cases, as fit to replace those of an adaptive baseline."""
    if run.is_for_baseline:
        return run
    thin = cases_lacking_samples(suite, run)
    thin = sorted(set(thin).intersection(taken)) if taken else thin
    if not thin and run.adaptive:  # All was carried over, or the suite takes enough samples.
        return replace(run, adaptive=run.adaptive._replace(for_baseline=True))
    if is_accepted or (taken and not thin):
        return run
    lack = f"has too few samples of {first_few(thin)}" if thin else "was not made for it"
    more = (
        ("try", *(f"--case={key}" for key in thin)) if 0 < len(taken) <= 5 else ("run", "--changed")
    )
    raise errors.TooFewSamplesError(
        f"the baseline was made with `run --for-baseline`, and run {run.key} {lack}, so noise "
        "could not be told from a fall. Pass --accepting-fewer-samples to promote it all the same, "
        "or give --run the key that is printed by ",
        Command(more[0], "--for-baseline", *more[1:]),
    )


def _as_ordinary(suite: Suite, run: Run) -> Run:
    """Runs against it will not be adaptive, so its aggregates have to be computed as theirs are."""
    return replace(run, adaptive=None, aggregate=aggregates_of(suite, run, per_sample=False))


def promotion_notes(baseline: Run, suite: Suite) -> Iterator[str]:
    """What the person should know before committing the new baseline."""
    if baseline.environment != suite.environment:
        yield (
            f"the run was made in the environment {baseline.environment!r}, "
            f"and the suite now declares {suite.environment!r}"
        )
    configs = (baseline.target_config, baseline.judge_config)
    in_clear = {
        "every verdict's reason": not baseline.redacted,
        "the inputs and the answers": baseline.has_responses,
        "the text of the files under test": any(a.text for a in baseline.artifacts.values()),
        "the run's metadata": baseline.metadata,
        "the endpoint's host": any("base_url" in config.values for config in configs),
    }
    if held := [what for what, is_held in in_clear.items() if is_held]:
        yield f"the baseline holds in clear, for whoever can read the repository: {', '.join(held)}"
    if baseline.has_responses and (lacking := baseline.cases_without_responses):
        yield (
            f"the baseline has no answer for {counted(lacking, 'case')}, carried over without one. "
            "To commit them all, promote a run that was made without --changed"
        )


def _size_warning(path: Path) -> Iterator[str]:
    if (size := path.stat().st_size) > _WARNING_BYTES:
        yield (
            f"the baseline has {size / 1e6:.0f} MB. GitHub warns of a file over 50 MB, and refuses "
            "one over 100: promote with --redacted, split the suite, or keep the file in Git LFS"
        )
