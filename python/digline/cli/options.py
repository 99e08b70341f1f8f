"""The flags that commands share, and the frame in which each of them runs."""

from collections.abc import Callable
from contextlib import chdir
from functools import wraps
from pathlib import Path
from typing import Any, Literal, TypeAlias

import click

from digline._i18n import LOCALES
from digline._startup import collector_paused, freeze_existing
from digline.cli.console import Console
from digline.errors import UsageError

Body: TypeAlias = Callable[..., int | None]
Decorator: TypeAlias = Callable[[Body], Body]


class _Once(click.Option):
    """A flag with one value. Given two, click would silently take the last."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        if "default" in settings:
            settings["default"] = [settings["default"]]
        settings.update(multiple=True, callback=self._only)
        super().__init__(*args, **settings)

    def value_from_envvar(self, ctx: click.Context) -> list[str] | None:
        value = self.resolve_envvar_value(ctx)
        return None if value is None else [value]  # not split: a path may hold spaces

    @staticmethod
    def _only(_: click.Context, __: click.Parameter, values: tuple[object, ...]) -> object:
        distinct = list(dict.fromkeys(values))
        if len(distinct) > 1:
            raise click.BadParameter(f"given as {' and as '.join(map(str, distinct))}.")
        return distinct[0] if distinct else None


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.ctx = ctx  # click leaves it out for a missing value, and with it the usage line
            raise


def option(*names: str, **settings: Any) -> Decorator:
    """`click.option`, for a flag that takes a single value."""
    return click.option(*names, cls=_Once, **settings)


def run_option(*, required: bool = False) -> Decorator:
    """`--run`. A command that only reads takes `latest` unless told otherwise."""
    default = {"required": True} if required else {"default": "latest", "show_default": True}
    return option(
        "--run", "key", metavar="KEY", help="A run's key, its start, or `latest`.", **default
    )


locale_option = option(
    "--locale", type=click.Choice(LOCALES), default="en", help="The language of the prose."
)
against_option = option(
    "--against",
    metavar="REV",
    help="Take the baseline from this git revision. With `--run baseline`, show what the working "
    "tree's baseline accepts.",
)
price_option = option(
    "--target",
    metavar="SPEC",
    help="The target whose declared price is part of the configuration. It is not called.",
)


def suite_command(
    name: str,
    *,
    creates_root: bool = False,
    runs: bool = False,
    reads: Literal["baseline", "scores", "answers", None] = None,
) -> Callable[[Body], click.Command]:
    """A command whose function takes the `Project`, the `Console` and its own flags.

    What it `reads` first and does not change is read ahead: the baseline, or with the latest run
    their scores, or their answers too.
    """

    def make(body: Body) -> click.Command:
        @click.command(name, cls=_Command)
        @option(
            "--suite",
            "spec",
            metavar="SPEC",
            envvar="DIGLINE_SUITE",
            show_envvar=True,
            type=click.Path(readable=False),
            help="file.py[:name], package.module[:name] or file.toml. By default, the one that "
            "[tool.digline] in pyproject.toml, or pytest's digline_suites, declares.",
        )
        @option(
            "--root",
            type=click.Path(file_okay=False, readable=False, path_type=Path),
            help="The folder that holds .digline/; by default the declared suite's project, "
            "or with --suite the working directory.",
        )
        @option("--tenant", metavar="NAME", help="Refuse a suite of another tenant.")
        @option("--env", metavar="NAME", help="Refuse a suite of another environment.")
        @wraps(body)
        def with_project(
            spec: str | None, root: Path | None, tenant: str | None, env: str | None, **own: Any
        ) -> int | None:
            from digline.host.loader.user_code import UserCodeError
            from digline.host.project import LATEST, completing_commands, open_project
            from digline.store.documents import FileResultStore

            is_declared = False
            if spec is None:
                spec, root, is_declared = _enter_declared_project(root, own)
            root = root or Path()
            if not creates_root and not root.is_dir():
                raise UsageError(
                    f"--root {root} does not exist: name the folder that holds .digline/"
                )
            if reads and own.get("key", LATEST) == LATEST and own.get("against") is None:
                answers = reads == "answers"
                FileResultStore(root).read_ahead(latest=reads != "baseline", answers=answers)
            console: Console = click.get_current_context().obj
            console.take_stdout()
            with collector_paused():
                project = open_project(spec, root, tenant=tenant, environment=env, to_run=runs)
                freeze_existing()
            project = project._replace(loaded=project.loaded._replace(is_declared=is_declared))
            try:
                with completing_commands(project, own.get("target")):
                    return body(project, console, **own)
            except SystemExit as error:
                raise UserCodeError(f"`digline {name}` was stopped", error) from error

        return with_project

    return make


def _enter_declared_project(root: Path | None, flags: dict[str, Any]) -> tuple[str, Path, bool]:
    """The declared suite, its root, and whether that is the declared one too.

    The command then works in the project's folder, so that a suite which opens files by relative
    paths reads the same ones from any subfolder. The paths among `flags` are made absolute.
    """
    from digline.host.loader.python import Spec
    from digline.host.settings import find_settings

    here = Path.cwd()
    settings = (root and find_settings(root.resolve())) or find_settings(here)
    if settings is None:
        raise click.UsageError(
            "Missing option '--suite'. Or declare it in pyproject.toml, as suite = \"suite.py\" "
            "under [tool.digline]."
        )
    spec, folder = settings.only_suite(), settings.file.parent
    declared_root = Path(settings.root)
    if folder != here:
        flags.update({name: here / path for name, path in flags.items() if isinstance(path, Path)})
        if (target := flags.get("target")) and Spec(target).path:
            flags["target"] = str(here / target)
        spec = str(folder / spec) if Spec(spec).path else spec
        root, declared_root = root and here / root, folder / declared_root
        click.get_current_context().with_resource(chdir(folder))
    return spec, root or declared_root, root is None
