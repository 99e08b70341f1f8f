"""The JSON of `diff`, `explain`, `list`, `log` and `run`. It never holds a reason or an answer."""

from collections.abc import Sequence

from digline.core.browse import Header, header_record
from digline.core.comparison import Comparison
from digline.core.difference import Difference
from digline.core.records import SCHEMA, Record
from digline.core.run import Run
from digline.core.usage import CallTotals, RunUsage, usage_summary
from digline.report.explain import Explanation, Setting, Tally
from digline.report.listing import SuiteRuns, left_out_lines
from digline.report.log import Log
from digline.run.engine.plan import CallPlan
from digline.store.layout import RunRef
from digline.wire.encoding import Streamed, as_parsed, both_spellings, output_version


def diff_payload(
    left: Run,
    right: Run,
    difference: Difference,
    labels: tuple[str, str],
    sentence: str,
    notes: tuple[str, str],
    *,
    full: bool,
) -> dict[str, object]:
    """The keys of `diff --json counts`. `--json full` adds `target_config_deltas` and `checks`.

    - `tenant`, `suite`, `sentence`, `judges`, `systems_differ` and `artifacts_differ` are about
      both runs.
    - `runs` has `left` and `right`, each with `key`, `label`, `name`, `created_at`, `environment`,
      `note` and `usage`. A name takes only the `--meta` keys that the suite discloses.
    - `means` has each check's `check`, `cases`, `left`, `right`, `change`, `interval` and
      `favours`.
    - `counts` has `total`, `differing`, `favours_left`, `favours_right`, `within_tolerance`,
      `only_left`, `only_right` and `errored`. `interval_pairs` counts the pairs that differ and are
      sampled on both sides, and `left_exceeds` and `right_exceeds` those of them whose ranges are
      apart.

    `checks` has every pair of verdicts, and the first `outcome` that fits is its own. Ranges of
    samples, noise floors and paired gates change none.

    - `only_left` or `only_right`: one run lacks it.
    - `errored`: either side has no score.
    - `differs`, with `flipped`: one side passes and one fails. It `favours` the side that passes.
    - `same`: the gap is within the larger tolerance.
    - `differs`: it `favours` the higher score. The outcomes without a side favour `neither`.
    """
    from digline.report.difference import run_labels

    comparison = difference.comparison
    sides = zip(
        ("left", "right"), (left, right), labels, run_labels(left, right), notes, strict=True
    )
    payload: dict[str, object] = {
        "output_version": output_version(left.schema_version, right.schema_version),
        "tenant": left.tenant,
        "suite": left.suite,
        "sentence": sentence,
        "systems_differ": comparison.target_config_changed,
        "artifacts_differ": comparison.artifacts_changed,
        "judges": difference.judges,
        "counts": difference.counts,
        "means": difference.means,
        "runs": {
            side: {
                "key": run.key,
                "label": label,
                "name": name,
                "usage": usage_summary(run),
                "created_at": run.created_at,
                "environment": run.environment,
                "note": note,
            }
            for side, run, name, label, note in sides
        },
    }
    if full:
        payload["target_config_deltas"] = comparison.summary["target"]["deltas"]
        payload["checks"] = Streamed(difference.write_checks)
    return both_spellings("diff", payload)


def explain_payload(explanation: Explanation, most: int | None = None) -> dict[str, object]:
    """The keys of `explain --json`.

    - `scope` is `comparison`, or `run` if there is no baseline.
    - `exit_code`, `sentence`, `unjudged_causes`, `stale`, `note` and `run_key` are as in `compare
      --json`. A comparison has `baseline_key` and `paired` too.
    - `facts` lists tallies, then settings, then checks. Each has `about` and a `kind`.

    **A tally** is about the `run`. It has a `count`, or a `state` if it is true or false.

    - The kinds `cases`, `checks`, `unjudged` and `suspended` are always there, and in a comparison
      `suite_config`.
    - Where they apply there are `unreconciled`, `reference_unreconciled`, `calibration`,
      `reviewed`, `comparability`, `rejudged`, `trial`, `stopped_early`, `carried_over`, `misnamed`,
      `on_the_line`, `uncertain`, `denominator_moved`, `within_noise`, `confirmed`, `cleared`,
      `unconfirmed`, `tracked_files`, `echoed`, `canary` and `shape`.
    - `calibration` lists what it counted in `bands`, `reviewed` in `contradictions`, and
      `uncertain` and `shape` under their own names. An uncertain score is a judge's whose samples
      are `split`, or that is `near` its threshold: within the tolerance, or 0.05 if that is 0.

    **A setting** has `name`, `outcome`, `before`, `after` and `withheld`.

    - Its kind is `artifact`, `source` (a file, a folder or a `$VARIABLE`), `case` (an edited one),
      `target`, `judge` or `rule`. A source is `new` or `missing` if only one of the runs used it.
    - A file has its `added` and `removed` lines. A rule may have a `direction` and an `expansion`.

    **A check** has `scope`, `case_id`, `assertion`, `assertion_id`, `before`, `after`, `delta`,
    `threshold`, `before_interval`, `denominator_moved`, `noise_min`, `noise_max`, `noise_samples`,
    `noise_width`, `noise_sd`, `noise_judged` and `noise_source`.

    - Its kind is `contradicted` (with `good`), `regressed`, `errored`, `new`, `missing`,
      `improved`, `within_noise`, `unchanged` or `suspended`. With no baseline it is `contradicted`,
      `failing`, `errored` or `suspended`.
    - `threshold` is the one that decided the row, which is the baseline's if the run's own would
      have hidden a regression. It is null on a `missing` row and on a paired gate's.
    - `noise_source` is `reference` for the baseline's noise floor, and `run` for the range of the
      run's own samples.
    - A calibration case or a reviewed answer is listed only if it was contradicted, could not be
      judged, or was removed.
    """
    # A tally lists at most `most` of what it counts.
    sides = filter(None, [explanation.run, explanation.baseline])
    facts = [*map(_tally, explanation.tallies), *map(_setting, explanation.settings)]
    payload: dict[str, object] = {
        "output_version": output_version(*(side.schema_version for side in sides)),
        "scope": "run",
        "exit_code": explanation.exit_code,
        "sentence": explanation.sentence,
        "unjudged_causes": explanation.verdict.unjudged_causes,
        "stale": explanation.staleness is not None,
        "note": explanation.note,
        "run_key": explanation.run.key,
        "facts": Streamed(lambda sink: explanation.findings.write_facts(sink, facts, most)),
    }
    if explanation.baseline and explanation.comparison:
        payload |= {
            "scope": "comparison",
            "baseline_key": explanation.baseline.key,
            "paired": explanation.comparison.paired,
        }
    return both_spellings("explain", payload)


def _tally(tally: Tally) -> Record:
    key = {bool: "state", int: "count", dict: "shape"}[type(tally.value)]
    value = both_spellings("shape", tally.value) if isinstance(tally.value, dict) else tally.value
    return {"about": "run", "kind": tally.kind, "count": 0, "state": None} | {key: value}


def _setting(setting: Setting) -> Record:
    fields = setting._asdict().items()
    optional = ("direction", "expansion")
    return {"about": "setting"} | {key: v for key, v in fields if v or key not in optional}


_OUTLINE = ("assertion", "assertion_id", "status", "score", "threshold", "tolerance")


def runs_payload(listed: SuiteRuns) -> dict[str, object]:
    """The keys of `list --json`.

    - `tenant`, `suite`, `latest_key`, `baseline_key` and `baseline_unreadable` are about the suite.
    - `runs` has the newest first, each with `key`, `created_at`, `environment`, `git_commit`,
      `cases`, `digline_version`, `rejudged_from`, `usage` and the scores of its
      `aggregate`.

    `note` and `advice` tell of the files that were left out, and these count them:

    - `unreadable`: the file cannot be opened, is no JSON object, or links out of the store.
    - `refused`: it is not a valid run of this suite.
    - `misfiled`: its name is not its key.
    - `skipped`, by schema: it is newer than this release, or older than schema 4.
    """
    payload = {
        "output_version": output_version(listed.schema_version),
        "tenant": listed.tenant,
        "suite": listed.suite,
        "baseline_key": listed.baseline_key,
        "latest_key": listed.latest_key,
        "baseline_unreadable": bool(listed.baseline_refused),
        "runs": [_run(header) for header in reversed(listed.headers)],
        "note": "; ".join(left_out_lines(listed, causes=False)),
        "advice": list(listed.advice()),
        "skipped": {str(schema): count for schema, count in listed.skipped.items()},
        "unreadable": listed.unreadable_count,
        "refused": len(listed.refused),
        "misfiled": listed.misfiled,
    }
    return both_spellings("list_runs", payload)


def _run(header: Header) -> Record:
    aggregates = header_record(header)["aggregate"]
    return {
        "key": header.key,
        "created_at": header.created_at,
        "environment": header.environment,
        "git_commit": header.git_commit,
        "cases": header.case_count,
        "digline_version": header.digline_version,
        "rejudged_from": header.rejudged_from or "",
        "aggregate": list(map(verdict_outline, aggregates)),
        "usage": usage_summary(header),
    }


def verdict_outline(verdict: Record) -> Record:
    """A stored verdict's name, score, threshold and tolerance."""
    return both_spellings("verdict", {key: verdict[key] for key in _OUTLINE})


def log_json(log: Log) -> dict[str, object]:
    """The object that `log --json` prints, for the result of `digline.host.read_log`."""
    return as_parsed(log_payload(log))


def log_payload(log: Log) -> dict[str, object]:
    """The keys of `log --json`.

    - `tenant`, `suite`, and `window`, which has `since` and `until` in UTC.
    - `runs` counts the runs that were read. `first` and `last` are the times of the oldest and the
      newest.
    - `spans` has each stretch of runs with the same model: a sighting, with `side`, `first_seen`,
      `last_seen`, `runs`, `environments` and `unread_on_record`.
    - `rolls` has each place where the same model name came to be answered by another model: `side`,
      `provider`, `sent`, `before`, `after`, `last_before`, `first_after`, `silent_between` (runs
      that name no model) and `unread_on_record`.
    - `replays` has the `key`, `created_at` and `source` of each run from `rejudge`, which called no
      target.
    - `spread` has each aggregate's range over comparable runs: `name`, `latest`, `reference`,
      `low`, `high`, `runs`, `excluded`, `unidentified`, `commits`, `versions`, `within_run_low` and
      `within_run_high`.
    - `spread_absence` says why that is empty: `no_runs`, `declares_none`, or counts of the
      aggregates that are `scoreless`, `projected`, or `flipped` in status against the baseline.
    - `reference` is null, or the baseline's `key`, `created_at` and `promoted_at`, with a sighting
      of its `target` and of its `judge`.
    - `register` has the entries. `register_torn` and `register_unreadable` say that its last line,
      or all of it, was left out, and `note` says why.
    - `skipped`, `unreadable`, `refused` and `misfiled` are as in `list --json`.
    - `on_record_not_read` has the times of the runs that the baseline or the register names, and
      that were not read. `unread_on_record` counts those inside a span or a roll.

    **A sighting** has `provider`, the list of model names that were `sent`, and either the model
    that `answered` or one of these for its `absence`:

    - `several_judges`: the suite has more than one.
    - `declared_nothing`, `projected`: the run has no configuration, or only tokens for it.
    - `echoed`: the provider gave back the name that it was sent.
    - `withheld`: the model is behind a `base_url` of your own.
    - `not_reported`, `not_recorded`: the provider did not say, or the run is too old to record it.

    **`excluded`** counts each earlier run under the first that applies of `rejudged`, `unjudged`,
    `scale_lost`, `config_hash`, `population` (it has other cases), `artifacts`, `config_unrecorded`
    (only one of the two recorded its settings), `target_config`, `judge_config` and `identity` (it
    is from before the newest span).

    **An entry of the register** is as below. Its line in the file has `register_version` too.

    - `recorded_at` and `digline_version` say when, in UTC, and by which release.
    - `disposition` is the decision, and `exit_code` what `compare` gave.
    - `run` has `key`, `created_at`, `config_hash`, `environment`, `digline_version` and `rejudged`.
      `baseline` has `key`, `config_hash` and `promoted_at`.
    - `outcome` counts the rows that are `regressed`, `improved`, `unchanged`, `new`, `missing`,
      `errored`, `within_noise` and `on_the_line`, and the cases that are `unjudged` and
      `suspended`.
    - Its flags are `worse`, `canary_moved`, `config_changed`, `artifacts_changed`,
      `target_config_changed`, `judge_config_changed`, `rejudged` and `nothing_judged`.
    - Only where they hold, it has the counts `unpaired` (from schema 22 on, 0 too), `dropped` and
      `contradicted`, and the flags `aggregate_unjudged` and `nothing_compared`.
    """
    facts = log.facts
    reference: Record = dict(facts["reference"] or {})
    for side in reference.keys() & {"target", "judge"}:
        reference[side] = both_spellings("sighting", reference[side])
    return {
        **facts,
        "spans": [both_spellings("sighting", span) for span in facts["spans"]],
        "rolls": [both_spellings("roll", roll) for roll in facts["rolls"]],
        "spread": [both_spellings("spread", spread) for spread in facts["spread"]],
        "reference": reference or None,
        "output_version": output_version(log.schema_version),
        "note": log.note,
        "on_record_not_read": Streamed(log.history.write_unread),
        "register": Streamed(log.history.write_entries),
    }


def run_json(
    ref: RunRef,
    plan: CallPlan,
    *,
    resumed: bool = False,
    judge_reading: str | None = None,
    usage: RunUsage | None = None,
    replayed: bool = False,
    notes: Sequence[str] = (),
    unpriced: Sequence[str] = (),
    errored_checks: int,
    schema_version: int = SCHEMA,
) -> dict[str, object]:
    """The object that `run --json` and `rejudge --json` print.

    - `key`, `tenant` and `suite` name the stored run.
    - `sentence` is the plan of its calls, and `notes` has the notes on its suite.
    - `resumed` says that it finished an earlier run, and `reused` counts the cases whose results it
      kept. `carried_over` counts those that `--changed` did not ask again, if there are any.
    - `errored_checks` counts the verdicts without a score.
    - `usage` has the totals of the `target` and of the `judge`: `calls`, `counted` (those that
      reported their tokens), `partial`, the tokens, `spent_usd`, `every_call_seen` and
      `every_cost_known`. `unpriced` has each reason for which a call had no cost.
    - `judge_reading` is there after `rejudge --judge-samples`, and says how far the judge varies.
    """
    payload: dict[str, object] = {
        "output_version": output_version(schema_version),
        "key": ref.key,
        "tenant": ref.tenant,
        "suite": ref.suite,
        "sentence": plan.sentence(replayed=replayed),
        "resumed": resumed,
        "reused": plan.reused,
        "notes": list(notes),
        "errored_checks": errored_checks,
        "unpriced": list(unpriced),
    }
    if plan.carried:
        payload["carried_over"] = plan.carried
    if judge_reading is not None:
        payload["judge_reading"] = judge_reading
    if usage is not None:
        payload["usage"] = usage_payload(usage)
    return payload


def trial_payload(trial: Run, comparison: Comparison | None, exit_code: int) -> dict[str, object]:
    """`try --json` has the keys of `run --json`, and these:

    - `exit_code`, `trial`, which is true, and the number of `cases`.
    - `checks` has each verdict's `case_id`, `assertion`, `status` and `score`. Its score `before`
      and its `outcome` are null if there is no baseline.
    """
    from digline.report.cases import trial_rows

    checks = [
        {
            "case_id": case.case_id,
            "assertion": verdict.name,
            "status": verdict.status,
            "score": verdict.score.score,
            "before": row.before if row else None,
            "outcome": row.outcome if row else None,
        }
        for case, rows in trial_rows(trial, comparison)
        for verdict, row in rows
    ]
    return {"exit_code": exit_code, "trial": True, "cases": len(trial.results), "checks": checks}


def usage_payload(usage: RunUsage) -> dict[str, object]:
    return {"target": _totals(usage.target), "judge": _totals(usage.judge)}


def _totals(totals: CallTotals) -> dict[str, object]:
    return {
        "calls": totals.calls,
        "counted": totals.counted,
        "partial": totals.partial,
        **vars(totals.tokens),
        "spent_usd": totals.spent_usd,
        "every_call_seen": totals.every_call_seen,
        "every_cost_known": totals.every_cost_known,
    }
