"""Ready-made targets, prices, and the base classes of a provider's target and judges."""

from digline._exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "..core.usage": "Usage",
        ".completion": "Completion CompletionResult ToolCall as_completion finish_of",
        ".config": "ObservedIdentity endpoint_host sent",
        ".http": "HttpTarget",
        ".http_config": "CONTRACT_FIELDS",
        ".judge": "CLAIM_SYSTEM ClaimCountJudge JudgeBase SCORE_SYSTEM ScoreJudge",
        ".pricing": "ModelPrice Pricing UnknownModelError free",
        ".provider": "ProviderTarget",
        ".registry": "GROUP Provider ProviderNotFound installed resolve",
        ".template": "PromptTemplate",
        ".verdict_text": "loads_lenient",
    },
)
