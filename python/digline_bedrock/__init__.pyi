from digline.targets.pricing import free as free

from .chat import BedrockCallFailed as BedrockCallFailed
from .chat import BedrockChat as BedrockChat
from .chat import scrub as scrub
from .judge import BedrockClaimJudge as BedrockClaimJudge
from .judge import BedrockJudge as BedrockJudge
from .pricing import PRICES_READ_ON as PRICES_READ_ON
from .pricing import bedrock_pricing as bedrock_pricing
from .provider import PROVIDER as PROVIDER
from .target import BedrockTarget as BedrockTarget

__all__ = [
    "PRICES_READ_ON",
    "PROVIDER",
    "BedrockCallFailed",
    "BedrockChat",
    "BedrockClaimJudge",
    "BedrockJudge",
    "BedrockTarget",
    "bedrock_pricing",
    "free",
    "scrub",
]
