from digline.targets.pricing import free as free
from digline_anthropic.chat import AnthropicChat as AnthropicChat
from digline_anthropic.provider import ANTHROPIC_PRICING as ANTHROPIC_PRICING
from digline_anthropic.provider import PRICES_READ_ON as PRICES_READ_ON
from digline_anthropic.provider import PROVIDER as PROVIDER
from digline_anthropic.provider import AnthropicClaimJudge as AnthropicClaimJudge
from digline_anthropic.provider import AnthropicJudge as AnthropicJudge
from digline_anthropic.provider import AnthropicTarget as AnthropicTarget
