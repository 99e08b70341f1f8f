"""A stored run as an agent may see it: scores, and only such text as the suite discloses."""

from collections.abc import Sequence
from dataclasses import replace

from digline.core.browse import case_records, header_record
from digline.core.records import Record
from digline.core.redaction import Disclosure, redact
from digline.core.run import Run, SystemConfig
from digline.wire.encoding import both_spellings, output_version
from digline.wire.payloads import usage_payload, verdict_outline


def run_view(run: Run, disclosure: Disclosure, positions: Sequence[int]) -> dict[str, object]:
    """The keys of the MCP tools `get_run` and `get_baseline`.

    - The run has `key`, `tenant`, `environment`, `suite`, `config_hash`, `created_at`,
      `git_commit`, `digline_version`, `promoted_at`, `rejudged_from`, `trial`, `carried_over`,
      `for_baseline`, `stopped_early`, `pinned`, `modules_unchecked`, `excluded_at_promotion`,
      `usage`, `metadata` and `disclosure`.
    - `results` has each case's `case_id`, `suspended` (a boolean), `canary`, `calibration`,
      `reviewed`, `error_kind` and `verdicts`.
    - A verdict, there or in `aggregate`, has `name`, `assertion_id`, `status`, `score`,
      `threshold`, `tolerance`, `samples`, `sample_min`, `sample_max`, `sample_means`, `reasks`,
      `judged` and `metadata`.
    - `target_config` and `judge_config` have `values`, the names that are `withheld`, and
      `identities`.
    - Each of `artifacts` has `sha` and `text`, or `withheld`.
    """
    # Each field is picked by name, so whatever a document gains later stays behind.
    public = redact(replace(run, results=()), disclosure)
    header = header_record(public)
    disclosed = {
        "run_metadata": sorted(disclosure.run_metadata),
        "score_metadata": sorted(disclosure.score_metadata),
        "artifacts": bool(disclosure.artifacts),
    }
    return {
        "output_version": output_version(run.schema_version),
        "key": run.key,
        "tenant": run.tenant,
        "environment": run.environment,
        "suite": run.suite,
        "config_hash": run.config_hash,
        "created_at": run.created_at,
        "git_commit": run.git_commit,
        "digline_version": run.digline_version,
        "promoted_at": run.promoted_at,
        "rejudged_from": run.rejudged_from or "",
        "trial": run.trial,
        "carried_over": run.carried_over,
        "for_baseline": run.is_for_baseline,
        "stopped_early": run.stopped_early,
        "results": [_case(case, disclosure) for case in case_records(run, positions)],
        "aggregate": [_verdict(verdict, disclosure) for verdict in header["aggregate"]],
        "target_config": _config(public.target_config),
        "judge_config": _config(public.judge_config),
        "artifacts": header["artifacts"],
        "pinned": run.pinned,
        "modules_unchecked": run.modules_unchecked,
        "usage": run.usage and usage_payload(run.usage),
        "metadata": header["metadata"],
        "excluded_at_promotion": [vars(each) for each in run.excluded_at_promotion],
        "disclosure": both_spellings("disclosure", disclosed),
    }


def _case(case: Record, disclosure: Disclosure) -> Record:
    band, reviewed = case.get("calibration"), case.get("reviewed")
    return {
        "case_id": case["case_id"],
        "suspended": case["suspended"],
        "canary": case.get("canary", False),
        "calibration": band and {key: band[key] for key in ("check", "low", "high")},
        "reviewed": reviewed and {key: reviewed[key] for key in ("check", "good")},
        "error_kind": case.get("error_kind"),
        "verdicts": [_verdict(verdict, disclosure) for verdict in case["verdicts"]],
    }


def _verdict(verdict: Record, disclosure: Disclosure) -> Record:
    # Unlike a redacted document, this keeps no number that the suite has not named.
    metadata = verdict["metadata"].items()
    return verdict_outline(verdict) | {
        "samples": verdict.get("samples", []),
        "sample_min": verdict.get("sample_min"),
        "sample_max": verdict.get("sample_max"),
        "sample_means": verdict.get("sample_means", False),
        "reasks": verdict.get("reasks", []),
        "judged": verdict.get("judged", False),
        "metadata": {key: value for key, value in metadata if key in disclosure.score_metadata},
    }


def _config(config: SystemConfig) -> Record:
    return {
        "values": dict(config.values),
        "withheld": sorted(config.withheld),
        "identities": config.identities,
    }
