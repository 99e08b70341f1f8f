"""Install the Action's own checkout into the job's Python, beside the suite's dependencies."""

import os
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import runner

# These own the same folders as this project, and pip would let the files mix.
_CLASHING = (
    *("digline", "pytest-digline", "digline-mcp"),
    *("digline-anthropic", "digline-bedrock", "digline-openai"),
)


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
    raise SystemExit(main())
