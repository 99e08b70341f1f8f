"""The real pip, offline, on a checkout whose build takes no time."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pip
import pytest

from action.job import CHECKOUT
from support.folder import Folder

PYPROJECT = """
    [build-system]
    requires = []
    build-backend = "backend"
    backend-path = ["."]
"""
BACKEND = r"""
    from zipfile import ZipFile

    def build_wheel(folder, settings=None, metadata=None):
        assert settings == {"maturin.build-args": "--locked"}
        name, info = "tiny-1-py3-none-any.whl", "tiny-1.dist-info"
        with ZipFile(f"{folder}/{name}", "w") as wheel:
            wheel.write("python/tiny.py", "tiny.py")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
            wheel.writestr(
                f"{info}/METADATA",
                "Metadata-Version: 2.1\nName: tiny\nVersion: 1\nProvides-Extra: openai\n"
                "Requires-Dist: absent-sdk; extra == 'openai'\n",
            )
        return name
"""


@pytest.fixture
def checkout(job, tmp_path_factory):
    """Makes it the Action's own, and gives the job a Python with nothing but pip."""
    checkout = Folder(tmp_path_factory.mktemp("checkout"))
    shutil.copytree(CHECKOUT / "action", checkout.path / "action")
    checkout.write("pyproject.toml", PYPROJECT)
    checkout.write("backend.py", BACKEND)
    checkout.write("python/tiny.py", "print('first')")
    venv.create(job.temp / "python", symlinks=True)
    (job.temp / "site").mkdir()
    (job.temp / "site" / "pip").symlink_to(Path(pip.__file__).parent)
    job.env |= {
        "GITHUB_ACTION_PATH": str(checkout.path),
        "PATH": f"{job.temp / 'python' / 'bin'}{os.pathsep}{job.env['PATH']}",
        "PYTHONPATH": str(job.temp / "site"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_NO_CACHE_DIR": "1",
    }
    return checkout


def installed(job):
    return subprocess.check_output(["python", "-m", "tiny"], env=job.env, text=True).strip()


def test_a_wheel_is_built_once_for_each_state_of_the_source(job, checkout):
    assert job.take(["wheel", "install"], extras="").codes == {"wheel": 0, "install": 0}
    assert installed(job) == "first"

    checkout.write("python/tiny.py", "print('second')")
    assert job.take(["wheel", "install"], extras="").codes == {"wheel": 0, "install": 0}
    assert installed(job) == "second"

    checkout.write("backend.py", "raise SystemExit('built again')")
    job.take(["wheel", "install", "gate", "comment"])
    assert "built again" not in job.log
    assert "No matching distribution found for absent-sdk" in job.log
    assert job.codes == {"wheel": 0, "install": 255}
    assert job.outputs == {
        "exit-code": "",
        "headline": "digline could not be installed.",
        "run-key": "",
        "report": "",
    }


def test_it_is_not_installed_over_another_digline(job, checkout):
    Folder(job.temp).write("site/pytest_digline-0.4.0.dist-info/METADATA", "Name: pytest-digline")
    assert job.take(["wheel", "install"]).codes["install"] == 255
    assert "digline-rs replaces pytest-digline, which" in job.commands[0]
