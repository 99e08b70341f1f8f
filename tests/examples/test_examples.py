"""Each example, as its README tells it: green, then broken by one edit, then red."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("example", "old", "new", "regressed"),
    [
        ("classifier", ', "fermo"', "", {"priority", "precision", "recall", "recall[group=it]"}),
        ("rag", "join(passages)", 'join(passages) + " Returns are always free."', {"faithfulness"}),
        ("agent", '"original_card"', '"voucher"', {"refunds_to_card"}),
    ],
)
def test_an_example_is_green_until_it_is_broken(folder, example, old, new, regressed):
    for source in (EXAMPLES / example).glob("[a-z]*.*"):
        folder.write(source.name, source.read_bytes())
    folder.run()
    folder.digline("promote", "--run", "latest")
    folder.run()
    folder.digline("compare", "--run", "latest")

    folder.edit("app.py", old, new)
    folder.run()
    result = folder.json("compare", "--run", "latest", "--json", "full", exits=1)
    assert {d["assertion"] for d in result["deltas"] if d["outcome"] == "regressed"} == regressed
    assert result["canary_moved"] == (example == "rag")
