"""The system under test. A real one would ask a model."""

URGENT_WORDS = ["down", "locked out", "bloccato", "fermo"]


def triage(ticket: str) -> str:
    return "urgent" if any(word in ticket.lower() for word in URGENT_WORDS) else "routine"
