from ..report.codes import EXIT_INTERNAL as EXIT_INTERNAL
from ..report.codes import EXIT_OK as EXIT_OK
from ..report.codes import EXIT_UNJUDGED as EXIT_UNJUDGED
from ..report.codes import EXIT_USAGE as EXIT_USAGE
from ..report.codes import EXIT_WORSE as EXIT_WORSE
from ..report.codes import exit_code as exit_code
from ..report.codes import run_exit_code as run_exit_code
from .comparison import compare_json as compare_json
from .encoding import OUTPUT_VERSION as OUTPUT_VERSION
from .log import log_json as log_json
from .run import run_json as run_json

__all__ = [
    "EXIT_INTERNAL",
    "EXIT_OK",
    "EXIT_UNJUDGED",
    "EXIT_USAGE",
    "EXIT_WORSE",
    "OUTPUT_VERSION",
    "compare_json",
    "exit_code",
    "log_json",
    "run_exit_code",
    "run_json",
]
