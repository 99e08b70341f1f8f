"""The sentence that sums up a comparison."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

from digline._i18n import Words
from digline.core.comparison import Comparison
from digline.core.health import NAMED, listed, named
from digline.core.run import Run
from digline.report import changes
from digline.report.changes import dropped_clauses
from digline.report.health import (
    Staleness,
    agreement_clauses,
    carried_clauses,
    contradiction_clauses,
    error_clauses,
    exclusion_clauses,
    stale_clauses,
    stopped_clauses,
    trial_clauses,
)

if TYPE_CHECKING:
    from digline._shapes import Health, Paired


class Sentence:
    """Each method yields the clauses on one subject, or none where there is nothing to say."""

    def __init__(
        self,
        comparison: Comparison,
        run: Run,
        baseline: Run,
        health: "Health",
        staleness: "Staleness | None",
        words: Words,
    ) -> None:
        self.comparison, self.run, self.baseline = comparison, run, baseline
        self.health, self.staleness, self.words = health, staleness, words
        self.tally = comparison.summary

    def __str__(self) -> str:
        clauses = (
            self._no_answer(),
            contradiction_clauses(self.health, self.words),
            self._verdict(),
            islice(self._shifts(), NAMED),
            self._asked_again(),
            self._not_adaptive(),
            self._under_min_drop(),
            self._not_compared(),
            dropped_clauses(self.comparison, self.words),
            self._noise(),
            self._judged(),
            self._suite(),
            exclusion_clauses(self.baseline, self.words),
            changes.artifact_clauses(self.comparison, self.words),
            changes.source_clauses(self.comparison, self.words),
            self._provenance(),
            changes.target_clauses(self.comparison, self.words),
            self._canaries(),
            changes.judge_clauses(self.comparison, self.words),
            agreement_clauses(self.health["agreement"], self.tally["agreement_before"], self.words),
        )
        return " ".join(clause for subject in clauses for clause in subject)

    def _no_answer(self) -> Iterator[str]:
        """What would make the count of regressions misleading comes before it."""
        words, health = self.words, self.health
        if self.staleness and self.staleness.gates:
            yield from stale_clauses(self.staleness, words)
        yield from trial_clauses(self.run, words)
        yield from stopped_clauses(self.run, words)
        if count := health["unreconciled"]["count"]:
            yield words.count(
                "{n} check asked for does not match the verdicts that came back: {places}.",
                "{n} checks asked for do not match the verdicts that came back: {places}.",
                count,
                places=named(health["unreconciled"], NAMED),
            )
        if places := self.tally["reference_unreconciled"]:
            yield words.count(
                "The reference has {n} check that does not match its verdicts: {places}.",
                "The reference has {n} checks that do not match their verdicts: {places}.",
                len(places),
                places=named(listed(places), NAMED),
            )
        if count := health["out_of_band"]["count"]:
            first = health["out_of_band"]["first"][0]
            yield words.count(
                "The judge lost its scale on {n} calibration case: {case} scored {score} "
                "(samples {samples}), outside {low} to {high}.",
                "The judge lost its scale on {n} calibration cases: {case} scored {score} "
                "(samples {samples}), outside {low} to {high}.",
                count,
                case=first["case_id"],
                samples=", ".join(map(words.figure, first["samples"]))
                or words.figure(first["score"]),
                score=words.figure(first["score"]),
                low=words.figure(first["low"]),
                high=words.figure(first["high"]),
            )
        if health["nothing_judged"]:
            yield words.say("Nothing was judged, so this run gives no answer.")
        if self.tally["nothing_compared"]:
            yield words.say("No check has a counterpart in the reference, so nothing was compared.")

    def _verdict(self) -> Iterator[str]:
        words = self.words
        if count := worse_checks(self.comparison):
            yield words.count(
                "{n} check got worse compared with the reference.",
                "{n} checks got worse compared with the reference.",
                count,
            )
        elif self.run.stopped_early and self.health["contradictions"]["count"]:
            pass  # That is the answer, and little else was asked.
        elif self.tally["unconfirmed"]["count"] and self.run.promoted_at:
            yield words.say("Nothing is known to be worse than in the reference.")
        elif self.tally["unconfirmed"]["count"] or self.run.stopped_early:
            yield words.say("There is no answer yet: `digline run --changed` asks what is missing.")
        else:
            yield words.say("Nothing got worse compared with the reference.")
        if count := self.tally["by_baseline_limits"]:
            yield words.count(
                "The baseline's threshold and tolerance decided {n} check; "
                "promoting approves the new ones.",
                "The baseline's threshold and tolerance decided {n} checks; "
                "promoting approves the new ones.",
                count,
            )
        if self.run.key == self.baseline.key:
            yield words.say("This run is the baseline's own.")

    def _shifts(self) -> Iterator[str]:
        """Each check whose mean is red, or else each of its groups that is."""
        words = self.words
        for check in self.comparison.paired:
            shifted = [
                c for c in [check, *check["slices"]] if c["gate"] and "shift" in c["gate"]["fired"]
            ]
            for one in shifted:
                facts = {"check": one["check"], "drop": words.figure(-(one["mean_change"] or 0.0))}
                if one is check:
                    yield words.say("The mean of {check} fell by {drop}.", **facts)
                    break
                yield words.say(
                    "In the group {group}, the mean of {check} fell by {drop}.",
                    group=one["group"],
                    **facts,
                )

    def _asked_again(self) -> Iterator[str]:
        words, tally = self.words, self.tally
        if tally["confirmed"]["count"]:
            from digline.core.reasons import confirmed_clauses

            gates = filter(None, (check["gate"] for check in self.comparison.paired))
            found = (confirmed_clauses(g["suspects"], words) for g in gates if g["suspects"])
            yield from islice(dict.fromkeys(chain.from_iterable(found)), NAMED + 1)
        if count := tally["suspected"]:
            yield words.count(
                "That leaves out {n} fall that was not asked again: its check was already red.",
                "That leaves out {n} falls that were not asked again: their check was already red.",
                count,
            )
        if count := tally["unconfirmed"]["count"]:
            yield words.count(
                "{n} case fell, and was not asked again often enough to settle it: {cases}.",
                "{n} cases fell, and were not asked again often enough to settle it: {cases}.",
                count,
                cases=named(tally["unconfirmed"], NAMED),
            )
        if count := tally["cleared"]["count"]:
            yield words.count(
                "{n} case fell once and recovered when asked again.",
                "{n} cases fell once and recovered when asked again.",
                count,
            )

    def _not_adaptive(self) -> Iterator[str]:
        """A replay asks nothing again, nor does a run from before the baseline or by 0.34.0."""
        is_adaptive = self.run.adaptive is not None and self.run.rejudged_from is None
        if self.baseline.is_for_baseline and not (is_adaptive or self.baseline.projected):
            yield self.words.say(
                "The reference is adaptive and this run is not: no case was asked again, so "
                "noise may count as a fall. A new `digline run` is adaptive."
            )

    def _under_min_drop(self) -> Iterator[str]:
        """Why a clear fall is green. Under a red verdict it would only distract."""
        for check in () if self.comparison.has_regressions else self.comparison.paired:
            if (gate := check["gate"]) and gate["under_min_drop"]:
                yield self.words.say(
                    "The mean of {check} fell by {drop}, under the {min_drop} that counts.",
                    check=check["check"],
                    drop=self.words.figure(-(check["mean_change"] or 0.0)),
                    min_drop=self.words.figure(gate["min_drop"]),
                )

    def _not_compared(self) -> Iterator[str]:
        words = self.words
        for name, means in list(self.tally["edited"].items())[:NAMED]:
            yield words.say(
                "The check {name} was edited, so it was not compared (mean {before} before, "
                "{now} now); promoting approves the edit.",
                name=name,
                before=words.figure(means["before"]),
                now=words.figure(means["now"]),
            )
        if (count := len(self.tally["edited"]) - NAMED) > 0:
            yield words.count("So was {n} more check.", "So were {n} more checks.", count)
        if (cases := self.tally["provenance"]["expectations_edited"])["count"]:
            yield words.count(
                "The expectation of {n} case was edited, so it was not compared ({cases}); "
                "promoting approves the edit.",
                "The expectations of {n} cases were edited, so they were not compared ({cases}); "
                "promoting approves the edits.",
                cases["count"],
                cases=named(cases, NAMED),
            )
        if self.tally["provenance"]["unknown_expectation_edited"]:
            yield words.say(
                "The cases' expectations do not match the redacted reference, which cannot tell "
                "which was edited, so no case was compared; promoting the whole run approves them."
            )
        if count := self.tally["denominator_moved"]:
            yield words.count(
                "{n} aggregate was measured over another number of cases, and is not counted.",
                "{n} aggregates were measured over another number of cases, and are not counted.",
                count,
            )

    def _noise(self) -> Iterator[str]:
        words = self.words
        if count := self.tally["within_noise"]:
            yield words.count(
                "{n} check moved within the noise.", "{n} checks moved within the noise.", count
            )
        if count := self.health["on_the_line"]:
            yield words.count(
                "{n} check has samples on both sides of its threshold.",
                "{n} checks have samples on both sides of their threshold.",
                count,
            )

    def _judged(self) -> Iterator[str]:
        words, health = self.words, self.health
        if count := health["misnamed"]["count"]:
            yield words.count(
                "{n} verdict came back under another name, a fault of its assertion: {places}.",
                "{n} verdicts came back under another name, a fault of their assertion: {places}.",
                count,
                places=named(health["misnamed"], NAMED),
            )
        unjudged, total = health["unjudged"]["count"], health["cases"]
        if not unjudged:
            yield words.say("Every case could be judged.")
        elif total == 1:
            yield words.say("The only case could not be judged.")
        else:
            yield words.count(
                "{n} case of {total} could not be judged; {judged} could.",
                "{n} cases of {total} could not be judged; {judged} could.",
                unjudged,
                total=total,
                judged=total - unjudged - health["suspended"],
            )
        yield from error_clauses(health, words)
        for errored in (health["errored_aggregates"], self.tally["errored_gates"]):
            if errored["count"]:
                yield words.say("No score could be given to {names}.", names=named(errored, NAMED))
        if count := health["suspended"]:
            yield words.count("{n} case is suspended.", "{n} cases are suspended.", count)
        else:
            yield words.say("No case is suspended.")
        if health["suspended_aggregates"]["count"]:
            names = named(health["suspended_aggregates"], NAMED)
            yield words.say("That leaves {names} without a score.", names=names)

    def _suite(self) -> Iterator[str]:
        words, tally = self.words, self.tally
        moved = list(self._population())
        stale_or_unpinned = self.staleness or self.comparison.pinned_withdrawn
        if self.comparison.config_changed:
            yield words.say("The suite's rules differ from the reference's.")
        elif not (
            moved or tally["unpaired"] or tally["dropped"] or tally["rules"] or stale_or_unpinned
        ):
            yield words.say("The suite is unchanged from the reference.")
        if count := len(self.comparison.loosened_rules):
            yield words.count("{n} rule was loosened.", "{n} rules were loosened.", count)
        yield from moved

    def _population(self) -> Iterator[str]:
        words, tally = self.words, self.tally
        if count := tally["cases_added"]:
            yield words.count("{n} case was added.", "{n} cases were added.", count)
        if count := tally["cases_removed"]:
            yield words.count("{n} case was removed.", "{n} cases were removed.", count)
        if (cases := tally["provenance"]["cases_edited"])["count"]:
            yield words.count(
                "{n} case was edited: {cases}.",
                "{n} cases were edited: {cases}.",
                cases["count"],
                cases=named(cases, NAMED),
            )
        if count := tally["added"]:
            yield words.count(
                "{n} check is new ({failing} failing).",
                "{n} checks are new ({failing} failing).",
                count,
                failing=tally["added_failing"],
            )
        if count := tally["removed"]:
            yield words.count(
                "{n} check that the reference could not judge is missing.",
                "{n} checks that the reference could not judge are missing.",
                count,
            )

    def _provenance(self) -> Iterator[str]:
        words, modules = self.words, self.run.modules_unchecked
        if modules is None:
            yield words.say("The run does not record whether its modules were read from source.")
        elif modules:
            yield words.count(
                "{n} module beside the suite was imported already, and was not read again.",
                "{n} modules beside the suite were imported already, and were not read again.",
                len(modules),
            )
        if self.run.rejudged_from is not None:
            yield words.say("Stored answers were judged again; the target was not called.")
        yield from carried_clauses(self.run, words)

    def _canaries(self) -> Iterator[str]:
        if count := self.tally["moved_canaries"]:
            first = self.comparison.moved_canaries[0]
            floor = f" [{self.words.figure(first.noise_min)}, {self.words.figure(first.noise_max)}]"
            yield self.words.count(
                "{n} canary check moved, so the model may have changed: {case}, {scores}.",
                "{n} canary checks moved, so the model may have changed: {case}, {scores}.",
                count,
                case=first.case_id,
                scores=f"{self.words.figure(first.before)} → {self.words.figure(first.after)}"
                + ("" if first.noise_min is None else floor),
            )


def worse_checks(comparison: Comparison) -> int:
    """The rows that regressed, less unconfirmed falls and the rows of gates that repeat others."""
    count, suspected = comparison.summary["counts"]["regressed"], comparison.summary["suspected"]
    return count and max(1, count - suspected - sum(map(_repeating_rows, comparison.paired)))


def _repeating_rows(check: "Paired") -> int:
    """The red rows of a check's gate that repeat others: for its cases, or for its groups' fall."""
    if not (gate := check["gate"]) or not gate["fired"]:
        return 0
    if "shift" not in gate["fired"]:
        return 1
    return sum(bool(one["gate"] and one["gate"]["fired"]) for one in check["slices"])
