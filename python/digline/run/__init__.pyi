from .calibration import Calibration as Calibration
from .case import Case as Case
from .casefile.read import read_cases as read_cases
from .driver import execute as execute
from .ledger import call_timeout as call_timeout
from .ledger import record_judge_call as record_judge_call
from .ledger import record_judge_raised as record_judge_raised
from .limits import Limits as Limits
from .limits import RunStopped as RunStopped
from .notes import suite_notes as suite_notes
from .plan import CallPlan as CallPlan
from .plan import planned_calls as planned_calls
from .replay import ReplayError as ReplayError
from .replay import rejudge as rejudge
from .response import Mapper as Mapper
from .response import Response as Response
from .response import Target as Target
from .response import default_mapper as default_mapper
from .suite import Suite as Suite
from .systems import judge_config as judge_config
from .systems import price_digest_of as price_digest_of
from .systems import target_config as target_config

__all__ = [
    "Calibration",
    "CallPlan",
    "Case",
    "Limits",
    "Mapper",
    "ReplayError",
    "Response",
    "RunStopped",
    "Suite",
    "Target",
    "call_timeout",
    "default_mapper",
    "execute",
    "judge_config",
    "planned_calls",
    "price_digest_of",
    "read_cases",
    "record_judge_call",
    "record_judge_raised",
    "rejudge",
    "suite_notes",
    "target_config",
]
