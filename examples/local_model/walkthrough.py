"""Serve the model, approve a baseline, then see the gate stay green and turn red.

Usage: python walkthrough.py PATH_OF_THE_TRANSFORMERS_COMMAND
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from suite import HERE, MODEL

STARTUP_SECONDS = 600


@contextmanager
def served(transformers: str) -> Iterator[str]:
    """The model's URL, on a free port of this machine."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    options = f"--host {host} --port {port} --device cpu --dtype float32 --log-level error"
    server = subprocess.Popen([transformers, "serve", MODEL, *options.split()])
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not listens(host, port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit("the model's server did not start")
            time.sleep(1)
        yield f"http://{host}:{port}/v1"
    finally:
        server.terminate()
        server.wait()


def listens(host: str, port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


def digline(folder: str, command: str, *, exits: int = 0) -> None:
    print(f"\n$ digline {command} --suite suite.py", flush=True)
    arguments = [sys.executable, "-m", "digline", *command.split(), "--suite", "suite.py"]
    code = subprocess.run(arguments, cwd=folder).returncode
    if code != exits:
        sys.exit(f"expected exit {exits}, got {code}")


def main() -> None:
    with served(sys.argv[1]) as url, tempfile.TemporaryDirectory() as folder:
        os.environ["MODEL_URL"] = url
        for name in ("suite.py", "cases.json", "prompt.txt"):
            shutil.copy(HERE / name, folder)
        digline(folder, "run")
        digline(folder, "promote --run latest")
        digline(folder, "run")
        digline(folder, "compare --run latest")

        print("\nThe prompt now asks for the currency instead of the capital.")
        prompt = Path(folder, "prompt.txt")
        prompt.write_bytes(prompt.read_bytes().replace(b"capital", b"currency"))
        digline(folder, "run")
        digline(folder, "compare --run latest", exits=1)
        print("\nGreen on the same prompt, red on the damaged one.")


if __name__ == "__main__":
    main()
