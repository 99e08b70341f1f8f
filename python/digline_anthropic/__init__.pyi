from digline.targets.pricing import free as free

from .chat import AnthropicChat as AnthropicChat
from .judge import AnthropicClaimJudge as AnthropicClaimJudge
from .judge import AnthropicJudge as AnthropicJudge
from .pricing import ANTHROPIC_PRICING as ANTHROPIC_PRICING
from .pricing import PRICES_READ_ON as PRICES_READ_ON
from .provider import PROVIDER as PROVIDER
from .target import AnthropicTarget as AnthropicTarget

__all__ = [
    "ANTHROPIC_PRICING",
    "PRICES_READ_ON",
    "PROVIDER",
    "AnthropicChat",
    "AnthropicClaimJudge",
    "AnthropicJudge",
    "AnthropicTarget",
    "free",
]
