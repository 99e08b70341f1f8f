"""Each example, as its README tells it: green, then broken by one edit, then red."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy(example, folder):
    for source in (EXAMPLES / example).glob("[a-z]*.*"):
        folder.write(source.name, source.read_bytes())


def regressed_in(result):
    return {delta["assertion"] for delta in result["deltas"] if delta["outcome"] == "regressed"}


@pytest.mark.parametrize(
    ("example", "old", "new", "regressed"),
    [
        ("classifier", ', "fermo"', "", {"priority", "precision", "recall", "recall[group=it]"}),
        ("rag", "join(passages)", 'join(passages) + " Returns are always free."', {"faithfulness"}),
    ],
)
def test_an_example_is_green_until_it_is_broken(folder, example, old, new, regressed):
    copy(example, folder)
    folder.run()
    folder.digline("promote", "--run", "latest")
    folder.run()
    folder.digline("compare", "--run", "latest")

    folder.edit("app.py", old, new)
    folder.run()
    result = folder.json("compare", "--run", "latest", "--json", "full", exits=1)
    assert regressed_in(result) == regressed
    assert result["canary_moved"] == (example == "rag")


@contextmanager
def serving(folder, port):
    """The agent's service, and its port."""
    command = [sys.executable, "app.py", port]
    with subprocess.Popen(command, cwd=folder.path, stdout=subprocess.PIPE, text=True) as service:
        try:
            yield service.stdout.readline().strip().rpartition(":")[2]
        finally:
            service.terminate()


def test_the_agent_in_toml_is_green_until_it_is_broken(folder):
    copy("agent", folder)
    with serving(folder, "0") as port:
        folder.edit("suite.toml", "8765", port)
        folder.run_and_promote(suite="suite.toml")
        folder.run(suite="suite.toml")
    assert folder.json("compare", "--json", suite="suite.toml")["counts"]["unchanged"] == 14
    assert '"fail"' not in (folder.path / ".digline/acme/baselines/refunds.json").read_text("utf-8")

    folder.edit("app.py", '"original_card"', '"voucher"')
    with serving(folder, port):
        folder.run(suite="suite.toml")
    result = folder.json("compare", "--json", "full", suite="suite.toml", exits=1)
    assert regressed_in(result) == {"refunds_to_card"}
