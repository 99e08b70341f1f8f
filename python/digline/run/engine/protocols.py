"""The optional members of targets and judges, such as `config`, and finding a check's judges."""

import dataclasses
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from digline.core.assertions import Assertion, Need, innermost
from digline.core.run import ConfigValue, SystemConfig
from digline.errors import RefusedError
from digline.run.engine.concurrency import is_thread_safe
from digline.secrets import Secrets

if TYPE_CHECKING:
    from digline.run.suite import Suite


class Observed(NamedTuple):
    """The two sides' configurations at some point of a run: replies may add to them."""

    target: SystemConfig
    judge: SystemConfig


class NoTarget:
    """Stands for the target where none is called. The judges decide whether cases may overlap."""

    def __init__(self, suite: "Suite") -> None:
        found = judges(suite.assertions)
        self.concurrent = bool(found) and all(map(is_thread_safe, found))
        self.never_reports: Mapping[Need, str] = {}

    def __call__(self, case: object) -> NoReturn:
        raise RefusedError("the suite has no target")


def price_digest_of(target: object) -> str:
    """The digest of the price that the target declares, which enters `config_hash`, or `""`."""
    digest = getattr(target, "price_digest", "")
    if (
        not isinstance(digest, str)
        or len(digest) not in (0, 16)
        or digest.strip("0123456789abcdef")
    ):
        raise RefusedError(
            f"the target's price_digest must be empty or 16 lowercase hex digits, not {digest!r}"
        )
    return digest


def target_config(target: object) -> SystemConfig:
    """The target's `config` as it is now."""
    values = _config_of(target, "the target")
    if values and not _identity(values):
        raise RefusedError("the target's config must be empty, or have `provider` and `model`")
    return SystemConfig(values)


_RECORDED = {"source": "recorder"}
_MOST_NAMES = 20


def is_recorded(config: Mapping[str, ConfigValue]) -> bool:
    """Whether this is a target config that came from wrapped clients, and not from the target."""
    return _RECORDED.items() <= config.items()


def merge_recorded(configs: Iterable[Mapping[str, ConfigValue]]) -> dict[str, ConfigValue]:
    """One such config with each value that any has: an application may well use several models."""
    names: dict[str, set[str]] = {}
    for config in configs:
        for key, value in config.items():
            names.setdefault(key, set()).update(str(value).split(", "))
    merged = {key: ", ".join(sorted(found)[:_MOST_NAMES]) for key, found in names.items()}
    return {**merged, **_RECORDED} if merged else {}


def merge_observed(
    held: Mapping[str, ConfigValue], seen: Mapping[str, ConfigValue]
) -> dict[str, ConfigValue]:
    """What a run has observed of a system, `held`, with what was `seen` of it since.

    A fingerprint that varies becomes None. Any other change is a `ValueError`.
    """
    merged = {**seen, **held}
    if seen.get("fingerprint", merged.get("fingerprint")) != merged.get("fingerprint"):
        merged["fingerprint"] = None
    if changes := [
        f"{name} is {value!r}, but this run began with {merged[name]!r}"
        for name, value in sorted(seen.items())
        if value != merged[name] and name != "fingerprint"
    ]:
        raise ValueError(f"{'; '.join(changes)}; a run measures one system, so pin its version")
    return merged


def judges_of(check: Assertion) -> list[Any]:
    """The judges that the check holds, and those that a custom check's own code refers to."""
    inner = innermost(check)
    if is_built_in(type(inner).__module__):
        return held_judges(check)
    return _distinct([*held_judges(check), *_referred_judges(inner)])


def held_judges(check: Assertion) -> list[Any]:
    """The check's `judge`, and whatever it holds that has a `config`, in nested dataclasses too."""
    held = [part for part in _parts(check, set()) if hasattr(part, "config")]
    own = getattr(innermost(check), "judge", None)
    return _distinct([*held, own] if callable(own) else held)


def judges(checks: Iterable[Assertion]) -> list[Any]:
    """The distinct judges of all these checks."""
    return _distinct([judge for check in checks for judge in judges_of(check)])


def judge_config(suite: "Suite") -> SystemConfig:
    """Which models the judges are and, if they are all one, the settings on which they agree."""
    return config_of_judges(judges(suite.assertions))


def config_of_judges(found: Iterable[object]) -> SystemConfig:
    configs = [
        _config_of(judge, f"the judge {type(judge).__name__}")
        for judge in found
        if isinstance(config := getattr(judge, "config", None), Mapping) and _identity(config)
    ]
    identities = tuple(sorted(set(map(_identity, configs))))
    if len(identities) != 1:
        return SystemConfig(identities=identities)
    agreed = {
        name: value
        for name, value in configs[0].items()
        if all(name in other and other[name] == value for other in configs)
    }
    return SystemConfig(agreed, identities=identities)


def seed_observed(suite: "Suite", target: object, observed: Observed) -> None:
    """Have the target and the judges carry on from what an earlier part of the run observed."""
    seeds = [(judge, observed.judge) for judge in judges(suite.assertions)]
    for system, config in [(target, observed.target), *seeds]:
        if config.values and not is_recorded(config.values) and hasattr(system, "seed_observed"):
            system.seed_observed(config.values)


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list({id(item): item for item in items}.values())


def _parts(holder: Any, seen: set[int]) -> Iterator[object]:
    if id(holder) in seen or isinstance(holder, type) or not dataclasses.is_dataclass(holder):
        return
    seen.add(id(holder))
    for field in dataclasses.fields(holder):
        part = getattr(holder, field.name, None)
        yield part
        yield from _parts(part, seen)


_JUDGE_MEMBERS = ("config", "calls", "spent_usd", "tokens")
_REFERENCE_DEPTH = 6
_LARGEST_CONTAINER = 100


def _referred_judges(check: object) -> list[Any]:
    """Judges in the check's attributes, and in globals and closures that its functions name.

    Nothing is called, not even a property: a global may be a proxy that connects when touched.
    """
    from inspect import getattr_static

    found, seen, level = [], {id(check): check}, _references(check)
    for _ in range(_REFERENCE_DEPTH):
        fresh = {id(part): part for part in level if id(part) not in seen}
        seen |= fresh
        for part in filter(callable, fresh.values()):
            counts = all(getattr_static(part, name, None) is not None for name in _JUDGE_MEMBERS)
            if counts and not issubclass(type(part), type):
                found.append(part)
        judged = set(map(id, found))
        level = [
            each for key, part in fresh.items() if key not in judged for each in _references(part)
        ]
    return found


def _references(holder: Any) -> list[Any]:
    kind = type(holder)
    if kind is FunctionType:
        return [] if is_built_in(holder.__module__) else _named_by(holder)
    if kind in (MethodType, staticmethod, classmethod):
        return [holder.__func__, getattr(holder, "__self__", None)]
    if kind is partial:
        return [holder.func, *holder.args, *holder.keywords.values()]
    if kind is property:
        return [holder.fget]
    if kind in (dict, list, tuple):
        items = holder.values() if kind is dict else holder
        return list(items) if len(items) <= _LARGEST_CONTAINER else []
    classes = holder.__mro__ if issubclass(kind, type) else kind.__mro__
    own = [each for each in classes if not is_built_in(each.__module__)]
    members = [value for each in own for value in vars(each).values()]
    with suppress(AttributeError):  # `functools.cache` keeps its function there, too.
        if not issubclass(kind, type | ModuleType) and (own or callable(holder)):
            members += object.__getattribute__(holder, "__dict__").values()
    return members


def _named_by(function: FunctionType) -> list[Any]:
    names = names_in(function.__code__)
    found = [function.__globals__.get(name) for name in names]
    found += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is still empty.
            found.append(cell.cell_contents)
    modules = [each for each in found if type(each) is ModuleType]
    return found + [vars(module).get(name) for module in modules for name in names]


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that a function names, in its nested functions too."""
    nested = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in nested for name in names_in(each))]


def is_built_in(module: object) -> bool:
    """Whether the module is digline's or Python's own, and so names no judge of the user's."""
    package = str(module).partition(".")[0]
    return package == "digline" or package in sys.stdlib_module_names


def _config_of(system: object, who: str) -> dict[str, ConfigValue]:
    config = getattr(system, "config", {})
    if not isinstance(config, Mapping):
        raise RefusedError(f"the config of {who} must be a mapping, not {type(config).__name__}")
    values = dict(config)
    for name, value in values.items():
        scalar = math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)
        if not isinstance(name, str) or not (scalar or value is None):
            raise RefusedError(
                f"in the config of {who}, {name!r} must be text, a finite number, a bool or None"
            )
    # A model's name is no secret, even if a variable such as MODEL_KEY holds it.
    named = {name: values[name] for name in ("provider", "model") if name in values}
    return {**Secrets([system]).mask_data(values), **named}


def _identity(config: Mapping[str, object]) -> str:
    provider, model = config.get("provider"), config.get("model")
    return f"{provider}/{model}" if provider and model else ""
