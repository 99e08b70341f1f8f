"""Redaction and projection: a run without its private text, or with its names as tokens."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, Protocol, TypeAlias

from digline import _native
from digline._startup import frozen
from digline.core.records import encode
from digline.core.run import Artifact, Run
from digline.errors import DocumentRefusedError, ProjectionRefusedError, Refusal


@frozen
class Disclosure:
    """The metadata keys, and whether the files under test, survive redaction.

    Numbers and booleans in a verdict's metadata always do. `artifact_body` is another name for
    `artifacts`.
    """

    score_metadata: frozenset[str] = frozenset()
    run_metadata: frozenset[str] = frozenset()
    artifacts: bool = False

    def __init__(
        self,
        score_metadata: frozenset[str] = frozenset(),
        run_metadata: frozenset[str] = frozenset(),
        artifacts: bool = False,
        *,
        artifact_body: bool | None = None,
    ) -> None:
        artifacts = artifacts if artifact_body is None else artifact_body
        vars(self).update(
            score_metadata=score_metadata, run_metadata=run_metadata, artifacts=artifacts
        )

    @property
    def artifact_body(self) -> bool:
        return self.artifacts


NOTHING_EXTRA = Disclosure()
"""The default `Disclosure`, which lets no metadata key and no file through."""


TokenKind: TypeAlias = Literal[
    "case_id",
    "group",
    "verdict_name",
    "calibration_check",
    "artifact_path",
    "target_config_key",
    "target_config_value",
    "judge_config_key",
    "judge_config_value",
    "judge_identity",
    "metadata_key",
    "module_name",
    "person",
]
"""What a token can stand for: the `kind` that a `Minter` is given."""

Minter: TypeAlias = Callable[[str, str], str]
"""`mint(kind, text)`: the token for a name, 22 characters of `A-Za-z0-9_-`."""


class NameRow(Protocol):
    """A row of the caller's table of names."""

    @property
    def token(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def text(self) -> str: ...


Lookup: TypeAlias = Callable[[str], NameRow | None]
"""`lookup(token)`, for `resolve_tokens`: the token's row in your table of names, or None."""


class UnresolvedError(Refusal, ValueError):
    """A table of names does not fit the projected run."""


def redact(run: Run, disclosure: Disclosure = NOTHING_EXTRA) -> Run:
    """A copy of `run` without its private text.

    Reasons, recorded answers, digests, the artifacts' text, private settings and the run's metadata
    go. A verdict's metadata keeps only numbers and booleans. `disclosure` lets named keys, or the
    artifacts, through.
    """
    allowed = {
        "artifacts": bool(disclosure.artifacts),
        "run_metadata": list(disclosure.run_metadata),
        "score_metadata": list(disclosure.score_metadata),
    }
    return Run.of(run.document.redacted(encode(allowed)))


def without_answers(run: Run) -> Run:
    """`run` as it may be shared for `run --changed` to carry over from: less than a baseline holds.

    Reasons and textual metadata go with the answers, since they quote them. Unlike `redact`, this
    keeps the digests, labels and settings by which a result is known to hold still.
    """
    whole = Run.of(run.document.promoted(run.created_at))  # no digest of a git-ignored file
    public = redact(run)  # with its re-asks, which a baseline lacks
    return replace(
        whole,
        promoted_at="",
        carried_over=run.carried_over,
        metadata={},
        artifacts={
            key: file if file.withheld else Artifact(file.sha)
            for key, file in whole.artifacts.items()
        },
        aggregate=public.aggregate,
        results=[
            replace(
                case,
                verdicts=bare.verdicts,
                suspended=bare.suspended,
                carried_from=bare.carried_from,
            )
            for case, bare in zip(whole.results, public.results, strict=True)
        ],
    )


def run_to_json(run: Run, *, redacted: bool = False, disclosure: Disclosure = NOTHING_EXTRA) -> str:
    """The document, exactly as the store writes it."""
    data = bytearray()
    (redact(run, disclosure) if redacted else run).document.write(data.extend)
    return data.decode()


def is_token(text: str) -> bool:
    """Whether `text` has the form of a token. A name of that form cannot be told from one."""
    return text.isascii() and _native.is_token(text)


def project_served(run: Run, mint: Minter) -> Run:
    """A redacted copy of `run` in which each name is replaced by the token `mint(kind, name)`.

    The names are case ids, check names, groups, paths and settings. The tenant, the environment,
    the suite's name, the commit and the keys of verdicts' metadata stay in clear.

    From schema 22 on, module names and who excluded a case get tokens too, and a setting that is
    `named` keeps its name. The metadata of a check whose `origin` is not `builtin` is withheld,
    under tokens, but for the counts of its samples.
    """

    def token(kind: str, name: str) -> str:
        minted = mint(kind, name)
        return minted if isinstance(minted, str) else ""  # which is refused as any bad token is

    return Run.of(run.document.projected(token))


def project(run: Run, mint: Minter) -> Run:
    """As `project_served`, for a baseline that is to be committed. It refuses any other run.

    ```python
    import hmac


    def mint(kind, text):
        return hmac.digest(b"the team's key", f"{kind}/{text}".encode(), "sha256").hex()[:22]
    ```
    """
    if not run.promoted_at or run.document.has_responses:
        raise ProjectionRefusedError(
            "only a baseline can be projected: promote the run first, or use project_served()"
        )
    return project_served(run, mint)


def resolve_tokens(run: Run, lookup: Lookup) -> Run:
    """A projected run with its names back, still redacted. An unknown token stays as it is."""
    if not run.projected:
        raise UnresolvedError("the run is not projected, so it has no token to resolve")
    tokens: dict[tuple[str, str], str] = {}

    def name_of(kind: str, token: str) -> str:
        row = lookup(token)
        if row is None:
            return token
        if (row.token, row.kind) != (token, kind):
            raise UnresolvedError(f"the table answers the {kind} {token} with another's row")
        if tokens.setdefault((kind, row.text), token) != token:
            raise UnresolvedError(f"the table gives the name of the {kind} {token} to another too")
        return row.text

    try:
        resolved = run.document.resolved(name_of)
    except DocumentRefusedError as error:
        raise UnresolvedError(f"the table's names do not make a valid run: {error}") from None
    if not tokens:
        raise UnresolvedError("the table knows none of this run's tokens: is it another tenant's?")
    return Run.of(resolved)
