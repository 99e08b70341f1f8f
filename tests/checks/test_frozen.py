"""Our quicker decorator is held to the standard library's."""

from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from digline._startup import frozen


def observed(decorator):
    def define():
        @decorator
        class Point:
            x: object
            hidden: int = field(default=0, repr=False)
            ignored: int = field(default=0, compare=False)

        return Point

    point, other = define(), define()
    loop = point([])
    loop.x.append(loop)
    values = [point(1), point(1.0), point(2), point(1, 1), replace(point(1), ignored=1), other(1)]
    with pytest.raises(FrozenInstanceError):
        values[0].x = 2
    with pytest.raises(TypeError, match="unhashable"):
        hash(loop)
    return [repr(loop), *((repr(a), hash(a), [a == b for b in [*values, (1, 0)]]) for a in values)]


def test_a_frozen_class_compares_hashes_and_prints_as_a_frozen_dataclass_does():
    assert observed(frozen) == observed(dataclass(frozen=True))
