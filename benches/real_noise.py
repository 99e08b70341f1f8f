"""Collect a real model's noise, for `adaptive_gate.py --scores` to resample.

    python benches/real_noise.py BASE_URL MODEL scores.json [--samples N]

Asks an OpenAI-compatible server 100 questions, N times each at a temperature of 0.7, and keeps
what a pass/fail check and a graded one gave each answer.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from openai import OpenAI

from digline.core import Contains, EvaluatorInputs, Levenshtein

CAPITALS = """France:Paris Germany:Berlin Italy:Rome Spain:Madrid Portugal:Lisbon Greece:Athens
Austria:Vienna Poland:Warsaw Norway:Oslo Sweden:Stockholm Finland:Helsinki Denmark:Copenhagen
Ireland:Dublin Belgium:Brussels Hungary:Budapest Russia:Moscow Ukraine:Kyiv Turkey:Ankara
Japan:Tokyo China:Beijing Thailand:Bangkok Vietnam:Hanoi Indonesia:Jakarta Iran:Tehran
Iraq:Baghdad Egypt:Cairo Kenya:Nairobi Nigeria:Abuja Ghana:Accra Morocco:Rabat Canada:Ottawa
Cuba:Havana Peru:Lima Chile:Santiago Venezuela:Caracas Ecuador:Quito Australia:Canberra
Nepal:Kathmandu Pakistan:Islamabad Afghanistan:Kabul Lebanon:Beirut Syria:Damascus Qatar:Doha
Romania:Bucharest Bulgaria:Sofia Serbia:Belgrade Croatia:Zagreb Switzerland:Bern Latvia:Riga
Estonia:Tallinn"""


def questions() -> list[tuple[str, str, str]]:
    """Each has a prompt, the word that must be in the answer, and a model answer."""
    found = []
    for country, city in (pair.split(":") for pair in CAPITALS.split()):
        sentence = f"The capital of {country} is {city}."
        found.append((f"What is the capital of {country}?", city, sentence))
        sentence = f"{city} is the capital of {country}."
        found.append((f"Which country has {city} as its capital?", country, sentence))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base_url")
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--samples", type=int, default=60)
    args = parser.parse_args()
    client = OpenAI(base_url=args.base_url, api_key="none")

    def scores(question: tuple[str, str, str]) -> dict[str, list[float | None]]:
        prompt, word, expected = question
        answers = [
            client.chat.completions.create(
                model=args.model,
                messages=[{"role": "user", "content": prompt}],
                temperature=0.7,
                max_tokens=12,
            )
            .choices[0]
            .message.content
            for _ in range(args.samples)
        ]
        inputs = [EvaluatorInputs(output=answer or "", expected=expected) for answer in answers]
        return {
            check.name: [check(one).score.score for one in inputs]
            for check in (Contains(word), Levenshtein())
        }

    with ThreadPoolExecutor(16) as pool:
        cases = list(pool.map(scores, questions()))
    args.out.write_text(json.dumps({name: [case[name] for case in cases] for name in cases[0]}))


if __name__ == "__main__":
    main()
