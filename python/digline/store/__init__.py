"""The `.digline/` folder: baselines and registers, which are committed, and runs, which are not."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..errors": "RegisterRefusedError",
        ".documents": "FileResultStore",
        ".layout": "RunRef",
        ".refusals": """BaselineMovedError ConfigMismatchError DirectoryUnreadableError
            ErroredRunError MisfiledRunError NoBaselineError NotAReferenceError NothingJudgedError
            PathRefusedError ReplayedRunError RunNotFoundError SuiteMismatchError
            TenantMismatchError UnacceptedPinsError UncalibratedRunError""",
        ".register": "Disposition Register read_register",
    },
)
