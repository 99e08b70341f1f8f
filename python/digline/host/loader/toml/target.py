"""`[target]` and judges: an HTTP endpoint, or a `"provider/model"` that a plugin builds."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from digline import targets
from digline._tables import (
    ANYTHING,
    BOOLEAN,
    INTEGER,
    NUMBER,
    STRING,
    TABLE,
    Kind,
    check_keys,
    is_string,
)
from digline.errors import RefusedError
from digline.host.loader.toml.tables import JSON_TABLE, Folder, Table, at, refuse_keys, split_type
from digline.run import Target

_RATES = ("input_per_mtok", "output_per_mtok", "cache_read_per_mtok", "cache_write_per_mtok")
_EXAMPLE = "openai/gpt-6-luna"
_NOT_FOR_A_PROVIDER = {
    "api_key": "a suite is committed, so set the provider's own environment variable",
    "client": "a client is a Python object, so it needs a suite.py",
}
_ANNOTATIONS = {
    "bool": BOOLEAN,
    "dict": TABLE,
    "float": NUMBER,
    "int": INTEGER,
    "Mapping": TABLE,
    "Path": STRING,
    "str": STRING,
}


def build_judge(written: str | Table, pricing: Table | None, *, counts_claims: bool) -> object:
    """A new judge, from `"provider/model"` or a table of that `model` and other parameters."""
    keys: Table = {"model": written} if isinstance(written, str) else dict(written)
    if pricing is not None:
        refuse_keys(keys, {"pricing": "`judge_pricing` is given too"})
        keys["pricing"] = pricing
    if isinstance(written, str):
        provider, model = _resolve("judge", keys.pop("model"))
    else:
        with at("`judge`"):
            provider, model = _provider_in(keys, "model")
    with at("`judge`"):
        factory = provider.claim_judge if counts_claims else provider.judge
        return _build(factory, model, keys, "`pricing`", None)


def build_provider_target(table: Table, folder: Folder) -> Target:
    """The target of `[target]`, whose keys are the parameters of its provider's factory."""
    refuse_keys(table, {"model": f'name it in `provider`, as in "{_EXAMPLE}"'})
    keys = dict(table)
    provider, model = _provider_in(keys, "provider")
    target: Target = _build(provider.target, model, keys, "[target.pricing]", folder)
    return target


def _provider_in(keys: Table, key: str) -> tuple[targets.Provider, str]:
    """The provider and the model that `key` names. It is taken out of `keys`."""
    named = {key: keys.pop(key)} if key in keys else {}
    check_keys(named, {key: STRING}, [key])
    return _resolve(key, named[key])


def _build(
    factory: Callable[..., Any], model: str, keys: Table, pricing_place: str, folder: Folder | None
) -> Any:
    refuse_keys(keys, _NOT_FOR_A_PROVIDER)
    parameters = _parameters(factory)
    check_keys(
        keys,
        {name: TABLE if name == "pricing" else _kind(each) for name, each in parameters.items()},
        [name for name, each in parameters.items() if each.default is each.empty],
    )
    for key, value in keys.items():
        if folder and isinstance(value, str) and "Path" in str(parameters[key].annotation):
            keys[key] = folder.path(key, value)
    if "pricing" in keys:
        with at(pricing_place):
            keys["pricing"] = _declare(keys["pricing"], model, parameters["pricing"].default)
    return factory(model=model, **keys)


def _resolve(key: str, written: str) -> tuple[targets.Provider, str]:
    name, _, model = written.partition("/")
    if not (name and model):
        raise RefusedError(
            f'`{key}` must be "provider/model", as in "{_EXAMPLE}". Anything else needs a suite.py'
        )
    return targets.resolve(name), model


def _parameters(factory: Callable[..., object]) -> dict[str, inspect.Parameter]:
    return {
        name: each
        for name, each in inspect.signature(factory).parameters.items()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        and name not in (*_NOT_FOR_A_PROVIDER, "model")
    }


def _kind(parameter: inspect.Parameter) -> Kind:
    """What the annotation of `parameter` allows; anything, unless it is made of plain types."""
    annotation = parameter.annotation
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    names = {re.sub(r"\[.*", "", part).strip().rpartition(".")[2] for part in text.split("|")}
    kinds = {_ANNOTATIONS.get(name, ANYTHING) for name in names - {"None"}}
    return kinds.pop() if len(kinds) == 1 else ANYTHING


def _declare(rates: Table, model: str, default: object) -> targets.Pricing:
    check_keys(rates, dict.fromkeys(_RATES, NUMBER), _RATES[:2])
    for key, rate in rates.items():
        if not 0 <= rate < float("inf"):
            raise RefusedError(f"`{key}` must be zero or more, in USD per million tokens")
    pricing = default if isinstance(default, targets.Pricing) else targets.Pricing({})
    return pricing.override(model, targets.ModelPrice(**{k: float(v) for k, v in rates.items()}))


_STRINGS = Kind("a table of strings", dict, items=is_string)
_HTTP_KEYS = {
    "url": STRING,
    "output_path": STRING,
    "body": JSON_TABLE,
    "cost_path": STRING,
    "latency_from_response": STRING,
    "config_path": STRING,
    "expect_config": JSON_TABLE,
    "tools_path": STRING,
    "tool_calls_path": STRING,
    "steps_path": STRING,
    "context_path": STRING,
    "usage_path": STRING,
    "stream_end": STRING,
    "stream_pieces": _STRINGS,
    "headers": _STRINGS,
    "headers_from_env": _STRINGS,
    "timeout": NUMBER,
}
_NOT_FOR_HTTP = {
    "api_key": "a suite is committed, so name an environment variable in `headers_from_env`",
    "request": "write the request as [target.body]",
    "pricing": "an endpoint reports its own cost, at `cost_path`",
}


def build_target(table: Table, folder: Folder) -> Target:
    """The target that `table` declares. Nothing is called."""
    name, keys = split_type(table, ("http", "provider"))
    if name == "provider":
        return build_provider_target(keys, folder)
    refuse_keys(keys, _NOT_FOR_HTTP)
    check_keys(keys, _HTTP_KEYS, ("url", "output_path", "body"))
    return targets.HttpTarget(**keys)
