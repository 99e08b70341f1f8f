"""Where each thing lives under `.digline/`."""

import errno
import os
import re
from pathlib import Path
from typing import NamedTuple

from digline.store.errors import DirectoryUnreadableError, PathRefusedError

_BASELINE_MERGE = (
    "# Neither of two promotions measured the merged code: one conflict, and a file that reads.\n"
    "*/baselines/*.json merge=binary\n"
)
_GIT_FILES = {
    ".gitignore": (
        "# Runs hold answers and judges' reasons in clear. Baselines and registers are committed.\n"
        "*/runs/\n*/name-table/\n*/decisions/\n"
        "*/recordings/\n*/recorder.toml\n"  # A teammate's digline 1.x keeps users' text there.
    ),
    ".gitattributes": (
        "# Two branches may each append to a register: a merge keeps the lines of both.\n"
        "*/register/*.jsonl merge=union\n" + _BASELINE_MERGE
    ),
}


class RunRef(NamedTuple):
    """The address of a stored run."""

    tenant: str
    suite: str
    key: str


def _name(kind: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        raise PathRefusedError(
            f"the {kind} {name!r} cannot name a file: use letters, digits, '.', '_' and '-', "
            "starting with a letter or a digit"
        )
    return name


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise PathRefusedError(
            f"{error.filename} is not a folder, and the store needs one there: move it away"
        ) from error


class Layout:
    """The paths of the store in `project_root`. Only the `ensure_` methods create any."""

    def __init__(self, project_root: Path | str) -> None:
        self.project_root = Path(project_root)
        self.root = self.project_root / ".digline"

    def tenant_dir(self, tenant: str) -> Path:
        return self.root / _name("tenant", tenant)

    def baselines_dir(self, tenant: str) -> Path:
        return self.tenant_dir(tenant) / "baselines"

    def runs_dir(self, tenant: str) -> Path:
        return self.tenant_dir(tenant) / "runs"

    def suite_dir(self, tenant: str, suite: str) -> Path:
        """The folder of a suite's runs. Git ignores it, so locks are kept there too."""
        return self.runs_dir(tenant) / _name("suite", suite)

    def journal_dir(self, tenant: str, suite: str) -> Path:
        return self.suite_dir(tenant, suite) / ".pending"

    def trials_dir(self, tenant: str, suite: str) -> Path:
        """Hidden, so that no release takes a trial for a run."""
        return self.suite_dir(tenant, suite) / ".trials"

    def trial_path(self, ref: RunRef) -> Path:
        return self.trials_dir(ref.tenant, ref.suite) / f"{_name('run key', ref.key)}.json"

    def stopped_dir(self, tenant: str, suite: str) -> Path:
        """Of runs that stopped early. Hidden, since older releases would take one for whole."""
        return self.suite_dir(tenant, suite) / ".stopped"

    def stopped_path(self, ref: RunRef) -> Path:
        return self.stopped_dir(ref.tenant, ref.suite) / f"{_name('run key', ref.key)}.json"

    def run_path(self, ref: RunRef) -> Path:
        """Where the run is, or where it goes if it is whole."""
        if os.path.lexists(stopped := self.stopped_path(ref)):
            return stopped
        return self.suite_dir(ref.tenant, ref.suite) / stopped.name

    def run_files(self, tenant: str, suite: str) -> list[tuple[str, Path]]:
        """The name and the folder of each entry among the suite's runs, in order."""
        folders = self.suite_dir(tenant, suite), self.stopped_dir(tenant, suite)
        return sorted((name, folder) for folder in folders for name in self.names_in(folder))

    def baseline_path(self, tenant: str, suite: str) -> Path:
        return self.baselines_dir(tenant) / f"{_name('suite', suite)}.json"

    def has_baseline(self, tenant: str, suite: str) -> bool:
        return os.path.lexists(self.baseline_path(tenant, suite))

    def register_path(self, tenant: str, suite: str) -> Path:
        return self.tenant_dir(tenant) / "register" / f"{_name('suite', suite)}.jsonl"

    def inside(self, path: Path) -> Path:
        """`path`, unless a link takes it out of the store."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(os.path.realpath(self.root)):
            raise PathRefusedError(
                f"{path} leads through a link to {real}, outside the store: remove the link, "
                "or link .digline as a whole"
            )
        return path

    def names_in(self, folder: Path) -> list[str]:
        """A folder's entries in order, less the hidden ones. A missing folder is empty."""
        try:
            return sorted(name for name in os.listdir(folder) if not name.startswith("."))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise DirectoryUnreadableError(
                f"cannot list {folder}: {error.strerror}. Make it a folder that you can read"
            ) from error

    def ensure_layout(self, tenant: str) -> None:
        """Create the tenant's folders, and the two git files where they are absent."""
        from digline.store.atomic import replacing

        _make_folder(self.root)
        for name, text in _GIT_FILES.items():
            if not os.path.lexists(self.root / name):
                with replacing(self.root / name) as file:
                    file.write(text.encode())
        for folder in (self.baselines_dir(tenant), self.runs_dir(tenant)):
            _make_folder(self.inside(folder))

    def ensure_merge_rule(self, tenant: str, suite: str) -> None:
        """Put the rule for merging beside the baselines, unless the store's own file has one."""
        from digline.store.atomic import replacing

        shared, own = self.root / ".gitattributes", self.baselines_dir(tenant) / ".gitattributes"
        if not (
            os.path.lexists(own) or (shared.is_file() and b"baselines/" in shared.read_bytes())
        ):
            # Named so that the suite's next writer removes what a kill leaves.
            with replacing(own, temporary_name=self.baseline_path(tenant, suite).name) as file:
                file.write(_BASELINE_MERGE.replace("*/baselines/", "").encode())

    def ensure_suite_dir(self, tenant: str, suite: str) -> None:
        """Make ready for a run, or refuse one that could not be stored before it is paid for."""
        self.ensure_layout(tenant)
        folder = self.inside(self.suite_dir(tenant, suite))
        _make_folder(folder)
        if not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(folder))
