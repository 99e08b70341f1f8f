"""Fetch the commit that a pull request would be merged into, and hold a baseline against it.

A checkout is shallow by default, and keeps no credentials if it follows the docs.
"""

import os
import subprocess
from base64 import b64encode
from pathlib import Path
from typing import Literal

import runner


def change_of(baseline: Path, commit: str) -> Literal["added", "changed", "unknown"] | None:
    """How the baseline differs from that of `commit`, if it does."""
    folder, name = baseline.resolve().parent, baseline.name
    if not _has(folder, commit):
        return "unknown"
    before = _git(folder, "rev-parse", "--verify", "--quiet", f"{commit}:./{name}")
    if before is None:
        return "added"
    return None if before == _git(folder, "hash-object", "--", name) else "changed"


def _base_commit(folder: Path) -> str:
    """The first parent of GitHub's merge commit, which can be newer than the event's base."""
    header = (_git(folder, "cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    is_merge = len(parents) == 2 and os.environ.get("GITHUB_REF", "").endswith("/merge")
    if is_merge and _git(folder, "rev-parse", "HEAD") == os.environ.get("GITHUB_SHA"):
        return parents[0]
    return os.environ["BASE_SHA"]


def _credentials() -> dict[str, str]:
    """The token, for GitHub alone. The empty value first drops one that the checkout kept."""
    key = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
    secret = b64encode(f"x-access-token:{os.environ['INPUT_GITHUB_TOKEN']}".encode()).decode()
    return {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": key,
        "GIT_CONFIG_VALUE_0": "",
        "GIT_CONFIG_KEY_1": key,
        "GIT_CONFIG_VALUE_1": f"AUTHORIZATION: basic {secret}",
    }


def _has(folder: Path, commit: str) -> bool:
    return _git(folder, "cat-file", "-e", f"{commit}^{{commit}}") is not None


def _git(folder: Path, *arguments: str, env: dict[str, str] | None = None) -> str | None:
    """What git prints, or None if it fails."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=os.environ | (env or {}), capture_output=True
        )
    except OSError:
        return None
    return None if done.returncode else done.stdout.decode("utf-8", "replace").strip()


def main() -> None:
    root = Path(os.environ["INPUT_ROOT"]).absolute()
    folder = next(path for path in (root, *root.parents) if path.is_dir())
    commit = _base_commit(folder)
    if not _has(folder, commit):
        _git(folder, "fetch", "--no-tags", "--depth=1", "origin", commit, env=_credentials())
    if not _has(folder, commit):
        runner.annotate("warning", "The base branch's commit could not be fetched from `origin`.")
    runner.set_outputs({"commit": commit})


if __name__ == "__main__":
    main()
