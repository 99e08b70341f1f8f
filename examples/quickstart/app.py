"""A stand-in for an LLM application, so that the example runs offline."""

from pathlib import Path

FACTS = {
    "refund": "Refunds reach your card within 5 days.",
    "parcel": "Your parcel's tracking link is in the dispatch email.",
    "password": "You can reset your password from the sign-in page.",
}


def answer(question: str) -> str:
    prompt = Path(__file__).with_name("prompt.txt").read_text("utf-8")
    fact = next(fact for topic, fact in FACTS.items() if topic in question)
    if "Be terse" in prompt:
        return fact
    return f"Thanks for asking. {fact} Acme Support"
