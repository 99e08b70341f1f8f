"""Stand-ins for a model, so that the example runs offline. With a provider, write
`OpenAIJudge("gpt-5-mini")` and `OpenAIClaimJudge("gpt-5-mini")` in their place.
"""

from digline.core import JUDGE_OUTPUT_LABEL, ClaimReply, JudgeReply


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in text.split(".") if sentence.strip()]


def count_claims(prompt: str) -> ClaimReply:
    """Each sentence is a claim, supported if the context has it."""
    context, _, output = prompt.partition(JUDGE_OUTPUT_LABEL)
    claims = sentences(output)
    unsupported = [claim for claim in claims if claim not in context]
    reason = f"not in the context: {unsupported}" if unsupported else "all is in the context"
    return ClaimReply(len(claims) - len(unsupported), len(claims), reason)


def grade(prompt: str) -> JudgeReply:
    """The share of the reference answer's sentences that the output has."""
    before, _, output = prompt.partition(JUDGE_OUTPUT_LABEL)
    facts = sentences(before.partition("Reference answer:")[2])
    missing = [fact for fact in facts if fact not in output]
    return JudgeReply(1 - len(missing) / len(facts), f"missing: {missing}" if missing else "agrees")
