"""`JsonSchema`'s use of the jsonschema library, which only a run imports."""

import json
import re
import sys
import threading
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from digline.core.checks import matching

_FETCH_SECONDS = 30
_LISTED = 5
_fetching = threading.Lock()
_validating = ContextVar("validating", default=False)


class _TimeLimitedRe:
    """Stands in for `re` inside jsonschema, which has no hook for its regular expressions.

    Overriding keywords would not do: four of them match patterns, and a `$ref` to a schema that
    names its draft goes back to the stock validator. Other users of jsonschema still get `re`.
    """

    def __getattr__(self, name: str) -> Any:
        return matching.search if name == "search" and _validating.get() else getattr(re, name)


for _name, _module in list(sys.modules.items()):
    if _name.startswith("jsonschema.") and vars(_module).get("re") is re:
        vars(_module)["re"] = _TimeLimitedRe()


class SchemaValidator:
    """A schema, ready for use. Raises `ValueError` for one that is not valid."""

    def __init__(self, schema: Any) -> None:
        schema = _top_level(schema)
        registry: Registry[Any] = Registry(retrieve=_retrieve)  # type: ignore[call-arg]
        self._validator = _draft_of(schema)(schema, registry=registry)

    def violations(self, data: object) -> str:
        """Where `data` breaks which rule, without its values; empty if it is valid.

        Raises `LookupError` for a `$ref` that leads nowhere, and `PatternTimeoutError`.
        """
        token = _validating.set(True)
        try:
            errors = self._validator.iter_errors(_top_level(data))
            found = list(dict.fromkeys(map(_described, errors)))
        except Unresolvable as error:
            raise LookupError(f"the schema's $ref {error.ref!r} cannot be resolved") from error
        finally:
            _validating.reset(token)
        more = f"; and {len(found) - _LISTED} more" if len(found) > _LISTED else ""
        return "; ".join(found[:_LISTED]) + more

    @staticmethod
    def forget_fetched() -> None:
        _fetch.cache_clear()


def _top_level(data: object) -> Any:
    """To the library, only a `dict` is an object."""
    return dict(data) if isinstance(data, Mapping) else data


def _draft_of(schema: Any) -> Any:
    """The declared draft, or 2020-12 for a schema that is valid only under that."""
    faults = []
    for draft in dict.fromkeys([_declared_draft(schema), Draft202012Validator]):
        try:
            draft.check_schema(schema)
        except SchemaError as error:
            faults.append(f"the schema is not valid at {error.json_path}: {error.message}")
        else:
            return draft
    raise ValueError(faults[0])


def _declared_draft(schema: Any) -> Any:
    declared = schema.get("$schema") if isinstance(schema, dict) else None
    draft: Any = Draft202012Validator
    if isinstance(declared, str):
        # Each draft has one official scheme, and people write the other too.
        for scheme in ("http:", "https:"):
            draft = validator_for({"$schema": re.sub("^https?:", scheme, declared)}, default=draft)
    return draft


def _described(error: ValidationError) -> str:
    rule: Any = error.validator_value
    if error.validator == "required" and isinstance(rule, list):
        present: Any = error.instance
        return f"{error.json_path} lacks {[key for key in rule if key not in present]}"
    limit = f": {rule!r}" if isinstance(rule, str | int | float) else ""
    return f"{error.json_path} breaks {error.validator or 'a schema of false'}{limit}"


def _retrieve(uri: str) -> Resource[Any]:
    with _fetching:
        resource = _fetch(uri)
    if resource is None:
        raise LookupError(uri)
    return resource


@cache
def _fetch(uri: str) -> Resource[Any] | None:
    """The schema at `uri`. A failure is kept too, or every case would wait for it."""
    try:
        with urlopen(uri, timeout=_FETCH_SECONDS) as reply:
            return Resource.from_contents(json.load(reply), default_specification=DRAFT202012)
    except HTTPError as error:
        error.close()  # It holds the reply's socket.
        return None
    except Exception:
        return None
