"""Numbers: comparing at the stored precision, and ratios written as fractions such as `"2/3"`."""

from typing import SupportsFloat, TypeAlias

from digline import _native
from digline.errors import RefusedError

STORAGE_STEP = 1e-06
"""The smallest difference between two stored scores, which have six decimals."""


def at_precision(value: float) -> float:
    """`value` rounded to six decimals, as scores are stored. An int stays an int."""
    # The same as `round`, which takes ten times as long.
    return _native.round6(value) if type(value) is float else round(value, 6)


def meets(value: float, limit: float) -> bool:
    """Whether `value` is at least `limit`, both to six decimals."""
    return at_precision(value) >= at_precision(limit)


def within(value: float, limit: float) -> bool:
    """Whether `value` is at most `limit`, both to six decimals."""
    return at_precision(value) <= at_precision(limit)


Ratio: TypeAlias = SupportsFloat | str
"""A float, an int, a `Fraction`, or a string such as `"2/3"`."""


def as_ratio(value: Ratio, what: str) -> float:
    """A number or a fraction such as `"2/3"` as a float, not rounded. A refusal calls it `what`."""
    try:
        if isinstance(value, str) and "/" in value:
            numerator, denominator = value.split("/")
            return int(numerator) / int(denominator)
        return float(value)
    except (TypeError, ValueError, ArithmeticError):
        raise RefusedError(
            f'{what} must be a number or a fraction such as "2/3", not {value!r}'
        ) from None


def checked_agreement(min_agreement: Ratio, samples: int) -> float:
    """`min_agreement` as a float, refused unless so many of `samples` samples can agree."""
    share = as_ratio(min_agreement, "min_agreement")
    counts = range(1, samples + 1)
    if not any(at_precision(count / samples) == at_precision(share) for count in counts):
        possible = ", ".join(f'"{count}/{samples}"' for count in counts)
        raise RefusedError(
            f"min_agreement={min_agreement!r} is no share of {samples} samples: "
            f"use one of {possible}"
        )
    return share
