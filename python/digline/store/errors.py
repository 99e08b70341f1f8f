"""The store's refusals."""

from collections.abc import Sequence

from digline.errors import DocumentRefusedError, Refusal


class PathRefusedError(Refusal, ValueError):
    """A name cannot be part of a path, or a link leads out of the store."""


class DirectoryUnreadableError(Refusal):
    """A folder of the store exists but cannot be listed."""


class RunNotFoundError(Refusal, FileNotFoundError):
    """No run is filed under a key."""


class NoBaselineError(Refusal):
    """There is no baseline to compare with."""


class TenantMismatchError(Refusal):
    """A document is filed under another tenant than its own."""


class SuiteMismatchError(Refusal, ValueError):
    """A document is filed under another suite than its own."""


class MisfiledRunError(DocumentRefusedError):
    """A run's file is not named by its key."""


class NotAReferenceError(Refusal, ValueError):
    """A projected run stands where a projected baseline should."""


class ConfigMismatchError(Refusal):
    """A run to be promoted was made under other rules than the suite now has."""


class CaseMismatchError(Refusal):
    """A run to be promoted does not have the suite's cases, or those that were named."""


class CasesChangedError(CaseMismatchError):
    """The suite has gained, lost or edited cases since the run that is to be promoted."""


class ExclusionRefusedError(Refusal):
    """A case cannot be left out of the baseline as asked."""


class SchemaTooOldError(Refusal):
    """A promotion needs a newer schema than the committed baseline has."""


class StaleRunError(Refusal):
    """The latest run was to be promoted, and is out of date."""


class ReplayedRunError(Refusal):
    """A run to be promoted only judged stored answers again."""


class StoppedRunError(Refusal):
    """A run to be promoted stopped early, under `--fail-fast`."""


class TooFewSamplesError(Refusal):
    """A promotion would put fewer samples in the place of an adaptive baseline's."""


class ErroredRunError(Refusal):
    """A run to be promoted has verdicts that could not be given."""


class NothingJudgedError(Refusal):
    """A run to be promoted judged none of the suite's cases."""


class UncalibratedRunError(Refusal):
    """In a run to be promoted, the judge scored a calibration case outside its band."""


class ContradictedRunError(Refusal):
    """In a run to be promoted, a verdict on a reviewed answer goes against the person's."""


class BaselineMovedError(Refusal):
    """The baseline is not the one that a promotion meant to replace."""


class UnacceptedPinsError(Refusal):
    """A promotion must accept exactly the pinned files that moved, which are `implicated`."""

    def __init__(self, message: str, implicated: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.implicated = tuple(implicated)
