"""Suites, and running them against a target."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".calibration": "Calibration",
        ".case": "Case",
        ".casefile.read": "read_cases",
        ".driver": "execute",
        ".replay": "ReplayError rejudge",
        ".ledger": "call_timeout record_judge_call record_judge_raised",
        ".limits": "Limits RunStopped",
        ".notes": "suite_notes",
        ".plan": "CallPlan planned_calls",
        ".response": "Mapper Response Target default_mapper",
        ".suite": "Suite",
        ".systems": "judge_config price_digest_of target_config",
    },
)
