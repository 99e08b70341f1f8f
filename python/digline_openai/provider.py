"""What `openai/<model>` stands for in a TOML suite."""

from digline.targets.registry import Provider
from digline_openai.judge import OpenAIClaimJudge, OpenAIJudge
from digline_openai.target import OpenAITarget

PROVIDER = Provider("openai", OpenAITarget, OpenAIJudge, OpenAIClaimJudge)
