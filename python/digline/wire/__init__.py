"""What scripts read: exit codes, and the JSON that `--json` and the MCP server share."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..report.codes": """EXIT_INTERNAL EXIT_OK EXIT_UNJUDGED EXIT_USAGE EXIT_WORSE
            exit_code run_exit_code""",
        ".comparison": "compare_json",
        ".encoding": "OUTPUT_VERSION",
        ".log": "log_json",
        ".run": "run_json",
    },
)
