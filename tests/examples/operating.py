"""The operator example, and its scripts run in a project."""

from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/operator"
NOON = "2026-03-02T12:00:00+01:00"


def script(folder, name, *flags, **options):
    done = folder.call("python", "-B", EXAMPLE / name, *flags, **options)
    assert "Traceback" not in done.stderr
    return done
