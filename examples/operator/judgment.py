"""Ask a model what it makes of a cycle. It sees the alert alone: no answer, and no reason."""

import argparse
from pathlib import Path

from cycle import read_record
from dossier import alert
from openai import OpenAI

BRIEF = (
    "This is an alert from a regression gate for an LLM application. In at most five sentences, "
    "give the likeliest cause and what a person should look at first. Use only these facts, and "
    "say so if they do not suffice. The verdict is settled: do not argue it away as noise."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="at OpenAI, or at OPENAI_BASE_URL")
    parser.add_argument("--cycle", type=Path, default="cycle.json")
    parser.add_argument("--decision", type=Path, default="decision.json")
    parser.add_argument("--out", type=Path, default="judgment.txt")
    args = parser.parse_args()
    facts = alert(read_record(args.cycle), read_record(args.decision))
    with OpenAI(timeout=120) as client:
        reply = client.chat.completions.create(
            model=args.model,
            messages=[{"role": "system", "content": BRIEF}, {"role": "user", "content": facts}],
        )
    args.out.write_text(reply.choices[0].message.content or "", "utf-8")


if __name__ == "__main__":
    main()
