"""Our quicker decorator is held to the standard library's."""

import copy
import inspect
from dataclasses import KW_ONLY, FrozenInstanceError, asdict, dataclass, field, fields, replace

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


def outcome(action):
    try:
        return action()
    except (TypeError, FrozenInstanceError) as error:
        return type(error), str(error)


def constructed(decorator, extending):
    @decorator
    class Base:
        name: str
        items: list = field(default_factory=list)
        _: KW_ONLY
        needed: int
        flag: bool = False
        fresh: dict = field(default_factory=dict, init=False)
        fixed: int = field(default=3, init=False)
        derived: str = field(init=False)

        def __post_init__(self):
            object.__setattr__(self, "derived", self.name * 2)

    @extending
    class Child(Base):
        extra: int = 1

    class Plain(Base):
        def __init__(self):
            super().__init__("plain", needed=0)
            self.own = 1

    found = [vars(Plain()).get("own")]
    for kind in (Base, Child):
        one = kind("a", needed=1)
        assert one.items is not kind("a", needed=1).items
        parameters = inspect.signature(kind).parameters.values()
        found += [
            [(p.name, p.kind, p.annotation, p.default is p.empty) for p in parameters],
            [each.name for each in fields(kind)],
            kind.__match_args__,
            asdict(replace(copy.deepcopy(one), name="b", items=[1], flag=True)),
        ]
        for args, given in [((), {}), (("a", [], 1, 2), {}), (("a",), {"needed": 1, "fixed": 1})]:
            found.append(outcome(lambda: kind(*args, **given)))  # noqa: B023
    for value in (Base("a", needed=1), Child("a", needed=1), Plain()):
        for name in ("name", "other"):
            found.append(outcome(lambda: setattr(value, name, 1)))  # noqa: B023
            found.append(outcome(lambda: delattr(value, name)))  # noqa: B023
    return found


@pytest.mark.parametrize("extending", [frozen, dataclass(frozen=True)], ids=["ours", "a user's"])
def test_it_is_built_extended_and_kept_from_change_as_a_frozen_dataclass_is(extending):
    standard = dataclass(frozen=True)
    assert constructed(frozen, extending) == constructed(standard, standard)
