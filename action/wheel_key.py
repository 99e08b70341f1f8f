"""The first step: name the wheel that this checkout builds here, so that it can be cached."""

import hashlib
import os
import platform
import sys
import sysconfig
from pathlib import Path

import runner

_SOURCES = ("Cargo.*", "pyproject.toml", "rust/**/*", "python/**/*")


def wheel_key(checkout: Path) -> str:
    """It changes with any source file. The wheel is abi3, so Python's version has no part in it."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _SOURCES for path in checkout.glob(pattern)):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(checkout).as_posix().encode())
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    system = f"{sysconfig.get_platform()}-{''.join(platform.libc_ver())}"
    return f"digline-rs-{system}-{digest.hexdigest()[:16]}"


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        runner.annotate(
            "error",
            f"digline needs Python 3.11 or later, and `python` is {platform.python_version()}: "
            "put actions/setup-python before this step.",
        )
        return runner.EXIT_OWN_FAILURE
    key = wheel_key(Path(os.environ["GITHUB_ACTION_PATH"]))
    runner.set_outputs({"key": key, "folder": str(Path(os.environ["RUNNER_TEMP"], key))})
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
