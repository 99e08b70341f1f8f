"""Providers by name, as a TOML suite asks for them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from digline._startup import frozen
from digline.errors import Refusal

GROUP = "digline.providers"
"""The entry-point group in which a package registers its `Provider`."""

# Found without reading every installed package's metadata, which takes longer than a comparison.
_BUILT_IN = ("anthropic", "bedrock", "openai")


class ProviderNotFound(Refusal, LookupError):
    """No installed package offers a provider of that name."""


@frozen
class Provider:
    """A provider's three classes, as a package registers them for TOML suites to name.

    ```python
    from digline.targets import ClaimCountJudge, JudgeBase, Provider, ProviderTarget
    from digline.targets import ScoreJudge, Usage, free


    class EchoTarget(ProviderTarget):
        provider = "echo"

        def __init__(self, prompt_file, model):
            super().__init__(prompt_file, model, pricing=free(model))

        def _complete(self, prompt, system):
            return prompt, Usage(1, 1)


    class Echo(JudgeBase):
        provider = "echo"

        def __init__(self, model):
            super().__init__(model, max_tokens=400, pricing=free(model))

        def _complete(self, system, prompt):  # The reverse of a target's order.
            return '{"score": 1, "supported": 1, "total": 1, "reason": "fine"}', Usage(1, 1)


    class EchoJudge(Echo, ScoreJudge): ...


    class EchoClaimJudge(Echo, ClaimCountJudge): ...


    PROVIDER = Provider("echo", EchoTarget, EchoJudge, EchoClaimJudge)
    assert PROVIDER.judge("parrot")("Is it fine?").score == 1
    ```

    Register it under its `name`, which cannot be one of the three built-in ones:

    ```toml
    [project.entry-points."digline.providers"]
    echo = "my_package:PROVIDER"
    ```

    `[target]` then takes the parameters of the target's constructor. One that is annotated with
    `Path` is read relative to the TOML file.
    """

    name: str
    target: Callable[..., Any]
    judge: Callable[..., Any]
    claim_judge: Callable[..., Any]


def installed() -> tuple[str, ...]:
    """The names of the providers, none of which is imported."""
    from importlib.metadata import entry_points

    return tuple(sorted({*_BUILT_IN, *entry_points(group=GROUP).names}))


def resolve(name: str) -> Provider:
    """The installed provider of that name. Raises `ProviderNotFound` if there is none."""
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
