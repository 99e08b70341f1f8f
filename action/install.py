"""Install the Action's own checkout into the job's Python, beside the suite's dependencies.

With the argument `key`, only name the wheel, so that it can be taken from the cache.
"""

import hashlib
import os
import platform
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

import runner

_SOURCES = ("Cargo.*", "pyproject.toml", "rust/**/*", "python/**/*")

# These own the same folders as this project, and pip would let the files mix.
_CLASHING = (
    *("digline", "pytest-digline", "digline-mcp"),
    *("digline-anthropic", "digline-bedrock", "digline-openai"),
)


def wheel_key(checkout: Path) -> str:
    """It changes with any source file. The wheel is abi3, so Python's version has no part in it."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _SOURCES for path in checkout.glob(pattern)):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(checkout).as_posix().encode())
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    system = f"{sysconfig.get_platform()}-{''.join(platform.libc_ver())}"
    return f"digline-rs-{system}-{digest.hexdigest()[:16]}"


def name_wheel() -> int:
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


def install(checkout: str, folder: Path, extras: str) -> None:
    """The wheel is built unless `folder` has it already."""
    if not any(folder.glob("*.whl")):
        locked = "--config-settings=maturin.build-args=--locked"
        _pip("wheel", "--no-deps", locked, f"--wheel-dir={folder}", checkout)
    [wheel] = folder.glob("*.whl")
    # pip would keep another commit's files, as they have the same version number.
    _pip("install", "--force-reinstall", "--no-deps", str(wheel))
    _pip("install", f"{wheel}[{extras}]" if extras else str(wheel))


def _pip(*arguments: str) -> None:
    # Without -P, a pip.py in the workspace would be run in pip's place.
    command = [sys.executable, "-P", "-m", "pip", "--quiet", *arguments]
    subprocess.run(command, stderr=subprocess.STDOUT, check=True)


def main() -> int:
    if clashing := [name for name in _CLASHING if any(distributions(name=name))]:
        runner.annotate(
            "error",
            f"digline-rs replaces {', '.join(clashing)}, which this job has installed: "
            "take that out of your requirements.",
        )
        return runner.EXIT_OWN_FAILURE
    checkout, folder = os.environ["GITHUB_ACTION_PATH"], Path(os.environ["WHEEL_FOLDER"])
    try:
        with runner.commands_stopped():
            install(checkout, folder, os.environ["INPUT_EXTRAS"])
    except subprocess.CalledProcessError:
        runner.annotate("error", "digline could not be installed: pip's reason is in the log.")
        return runner.EXIT_OWN_FAILURE
    return 0


if __name__ == "__main__":
    raise SystemExit(name_wheel() if sys.argv[1:] == ["key"] else main())
