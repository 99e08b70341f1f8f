"""A user's project folder, and the installed commands run in it."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path
from textwrap import dedent

SCRIPTS = Path(sysconfig.get_path("scripts"))


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return path

    def edit(self, name, old, new):
        text = (self.path / name).read_text("utf-8")
        assert old in text
        self.write(name, text.replace(old, new).encode())

    def call(self, program, *words, exits=0, env=None, **options):
        """Run an installed program and assert its exit code, unless `exits` is None."""
        done = subprocess.run(
            [SCRIPTS / program, *words],
            cwd=self.path,
            env=os.environ | {"PYTHONUTF8": "1"} | (env or {}),
            stdin=subprocess.DEVNULL,
            **{"capture_output": True, "encoding": "utf-8", "timeout": 120} | options,
        )
        assert exits in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def digline(self, command, *flags, suite="suite.py", **options):
        done = self.call("digline", command, "--suite", suite, *flags, **options)
        if done.returncode == 64:
            assert "Traceback" not in done.stderr
        return done

    def refused(self, command, *flags, **options):
        """The message of a refusal, which must leave stdout empty."""
        done = self.digline(command, *flags, exits=64, **options)
        assert done.stdout == ""
        return done.stderr

    def json(self, command, *flags, **options):
        return json.loads(self.digline(command, *flags, **options).stdout)

    def run(self, *flags, **options):
        """`digline run`; gives the key."""
        return self.digline("run", *flags, **options).stdout.strip()

    def run_and_promote(self, *flags, **options):
        key = self.run(**options)
        self.digline("promote", "--run", key, *flags, **options)
        return key
