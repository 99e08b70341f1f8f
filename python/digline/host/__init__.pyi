from ..errors import REFUSALS as REFUSALS
from ..errors import Refusal as Refusal
from ..errors import UsageError as UsageError
from .artifacts import read_artifacts as read_artifacts
from .artifacts import read_pinned as read_pinned
from .clock import utc_now_iso as utc_now_iso
from .diffing import Diffed as Diffed
from .diffing import diff_runs as diff_runs
from .explaining import explain_run as explain_run
from .gating import Gated as Gated
from .gating import gate as gate
from .git import git_commit as git_commit
from .history import read_log as read_log
from .keys import LATEST as LATEST
from .keys import Resolved as Resolved
from .keys import resolve_key as resolve_key
from .listing import suite_runs as suite_runs
from .loading import Loaded as Loaded
from .loading import load_suite as load_suite
from .loading import load_target as load_target
from .maintaining import delete_run as delete_run
from .maintaining import migrate_store as migrate_store
from .measuring import Measured as Measured
from .measuring import measure as measure
from .preparing import Prepared as Prepared
from .preparing import prepare as prepare
from .project import Project as Project
from .project import open_project as open_project
from .promoting import NO_BASELINE as NO_BASELINE
from .promoting import promote as promote
from .recording import record as record
from .rejudging import rejudge_run as rejudge_run
from .reporting import Reported as Reported
from .reporting import report_on as report_on
from .running import RunOptions as RunOptions
from .running import run_suite as run_suite

__all__ = [
    "LATEST",
    "NO_BASELINE",
    "REFUSALS",
    "Diffed",
    "Gated",
    "Loaded",
    "Measured",
    "Prepared",
    "Project",
    "Refusal",
    "Reported",
    "Resolved",
    "RunOptions",
    "UsageError",
    "delete_run",
    "diff_runs",
    "explain_run",
    "gate",
    "git_commit",
    "load_suite",
    "load_target",
    "measure",
    "migrate_store",
    "open_project",
    "prepare",
    "promote",
    "read_artifacts",
    "read_log",
    "read_pinned",
    "record",
    "rejudge_run",
    "report_on",
    "resolve_key",
    "run_suite",
    "suite_runs",
    "utc_now_iso",
]
