"""What a suite lets through redaction."""

from digline._frozen import frozen


@frozen
class Disclosure:
    """The metadata keys, and whether the files under test, survive redaction.

    Numbers and booleans in a verdict's metadata always do.
    """

    score_metadata: frozenset[str] = frozenset()
    run_metadata: frozenset[str] = frozenset()
    artifacts: bool = False


NOTHING_EXTRA = Disclosure()
