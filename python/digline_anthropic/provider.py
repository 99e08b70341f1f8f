"""What `anthropic/<model>` stands for in a TOML suite."""

from digline.targets.registry import Provider
from digline_anthropic.judge import AnthropicClaimJudge, AnthropicJudge
from digline_anthropic.target import AnthropicTarget

PROVIDER = Provider("anthropic", AnthropicTarget, AnthropicJudge, AnthropicClaimJudge)
