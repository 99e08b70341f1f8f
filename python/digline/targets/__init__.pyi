from ..core.usage import Usage as Usage
from .completion import Completion as Completion
from .completion import CompletionResult as CompletionResult
from .completion import ToolCall as ToolCall
from .completion import as_completion as as_completion
from .completion import finish_of as finish_of
from .config import ObservedIdentity as ObservedIdentity
from .config import endpoint_host as endpoint_host
from .config import sent as sent
from .http import HttpTarget as HttpTarget
from .http_config import CONTRACT_FIELDS as CONTRACT_FIELDS
from .judge import CLAIM_SYSTEM as CLAIM_SYSTEM
from .judge import SCORE_SYSTEM as SCORE_SYSTEM
from .judge import ClaimCountJudge as ClaimCountJudge
from .judge import JudgeBase as JudgeBase
from .judge import ScoreJudge as ScoreJudge
from .pricing import ModelPrice as ModelPrice
from .pricing import Pricing as Pricing
from .pricing import UnknownModelError as UnknownModelError
from .pricing import free as free
from .provider import ProviderTarget as ProviderTarget
from .registry import GROUP as GROUP
from .registry import Provider as Provider
from .registry import ProviderNotFound as ProviderNotFound
from .registry import installed as installed
from .registry import resolve as resolve
from .template import PromptTemplate as PromptTemplate
from .verdict_text import loads_lenient as loads_lenient

__all__ = [
    "CLAIM_SYSTEM",
    "CONTRACT_FIELDS",
    "GROUP",
    "SCORE_SYSTEM",
    "ClaimCountJudge",
    "Completion",
    "CompletionResult",
    "HttpTarget",
    "JudgeBase",
    "ModelPrice",
    "ObservedIdentity",
    "Pricing",
    "PromptTemplate",
    "Provider",
    "ProviderNotFound",
    "ProviderTarget",
    "ScoreJudge",
    "ToolCall",
    "UnknownModelError",
    "Usage",
    "as_completion",
    "endpoint_host",
    "finish_of",
    "free",
    "installed",
    "loads_lenient",
    "resolve",
    "sent",
]
