from digline.targets.pricing import free as free

from .chat import NO_KEY as NO_KEY
from .chat import OpenAIChat as OpenAIChat
from .judge import OpenAIClaimJudge as OpenAIClaimJudge
from .judge import OpenAIJudge as OpenAIJudge
from .pricing import OPENAI_PRICING as OPENAI_PRICING
from .pricing import PRICES_READ_ON as PRICES_READ_ON
from .provider import PROVIDER as PROVIDER
from .target import OpenAITarget as OpenAITarget

__all__ = [
    "NO_KEY",
    "OPENAI_PRICING",
    "PRICES_READ_ON",
    "PROVIDER",
    "OpenAIChat",
    "OpenAIClaimJudge",
    "OpenAIJudge",
    "OpenAITarget",
    "free",
]
