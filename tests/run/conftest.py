import subprocess
from types import SimpleNamespace

import pytest

from digline.cli import main
from digline.host.loader.imports import forget_files
from support.folder import SCRIPTS
from support.running import Project


@pytest.fixture
def project(folder):
    return Project(folder)


@pytest.fixture
def cli(folder, monkeypatch, capfd):
    """Carry out a command on the folder's suite, in this process."""
    monkeypatch.chdir(folder.path)

    def call(command, *flags, exits=0):
        with monkeypatch.context() as patch:
            patch.setenv("GIT_CEILING_DIRECTORIES", str(folder.path.parent))
            code = main([command, "--suite", "suite.py", *flags])
        out, err = capfd.readouterr()
        assert code == exits, err
        assert code != 64 or not out
        return SimpleNamespace(key=out.strip(), out=out, err=err)

    yield call
    forget_files()


@pytest.fixture
def start(folder):
    """Start an installed program in the folder. Whatever still runs at the end is killed."""
    started = []

    def popen(program, *words, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        started.append(
            subprocess.Popen(
                [SCRIPTS / program, *words], **{"cwd": folder.path} | streams | options
            )
        )
        return started[-1]

    yield popen
    for process in started:
        with process:
            process.kill()
