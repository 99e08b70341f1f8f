"""The payload of `compare --json`. It never holds a verdict's reason or metadata."""

from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.core.usage import usage_summary
from digline.report.headlines import Headline
from digline.wire.encoding import Streamed, as_parsed, both_spellings, output_version

_LISTED = 20


def compare_json(
    comparison: Comparison,
    head: Headline,
    *,
    baseline: Run,
    full: bool,
    note: str = "",
    run: Run | None = None,
) -> dict[str, object]:
    """The object that `compare --json` prints, or with `full` that of `--json full`.

    `head` comes from `digline.report.headline`. The keys about the run need `run`.
    """
    return as_parsed(compare_payload(comparison, head, baseline, run, full=full, note=note))


def compare_payload(
    comparison: Comparison, head: Headline, baseline: Run, run: Run | None, *, full: bool, note: str
) -> dict[str, object]:
    """The keys of `compare --json`.

    **The verdict**

    - `exit_code`, and `sentence`, which is the headline.
    - `worse`, `canary_moved`, `reviewed_passed_no` and `reviewed_failed_yes` are what makes it
      exit 1. The last two count the reviewed answers that the judge contradicted, and
      `judge_agreement` is its agreement with all of them.
    - `unjudged_causes` lists the causes of exit 2. Of those, `nothing_judged`, `scale_lost`,
      `stale`, `stopped_early`, `pinned_drifted` and `pinned_lost` are also flags.
    - `run_key`, `run_created_at`, `run_git_commit`, `baseline_key` and `note` say what was read.
      `run_is_baseline`, `rejudged`, `trial` and `reasons_available` are flags about it.

    **Tables**

    - `checks` has each check's mean before and now. `groups` and `worst_cases` each have a `count`
      and the `first` 20.
    - `usage` has the cost, tokens and latency of the `baseline` and of the `run`.

    **Counts**

    - `counts` has the counted rows by outcome. `within_noise`, `denominator_moved`, `unpaired` and
      `dropped` count rows too.
    - `unjudged`, `suspended`, `carried_over`, `cases_added` and `cases_removed` count cases, and
      `cases_excluded` those that the baseline's promotion left out.
    - `confirmed`, `cleared` and `unconfirmed` count the cases that fell, by what asking again
      showed.
    - `on_the_line` counts verdicts with samples on both sides of the threshold.
    - `misnamed`, `unreconciled` and `reference_unreconciled` count verdicts that did not match the
      check that was asked.
    - `pinned_unchecked`, `pinned_unreferenced` and `pinned_withdrawn` count pinned paths.
    - `modules_unchecked` counts modules beside the suite that were not read afresh, and is null if
      that is unknown.

    **What else differs**

    - `config_changed`, `artifacts_changed`, `target_config_changed`, `judge_config_changed` and
      `private_config_changed` are flags.
    - `sources_changed` and `cases_edited` have the first 20 names.
    - `target_echoed` says that the provider only gave back the model id that it was sent.

    **Only with `--json full`**

    - `deltas` has each row: `case_id`, `scope`, `assertion`, `outcome`, `before`, `after`, `delta`,
      its flags, `noise_*` and `before_interval`.
    - `suite_deltas`, `target_config_deltas` and `judge_config_deltas` have the rules and the
      settings, with `before` and `after`.
    - `cases_changed` has the ids that were `added` and `removed`, and `excluded_at_promotion` the
      baseline's exclusions.
    - `shape` says, for each judged check, how many scores sit at 0 or 1.
    - `paired` has an item for each check, gated or not.

    **An item of `paired`**

    - `check` and `assertion_id` name the check. `cases` counts those scored on both sides, and
      `carried_over` those left out because their result is the baseline's own.
    - `before` and `after` are the means. `interval` is the 95% interval of `mean_change`, and null
      for a single case.
    - `rose` and `fell` count cases. `looks_like_noise` makes `compare` suggest `--for-baseline`:
      the check is red although its mean did not clearly move, at least half as many cases rose as
      fell, and no fall is over four times the largest rise.
    - `slices` has an item like this one for each tested group, whose name is its `group`.
    - `gate` is null, or has the keys below. A list of cases there is a `count` and the `first` 20.

    **Its `gate`**

    - `outcome` is the row's. `fired` lists which of `shift`, `breaks`, `confirmed` and `limit`
      hold.
    - `alpha`, `min_drop` and `max_case_drop` are the parameters that decided, and `frozen` says
      that they are the baseline's.
    - `shift_p` is the p-value, if the mean fell by `min_drop`. `under_min_drop` says that it
      clearly fell by less.
    - In an adaptive run, `suspects` has the cases that are `confirmed` (each with its streak),
      `cleared` and `open`.
    - In any other, `breaks_p` is the p-value of the test for breaks. `samples` is the baseline's
      number of them, `discordant` counts the cases in which just that many pass, `broken` lists
      those that went from always passing to never, and `samples_to_settle` is how many samples
      would make those red.
    - `over_limit` has the cases that fell by `max_case_drop`. `strict`, `declared_by_both` and
      `too_few_cases` say whether the gate may excuse single cases.
    - `detectable_drop` is about the smallest drop of the mean that this suite catches four times in
      five.
    """
    payload = vars(head) | {
        "output_version": output_version(baseline.schema_version, (run or baseline).schema_version),
        "baseline_key": baseline.key,
        "note": note,
        **_overview(comparison),
    }
    if run is not None:
        payload |= {
            "run_key": run.key,
            "run_created_at": run.created_at,
            "run_git_commit": run.git_commit,
            "usage": {"baseline": usage_summary(baseline), "run": usage_summary(run)},
        }
    if full:
        added, removed = comparison.cases_changed()
        payload |= {
            "deltas": Streamed(comparison.write_deltas),
            "target_config_deltas": comparison.summary["target"]["deltas"],
            "judge_config_deltas": comparison.summary["judge"]["deltas"],
            "suite_deltas": [both_spellings("suite_delta", d) for d in comparison.summary["rules"]],
            "shape": [both_spellings("shape", shape) for shape in comparison.shape()],
            "cases_changed": {"added": added, "removed": removed},
            "excluded_at_promotion": [vars(each) for each in baseline.excluded_at_promotion],
            "paired": comparison.paired,
        }
    return payload


def _overview(comparison: Comparison) -> dict[str, object]:
    """The terminal's tables. Groups and cases may be many, so they have a count and the first."""
    overview = comparison.overview
    groups, worst = overview["groups"], overview["worst"]
    cases = [
        {
            "case_id": case["case_id"],
            "checks": [row.assertion for row in comparison.rows(case["rows"])],
        }
        for case in worst["first"][:_LISTED]
    ]
    return {
        "checks": overview["checks"],
        "groups": {"count": len(groups), "first": groups[:_LISTED]},
        "worst_cases": {"count": worst["count"], "first": cases},
    }
