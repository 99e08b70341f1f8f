"""The files under test, as a run records them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from unicodedata import normalize

from digline.core.run import Artifact, Run
from digline.errors import Refusal, UsageError
from digline.host.loader.user_code import user_code
from digline.run.suite import Suite
from digline.text import from_system, stored
from digline.textfile import lookalike_hint, on_disk, read_exactly

_LIMIT_MIB = 64  # every run holds the whole text, and the baseline commits it


def read_artifact(path: Path) -> Artifact:
    """The file's digest and text, with its line endings untouched."""
    if not on_disk(path).exists():
        remedy = lookalike_hint(path) or ": restore it, or take it out of `artifacts`"
        raise UsageError(f"the artifact {path} does not exist{remedy}")
    text = read_exactly(path, UsageError, limit_mib=_LIMIT_MIB)
    return Artifact(_sha(text), text)


def changed_artifacts(run: Run, root: Path) -> list[str]:
    """The keys of the run's files that have changed since, or can no longer be read."""

    def has_changed(key: str, recorded: Artifact) -> bool:
        try:
            return not is_unchanged(recorded, root / key.replace("\\", "/"))
        except (Refusal, OSError, ValueError):
            return True

    return [
        key for key, file in run.artifacts.items() if not file.withheld and has_changed(key, file)
    ]


def is_unchanged(recorded: Artifact, path: Path) -> bool:
    """Whether the file is as it was recorded, but for its line endings."""
    current = read_artifact(path)
    # A recorded text may have secrets masked, and then only its digest can tell.
    unix = (current.text or "").replace("\r\n", "\n")
    return recorded.is_same_as(current) or recorded.sha in map(
        _sha, (unix, unix.replace("\n", "\r\n"))
    )


def _sha(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read_artifacts(
    suite: Suite, target: object, base: Path, *, root: Path | None = None
) -> dict[str, Artifact]:
    """Read the files under test that the suite and the target declare, by their paths in `root`.

    The suite's are relative to `base`. `root` is `base` unless it is given.
    """
    paths = [base / path for path in suite.artifacts] + _files_of(target)
    return {_key(path, root or base): read_artifact(path) for path in paths}


def read_pinned(
    suite: Suite, base: Path, *, root: Path | None = None, artifacts: Mapping[str, Artifact]
) -> tuple[str, ...]:
    """The sorted keys of the suite's pinned files, each of which must be among `artifacts`."""
    keys = sorted({_key(base / path, root or base) for path in suite.pinned})
    for key in keys:
        if key not in artifacts:
            raise UsageError(f"suite {suite.name!r} pins {key}: list it in `artifacts` too")
    return tuple(keys)


def _files_of(target: object) -> list[Path]:
    if not hasattr(target, "artifacts"):
        return []
    with user_code("cannot list the target's artifacts()"):
        paths = [Path(path) for path in target.artifacts()]
    for path in paths:
        if not path.is_absolute():
            raise UsageError(f"the target's artifacts() must be absolute paths, and {path} is not")
    return paths


def _key(path: Path, root: Path) -> str:
    file, root = on_disk(path).resolve(), root.resolve()
    if not file.is_relative_to(root):
        raise UsageError(f"the artifact {file} is outside {root}: move it, or give a wider --root")
    key = from_system(file.relative_to(root).as_posix())
    if stored(key) != key:
        raise UsageError(f"the name of the artifact {file} is not UTF-8: rename it")
    # macOS opens a name with its accents composed or not. Git checks it out composed elsewhere.
    composed = normalize("NFC", key)
    other = on_disk(root / composed)
    return composed if other.exists() and file.exists() and other.samefile(file) else key
