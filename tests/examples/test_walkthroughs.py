import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_demo_ends_in_red_rows(folder):
    shown = folder.call("python", EXAMPLES / "quickstart/demo.py").stdout
    assert "6 checks got worse" in shown and "6 failed, 6 passed" in shown


def test_the_noisy_judge_is_green_until_the_answers_get_worse(folder):
    shutil.copy(EXAMPLES / "noisy_judge/suite.py", folder.path)
    folder.digline("promote", "--run", folder.run("--for-baseline", env={"SEED": "1"}))
    folder.run(env={"SEED": "2"})
    assert "recovered when asked again" in folder.digline("compare").stdout
    folder.run(env={"SEED": "3", "DROP": "0.03"})
    assert "That drop is beyond the noise" in folder.digline("compare", exits=1).stdout
