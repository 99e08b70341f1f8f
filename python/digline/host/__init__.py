"""Acts on a project. A front end parses its input, calls one of these, and shows the result."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..errors": "REFUSALS Refusal UsageError",
        ".artifacts": "read_artifacts read_pinned",
        ".clock": "utc_now_iso",
        ".diffing": "Diffed diff_runs",
        ".explaining": "explain_run",
        ".gating": "Gated gate",
        ".git": "git_commit",
        ".history": "read_log",
        ".keys": "LATEST Resolved resolve_key",
        ".listing": "suite_runs",
        ".loading": "Loaded load_suite load_target",
        ".maintaining": "delete_run migrate_store",
        ".measuring": "Measured measure",
        ".preparing": "Prepared prepare",
        ".project": "Project open_project",
        ".promoting": "NO_BASELINE promote",
        ".recording": "record",
        ".rejudging": "rejudge_run",
        ".reporting": "Reported report_on",
        ".running": "RunOptions run_suite",
    },
)
