"""Providers by name, as a TOML suite asks for them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from digline._startup import frozen
from digline.errors import Refusal

GROUP = "digline.providers"

# Found without reading every installed package's metadata, which takes longer than a comparison.
_BUILT_IN = ("anthropic", "bedrock", "openai")


class ProviderNotFound(Refusal, LookupError):
    """No installed package offers a provider of that name."""


@frozen
class Provider:
    """What a package registers under `name` in the entry-point group `digline.providers`."""

    name: str
    target: Callable[..., Any]
    judge: Callable[..., Any]
    claim_judge: Callable[..., Any]


def installed() -> tuple[str, ...]:
    """The names of the providers, none of which is imported."""
    from importlib.metadata import entry_points

    return tuple(sorted({*_BUILT_IN, *entry_points(group=GROUP).names}))


def resolve(name: str) -> Provider:
    """The provider of that name."""
    found = import_module(f"digline_{name}").PROVIDER if name in _BUILT_IN else _load(name)
    if not isinstance(found, Provider) or found.name != name:
        raise ProviderNotFound(
            f"the entry point {name!r} in {GROUP} must be a Provider named {name!r}"
        )
    return found


def _load(name: str) -> object:
    from importlib.metadata import entry_points

    for entry in entry_points(group=GROUP, name=name):
        try:
            return entry.load()
        except (ImportError, AttributeError) as error:
            raise ProviderNotFound(
                f"the provider {name!r} cannot be loaded from {entry.value}: {error}"
            ) from error
    raise ProviderNotFound(
        f"no provider named {name!r} is installed; there are: {', '.join(installed())}"
    )
