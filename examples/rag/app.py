"""The system under test. A real one would search an index, and give what it finds to a model."""

PASSAGES = {
    "refund": "Refunds are paid within 14 days.",
    "shipping": "Shipping is free for orders above 50 euros.",
}
UNKNOWN = "The handbook does not say."


def retrieve(question: str) -> list[str]:
    return [text for topic, text in PASSAGES.items() if topic in question.lower()] or [UNKNOWN]


def answer(passages: list[str]) -> str:
    return " ".join(passages)
