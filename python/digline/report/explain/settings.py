"""What `explain` says of files, configurations and rules."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from digline.core.comparison import Comparison
from digline.core.run import Run
from digline.core.settings import ConfigValue, SystemConfig
from digline.report.changes import rule_line, shown_value
from digline.words import Words

if TYPE_CHECKING:
    from digline.core.changes import ArtifactDelta, Change


Side: TypeAlias = Literal["target", "judge"]


class Setting(NamedTuple):
    """`outcome` is None in a run that is read alone. `added` and `removed` count a file's lines."""

    kind: Literal["artifact", "target", "judge", "rule"]
    name: str
    outcome: "Change | None" = None
    before: ConfigValue = None
    after: ConfigValue = None
    withheld: bool = False
    added: int = 0
    removed: int = 0
    direction: str = ""
    expansion: str = ""


def settings(run: Run, comparison: Comparison | None) -> list[Setting]:
    """What is not known to be the same in a comparison; of a run alone, all that it ran under."""
    if comparison is None:
        return list(_recorded(run))
    return [*_differing(comparison), *_rules(comparison)]


def public_systems(run: Run) -> dict[Side, SystemConfig]:
    """The two configurations, with their private values withheld."""
    from digline.core.sharing import redact

    public = redact(replace(run, results=(), aggregate=(), metadata={}))
    return {"target": public.target_config, "judge": public.judge_config}


def _recorded(run: Run) -> Iterator[Setting]:
    for path, artifact in sorted(run.artifacts.items()):
        yield Setting("artifact", path, withheld=artifact.withheld)
    for kind, config in public_systems(run).items():
        for name, value in sorted(config.values.items()):
            yield Setting(kind, name, after=value)
        for name in sorted(config.withheld):
            yield Setting(kind, name, withheld=True)


def _differing(comparison: Comparison) -> Iterator[Setting]:
    for file in comparison.artifact_deltas:
        if file.outcome != "same":
            counts = _lines_added_and_removed(file)
            yield Setting("artifact", file.path, file.outcome, None, None, file.withheld, *counts)
    for kind in ("target", "judge"):
        for delta in comparison.summary[kind]["deltas"]:
            if delta["outcome"] != "same":
                told = (delta[key] for key in ("field", "outcome", "before", "after", "withheld"))
                yield Setting(kind, *told)


def _lines_added_and_removed(file: "ArtifactDelta") -> tuple[int, int]:
    if file.before is None or file.after is None:
        return 0, 0
    from digline.report.html.edits import edit_lines

    kinds = [line.kind for line in edit_lines(file.before, file.after)]
    return kinds.count("added"), kinds.count("removed")


def _rules(comparison: Comparison) -> Iterator[Setting]:
    for delta in comparison.suite_deltas:
        name = f"{delta.rule}.{delta.field}" if delta.field else delta.rule
        rule = Setting("rule", name, delta.outcome, delta.before, delta.after)
        yield rule._replace(direction=delta.direction, expansion=delta.expansion)


def setting_lines(found: list[Setting], comparison: Comparison | None, words: Words) -> list[str]:
    labels = {
        "artifact": words.say("file"),
        "target": words.say("target"),
        "judge": words.say("judge"),
        "rule": words.say("rule"),
    }
    lines = [
        " · ".join(filter(None, [f"{labels[setting.kind]}: {setting.name}", _told(setting, words)]))
        for setting in found
        if setting.kind != "rule"
    ]
    rules = comparison.suite_deltas if comparison else ()
    return lines + [f"{labels['rule']}: {rule_line(delta, words)}" for delta in rules]


def _told(setting: Setting, words: Words) -> str:
    if setting.withheld:
        return words.say("withheld")
    if setting.outcome == "unknown":
        return words.say("cannot be compared")
    if setting.kind == "artifact":
        return {
            None: "",
            "changed": words.say("changed") + f" (+{setting.added} -{setting.removed})",
            "new": words.say("added"),
            "missing": words.say("removed"),
        }[setting.outcome]
    before = words.say("unset") if setting.outcome == "new" else shown_value(setting.before)
    after = words.say("unset") if setting.outcome == "missing" else shown_value(setting.after)
    return f"{before} → {after}" if setting.outcome else after
