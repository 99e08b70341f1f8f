"""The files under test, as a run records them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from digline.core.settings import Artifact
from digline.errors import UsageError
from digline.host.user_code import user_code
from digline.run.suite import Suite


def read_artifact(path: Path) -> Artifact:
    """The file's digest and text, with its line endings untouched."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise UsageError(f"the artifact {path} {problem}")
    data = path.read_bytes()
    try:
        return Artifact(hashlib.sha256(data).hexdigest(), data.decode("utf-8"))
    except UnicodeDecodeError as error:
        raise UsageError(
            f"the artifact {path} is not UTF-8 text (see byte {error.start}): save it as UTF-8"
        ) from None


def read_artifacts(
    suite: Suite, target: object, base: Path, *, root: Path | None = None
) -> dict[str, Artifact]:
    """The suite's files, which are relative to `base`, and the target's, by their paths in `root`.

    `root` is `base` unless it is given.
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
    file, root = path.resolve(), root.resolve()
    if not file.is_relative_to(root):
        raise UsageError(f"the artifact {file} is outside {root}: move it, or give a wider --root")
    return file.relative_to(root).as_posix()
