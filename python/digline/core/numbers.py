"""Comparing numbers at the precision at which they are stored."""

STORAGE_STEP = 1e-06


def at_precision(value: float) -> float:
    """`value` to six decimals. An int stays an int."""
    return round(value, 6)


def meets(value: float, limit: float) -> bool:
    """Whether `value` is at least `limit`, both to six decimals."""
    return round(value, 6) >= round(limit, 6)


def within(value: float, limit: float) -> bool:
    """Whether `value` is at most `limit`, both to six decimals."""
    return round(value, 6) <= round(limit, 6)
