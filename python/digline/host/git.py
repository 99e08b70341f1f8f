"""What git says about the project. Without git, or outside a repository, there is no commit."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from digline.errors import UsageError

DIRTY_SUFFIX = "-dirty"
_UNCOMMITTED_FOLDERS = ("runs", "name-table")


def git_commit(root: Path) -> str | None:
    """The hash of HEAD, ending in `-dirty` if anything outside `.digline/` is not committed."""
    everything_but_stores = (":/", ":(top,exclude,glob)**/.digline/**")
    lines = _git(root, "status", "--porcelain=v2", "--branch", "--", *everything_but_stores) or []
    head = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None)
    if head is None or head == "(initial)":
        return None
    return head + DIRTY_SUFFIX * any(not line.startswith("#") for line in lines)


def unignored_notes(root: Path, tenant: str) -> list[str]:
    """A warning for each of the tenant's private folders that git would let be committed."""
    folders = [f".digline/{tenant}/{name}/" for name in _UNCOMMITTED_FOLDERS]
    ignored = _git(root, "check-ignore", "--no-index", "--", *folders)
    return [
        f"warning: git does not ignore {folder}, whose files are not redacted: "
        f"add the line */{name}/ to .digline/.gitignore"
        for name, folder in zip(_UNCOMMITTED_FOLDERS, folders, strict=True)
        if ignored is not None and folder not in ignored
    ]


def tracked_files(top: Path) -> list[str] | None:
    """The paths that git tracks in the work tree at `top`, or None if it cannot say."""
    output = _output(top, ["ls-files", "-z", "--recurse-submodules"])
    return None if output is None else os.fsdecode(output).split("\0")[:-1]


def tracked_content(path: Path) -> bytes | None:
    """What git's index holds for the file, before any filter that decrypts it. None if nothing."""
    return _output(path.parent, ["cat-file", "blob", f":./{path.name}"]) or None


def changed_files(top: Path, commit: str) -> list[str]:
    """The tracked paths that differ from `commit`. Empty if this clone lacks it."""
    output = _output(top, ["diff", "--name-only", "-z", "--end-of-options", commit, "--"])
    return os.fsdecode(output or b"").split("\0")[:-1]


def ignored_paths(top: Path, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that match a pattern of ignored files."""
    asked = os.fsencode("\0".join(paths))
    output = _output(top, ["check-ignore", "--no-index", "--stdin", "-z"], asked)
    return set(os.fsdecode(output or b"").split("\0"))


def commit_of(root: Path, revision: str) -> str:
    """The hash of the commit that `revision` names."""
    asked = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"]
    lines = _git(root, *asked)
    if lines is None and _git(root, "rev-parse", "--git-dir") is None:
        raise UsageError(f"--against needs git, and a repository that holds {root.resolve()}")
    if not lines or not lines[0].isalnum() or ".." in revision:  # git takes the end of a range
        raise UsageError(
            f"git knows no commit {revision!r}. If the clone is shallow, as in CI, fetch it first: "
            "`git fetch origin BRANCH`, then --against FETCH_HEAD"
        )
    return lines[0]


@contextmanager
def checked_out(path: Path, commit: str) -> Iterator[Path | None]:
    """A temporary file with what `path` holds in `commit`. None if it is not in that commit."""
    from tempfile import TemporaryDirectory

    real = path.resolve()
    folder = next(parent for parent in real.parents if parent.is_dir())
    name = f"{commit}:./{real.relative_to(folder).as_posix()}"
    if not _git(folder, "rev-parse", "--verify", "--quiet", name):
        yield None
        return
    with TemporaryDirectory(prefix="digline-") as temporary:
        copy = Path(temporary, path.name)
        with copy.open("wb") as file:
            command = ["git", "cat-file", "--filters", name]  # the filters fetch from Git LFS
            ended = subprocess.run(command, cwd=folder, stdout=file, stderr=subprocess.PIPE)
        if ended.returncode:
            said = ended.stderr.decode("utf-8", "replace").strip()
            raise UsageError(f"git cannot read {path} in {commit[:12]}: {said}")
        yield copy


def _git(root: Path, *arguments: str) -> list[str] | None:
    output = _output(root, arguments)
    return None if output is None else output.decode("utf-8", "replace").splitlines()


def _output(root: Path, arguments: Sequence[str], stdin: bytes = b"") -> bytes | None:
    """What git prints, or None if it cannot answer. Its status 1 only means "none"."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        # A first run creates its root, and must see the same commit as its resume will.
        folder = root if root.is_dir() else next(p for p in root.resolve().parents if p.is_dir())
        ended = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    except OSError:
        return None
    if ended.returncode not in (0, 1):
        _refuse_if_untrusted(ended.stderr.decode("utf-8", "replace"))
        return None
    return ended.stdout


def _refuse_if_untrusted(stderr: str) -> None:
    """A repository that git will not open has a commit, so the run must not say that it has none.

    git's own advice is a command, which reads the same in every language. digline does not pass
    the setting itself, since git then runs whatever that repository's configuration names.
    """
    for line in stderr.splitlines():
        if "--add safe.directory" in line:
            raise UsageError(
                "git will not read this repository, which another user owns, so its commit is "
                f"unknown. If you trust it: {line.strip()}"
            )
