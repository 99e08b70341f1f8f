"""Takes this example through the gate, in a temporary folder, with the installed commands."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from digline import _native


def step(folder: Path, title: str, command: str, exits: int = 0) -> None:
    print(f"\n# {title}\n$ {command}", flush=True)
    program, *words = command.split()
    installed = Path(sysconfig.get_path("scripts"), program)
    code = subprocess.run([installed, *words], cwd=folder, stderr=subprocess.STDOUT).returncode
    print(f"[exit {code}]")
    if code != exits:
        sys.exit(f"The demo expected exit {exits}.")


def main() -> None:
    build = "debug" if _native.DEBUG_BUILD else "release"
    print(f"The comparison runs in the Rust core ({build} build): {_native.__file__}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("app.py", "prompt.txt", "suite.py"):
            shutil.copy(Path(__file__).with_name(file), folder)
        run, compare = "digline run --suite suite.py", "digline compare --suite suite.py"
        step(folder, "Run the suite.", run)
        step(folder, "Approve that run.", "digline promote --suite suite.py --run latest")
        step(folder, "Run again with nothing changed.", run)
        step(folder, "The gate is green.", compare)
        (folder / "prompt.txt").write_text("You answer Acme's customers. Be terse.\n", "utf-8")
        step(folder, "Edit the prompt. The last run no longer answers for it.", compare, exits=2)
        step(folder, "Run the edited prompt.", run)
        step(folder, "The gate is red.", compare, exits=1)
        rows = "pytest -q --tb=short --digline-suite suite.py"
        step(folder, "The same gate as pytest rows.", rows, exits=1)


if __name__ == "__main__":
    main()
