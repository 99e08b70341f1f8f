"""The headline's sentence: one line that says everything that the exit code rests on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.core.standing import Listed, Standing, named
from digline.report import changes
from digline.words import Words, figure

if TYPE_CHECKING:
    from digline.report.facts import Staleness

_NAMED = 5


class Sentence:
    """Each method yields the clauses on one subject, or none where there is nothing to say."""

    def __init__(
        self,
        comparison: Comparison,
        run: Run,
        baseline: Run,
        standing: Standing,
        staleness: "Staleness | None",
        words: Words,
    ) -> None:
        self.comparison, self.run, self.baseline = comparison, run, baseline
        self.standing, self.staleness, self.words = standing, staleness, words
        self.tally = comparison.summary

    def __str__(self) -> str:
        clauses = (
            self._no_answer(),
            self._verdict(),
            self._not_compared(),
            self._noise(),
            self._judged(),
            self._suite(),
            changes.artifact_clauses(self.comparison, self.words),
            self._provenance(),
            changes.target_clauses(self.comparison, self.words),
            self._canaries(),
            changes.judge_clauses(self.comparison, self.words),
        )
        return " ".join(clause for subject in clauses for clause in subject)

    def _no_answer(self) -> Iterator[str]:
        """What would make the count of regressions misleading comes before it."""
        words, standing = self.words, self.standing
        if self.staleness and self.staleness.gates:
            yield stale_clause(self.staleness, words)
            yield words.say("Run the suite again, or name this run by its key.")
        if count := standing["unreconciled"]["count"]:
            yield words.count(
                "{n} check asked for does not match the verdicts that came back: {places}.",
                "{n} checks asked for do not match the verdicts that came back: {places}.",
                count,
                places=named(standing["unreconciled"], _NAMED),
            )
        if places := self.tally["reference_unreconciled"]:
            yield words.count(
                "The reference has {n} check that does not match its verdicts: {places}.",
                "The reference has {n} checks that do not match their verdicts: {places}.",
                len(places),
                places=named(Listed(count=len(places), first=places), _NAMED),
            )
        if count := standing["out_of_band"]["count"]:
            first = standing["out_of_band"]["first"][0]
            yield words.count(
                "The judge lost its scale on {n} calibration case: {case} scored {score} "
                "(samples {samples}), outside {low} to {high}.",
                "The judge lost its scale on {n} calibration cases: {case} scored {score} "
                "(samples {samples}), outside {low} to {high}.",
                count,
                case=first["case_id"],
                samples=", ".join(map(figure, first["samples"] or [first["score"]])),
                **{key: figure(first[key]) for key in ("score", "low", "high")},
            )
        if standing["nothing_judged"]:
            yield words.say("Nothing was judged, so this run gives no answer.")
        if self.tally["nothing_compared"]:
            yield words.say("No check has a counterpart in the reference, so nothing was compared.")

    def _verdict(self) -> Iterator[str]:
        words = self.words
        if count := self.tally["counts"]["regressed"]:
            yield words.count(
                "{n} check got worse compared with the reference.",
                "{n} checks got worse compared with the reference.",
                count,
            )
        else:
            yield words.say("Nothing got worse compared with the reference.")
        if count := self.tally["frozen"]:
            yield words.count(
                "The baseline's bar decided {n} of them; promoting approves the new one.",
                "The baseline's bars decided {n} of them; promoting approves the new ones.",
                count,
            )
        if self.run.key == self.baseline.key:
            yield words.say("This run is the baseline's own.")

    def _not_compared(self) -> Iterator[str]:
        words = self.words
        for name, means in list(self.tally["edited"].items())[:_NAMED]:
            yield words.say(
                "The check {name} was edited, so it was not compared (mean {before} before, "
                "{now} now); promoting approves the edit.",
                name=name,
                **{side: figure(mean) for side, mean in means.items()},
            )
        if (count := len(self.tally["edited"]) - _NAMED) > 0:
            yield words.count("So was {n} more check.", "So were {n} more checks.", count)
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
        if count := self.standing["on_the_line"]:
            yield words.count(
                "{n} check has samples on both sides of its threshold.",
                "{n} checks have samples on both sides of their threshold.",
                count,
            )

    def _judged(self) -> Iterator[str]:
        words, standing = self.words, self.standing
        if count := standing["misnamed"]["count"]:
            yield words.count(
                "{n} verdict came back under another name, a fault of its assertion: {places}.",
                "{n} verdicts came back under another name, a fault of their assertion: {places}.",
                count,
                places=named(standing["misnamed"], _NAMED),
            )
        unjudged, total = standing["unjudged"]["count"], standing["cases"]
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
                judged=total - unjudged - standing["suspended"],
            )
        for errored in (standing["errored_aggregates"], self.tally["errored_gates"]):
            if errored["count"]:
                yield words.say("No score could be given to {names}.", names=named(errored, _NAMED))
        if count := standing["suspended"]:
            yield words.count("{n} case is suspended.", "{n} cases are suspended.", count)
        else:
            yield words.say("No case is suspended.")
        if standing["suspended_aggregates"]["count"]:
            names = named(standing["suspended_aggregates"], _NAMED)
            yield words.say("That leaves {names} without a score.", names=names)

    def _suite(self) -> Iterator[str]:
        words, tally = self.words, self.tally
        moved = list(self._population())
        if self.comparison.config_changed:
            yield words.say("The suite's rules differ from the reference's.")
        elif not (moved or tally["unpaired"] or tally["rules"] or self.staleness):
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
        if count := tally["added"]:
            yield words.count(
                "{n} check is new ({failing} failing).",
                "{n} checks are new ({failing} failing).",
                count,
                failing=tally["added_failing"],
            )
        if count := tally["removed"]:
            yield words.count(
                "{n} check of the reference is missing.",
                "{n} checks of the reference are missing.",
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

    def _canaries(self) -> Iterator[str]:
        if count := self.tally["moved_canaries"]:
            first = self.comparison.moved_canaries[0]
            floor = f" [{figure(first.noise_min)}, {figure(first.noise_max)}]"
            yield self.words.count(
                "{n} canary check moved, so the model may have changed: {case}, {scores}.",
                "{n} canary checks moved, so the model may have changed: {case}, {scores}.",
                count,
                case=first.case_id,
                scores=f"{figure(first.before)} → {figure(first.after)}"
                + ("" if first.noise_min is None else floor),
            )


def stale_clause(staleness: "Staleness", words: Words) -> str:
    moved = []
    if staleness.config:
        moved.append(words.say("its checks or their settings have changed"))
    if staleness.cases["count"]:
        moved.append(words.say("it did not run {cases}", cases=named(staleness.cases, _NAMED)))
    if staleness.artifacts["count"]:
        moved.append(words.say("{files} changed", files=named(staleness.artifacts, _NAMED)))
    return words.say("This run is older than the suite: {moved}.", moved="; ".join(moved))
