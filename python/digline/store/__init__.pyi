from ..errors import RegisterRefusedError as RegisterRefusedError
from .documents import FileResultStore as FileResultStore
from .layout import RunRef as RunRef
from .refusals import BaselineMovedError as BaselineMovedError
from .refusals import ConfigMismatchError as ConfigMismatchError
from .refusals import DirectoryUnreadableError as DirectoryUnreadableError
from .refusals import ErroredRunError as ErroredRunError
from .refusals import MisfiledRunError as MisfiledRunError
from .refusals import NoBaselineError as NoBaselineError
from .refusals import NotAReferenceError as NotAReferenceError
from .refusals import NothingJudgedError as NothingJudgedError
from .refusals import PathRefusedError as PathRefusedError
from .refusals import ReplayedRunError as ReplayedRunError
from .refusals import RunNotFoundError as RunNotFoundError
from .refusals import SuiteMismatchError as SuiteMismatchError
from .refusals import TenantMismatchError as TenantMismatchError
from .refusals import UnacceptedPinsError as UnacceptedPinsError
from .refusals import UncalibratedRunError as UncalibratedRunError
from .register import Disposition as Disposition
from .register import Register as Register
from .register import read_register as read_register

__all__ = [
    "BaselineMovedError",
    "ConfigMismatchError",
    "DirectoryUnreadableError",
    "Disposition",
    "ErroredRunError",
    "FileResultStore",
    "MisfiledRunError",
    "NoBaselineError",
    "NotAReferenceError",
    "NothingJudgedError",
    "PathRefusedError",
    "Register",
    "RegisterRefusedError",
    "ReplayedRunError",
    "RunNotFoundError",
    "RunRef",
    "SuiteMismatchError",
    "TenantMismatchError",
    "UnacceptedPinsError",
    "UncalibratedRunError",
    "read_register",
]
