"""What calls consumed: tokens and money."""

from typing import Self

from digline._startup import frozen
from digline.core.records import Record, check, given


@frozen
class Usage:
    """Token counts, which add with `+`. `thinking_tokens` are among the output; None is unknown."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    thinking_tokens: int | None = None

    def __post_init__(self) -> None:
        check("tokens", self.to_record())

    def __add__(self, other: "Usage") -> "Usage":
        if not isinstance(other, Usage):
            return NotImplemented
        mine, theirs = self.thinking_tokens, other.thinking_tokens
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if mine is None or theirs is None else mine + theirs,
        )

    def to_record(self) -> Record:
        # A count may come as a float or a NumPy integer; one with a fraction is left to be refused.
        counts = given(**vars(self)).items()
        return {name: int(count) if count % 1 == 0 else float(count) for name, count in counts}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**record)


NO_USAGE = Usage(0, 0)


@frozen
class CallTotals:
    """The calls to one side, the target or the judges. Totals add with `+`.

    `counted` is how many calls reported tokens. A flag is None where nobody kept accounts.
    """

    calls: int = 0
    counted: int = 0
    tokens: Usage = NO_USAGE
    spent_usd: float = 0.0
    every_call_seen: bool | None = None
    every_cost_known: bool | None = None

    def __post_init__(self) -> None:
        check("totals", self.to_record())

    @property
    def partial(self) -> bool:
        """Whether some call is missing from the token counts."""
        return self.counted < self.calls

    def __add__(self, other: "CallTotals") -> "CallTotals":
        counted = [side.tokens for side in (self, other) if side.counted] or [NO_USAGE]
        return CallTotals(
            self.calls + other.calls,
            self.counted + other.counted,
            sum(counted[1:], counted[0]),
            self.spent_usd + other.spent_usd,
            _both(self.every_call_seen, other.every_call_seen),
            _both(self.every_cost_known, other.every_cost_known),
        )

    def to_record(self) -> Record:
        tokens = self.tokens.to_record() if self.counted else None
        return given(**vars(self) | {"tokens": tokens, "spent_usd": float(self.spent_usd)})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        tokens = record.get("tokens")
        fields: Record = record | {"tokens": Usage.from_record(tokens) if tokens else NO_USAGE}
        return cls(**fields)


def _both(a: bool | None, b: bool | None) -> bool | None:
    return False if a is False or b is False else a and b


NO_CALLS = CallTotals(every_call_seen=True, every_cost_known=True)
_NO_ACCOUNTS = CallTotals()


@frozen
class RunUsage:
    """A run's bill."""

    target: CallTotals = _NO_ACCOUNTS
    judge: CallTotals = _NO_ACCOUNTS

    def to_record(self) -> Record:
        return {"target": self.target.to_record(), "judge": self.judge.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(*(CallTotals.from_record(record[side]) for side in ("target", "judge")))
