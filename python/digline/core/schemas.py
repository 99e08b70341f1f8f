"""What a run records only from schema 22, 23 or 24 on. The writer leaves it out of an older one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from digline.core.assertions import Assertion, Repeating, needs
from digline.core.records import SCHEMA
from digline.core.run import Run, SystemConfig
from digline.core.verdict import Origin
from digline.text import stored

WITH_STEPS = 23
WITH_JUDGEMENTS = WITH_PROMPT_DIGESTS = 24
PROMPT_DIGESTS = ("score_prompt_digest", "claim_prompt_digest")


def origin(check: object) -> Origin:
    """`builtin` if the class of the check, under any `Repeated`, is one of digline's own.

    A subclass is `foreign`, and so is `FromAutoevals`: digline does not choose their metadata.
    """
    kind = type(check)
    if kind.__module__.partition(".")[0] != "digline" or kind.__name__ == "FromAutoevals":
        return "foreign"
    return origin(check.inner) if isinstance(check, Repeating) else "builtin"


def schema_to_replay(checks: Iterable[Assertion]) -> int:
    """The oldest schema whose recorded answers hold all that these checks read."""
    return WITH_STEPS if any(needs(check, "steps") for check in checks) else SCHEMA


def at_schema(run: Run, schema: int) -> Run:
    """`run`, to be written at `schema`, or at the one that it needs if that is newer."""
    return Run.of(run.document.at_schema(schema))


def with_origins(run: Run, checks: Iterable[Any], target: object, judges: Sequence[object]) -> Run:
    """`run` with its verdicts' `origin`, its settings' `named`, and the judges' prompt digests."""
    config = run.judge_config
    if run.schema_version >= WITH_PROMPT_DIGESTS and config.values:
        values = {**_prompt_digests(judges), **config.values}
        run = replace(run, judge_config=replace(config, values=values))
    builtin = [stored(check.identity) for check in checks if origin(check) == "builtin"]
    has_settings = hasattr(target, "config") or bool(run.target_config.values)
    return Run.of(run.document.with_origins(builtin, (has_settings, bool(config.identities))))


def as_declared(config: SystemConfig) -> SystemConfig:
    """A stored configuration without what `with_origins` added to it."""
    added = config.named.intersection(PROMPT_DIGESTS) if config.named else ()
    values = {name: value for name, value in config.values.items() if name not in added}
    return replace(config, values=values, named=None)


def _prompt_digests(judges: Sequence[object]) -> dict[str, str]:
    """Each digest on which the judges that have it agree."""
    found = {pair for judge in judges for pair in getattr(judge, "prompt_digests", {}).items()}
    names = [name for name, _ in found]
    return {name: digest for name, digest in found if names.count(name) == 1}
