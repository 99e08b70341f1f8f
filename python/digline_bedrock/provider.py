"""What `bedrock/<model>` stands for in a TOML suite."""

from digline.targets.registry import Provider
from digline_bedrock.judge import BedrockClaimJudge, BedrockJudge
from digline_bedrock.target import BedrockTarget

PROVIDER = Provider("bedrock", BedrockTarget, BedrockJudge, BedrockClaimJudge)
