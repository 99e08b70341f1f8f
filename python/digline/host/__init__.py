"""Acts on a project. A front end parses its input, calls one of these, and shows the result."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..errors": "REFUSALS Refusal UsageError",
        ".artifacts": "read_artifacts read_pinned",
        ".clock": "utc_now_iso",
        ".diffing": "Diffed diff_runs",
        ".gating": "Gated gate",
        ".git": "git_commit",
        ".keys": "LATEST Resolved resolve_key",
        ".loading": "Loaded load_suite load_target",
        ".measuring": "Measured measure",
        ".preparing": "Prepared prepare",
        ".project": "Project open_project",
        ".promoting": "NO_BASELINE promote",
        ".rejudging": "rejudge_run",
        ".reporting": "Reported report_on",
        ".running": "RunOptions run_suite",
    },
)
