"""Loading cases from each format, against the standard library building plain objects.

    python benches/case_files.py [CASES]

Prints the least CPU time of several rounds, and exits 1 if a format takes twice the library's.
"""

import csv
import gc
import json
import random
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from digline.run import casefile, read_cases

ROUNDS = 7
LIMIT = 2.0
WORDS = ["parcel", "refund", "invoice", "late,", "where", "öffnet", "my", '"urgent"', "is", "the"]


@dataclass
class Plain:
    id: str
    vars: dict
    expected: str
    label: str
    group: str


def write_files(folder, count):
    choose = random.Random(0)
    entries = [
        {
            "id": f"case-{number:06}",
            "vars": {"question": " ".join(choose.choices(WORDS, k=12)), "locale": "en"},
            "expected": choose.choice(["billing", "shipping", "support"]),
            "label": choose.choice(["positive", "negative"]),
            "group": f"region-{number % 7}",
        }
        for number in range(count)
    ]
    (folder / "cases.json").write_text(json.dumps(entries), encoding="utf-8")
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, entries)), encoding="utf-8")
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(
            file, ["id", "question", "locale", "expected", "label", "group"], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(entry | entry["vars"] for entry in entries)


def plain_json(path):
    return [Plain(**entry) for entry in json.loads(path.read_text(encoding="utf-8"))]


def plain_jsonl(path):
    with path.open(encoding="utf-8") as file:
        return [Plain(**json.loads(line)) for line in file]


def plain_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [
            Plain(row.pop("id"), row, row.pop("expected"), row.pop("label"), row.pop("group"))
            for row in csv.DictReader(file)
        ]


def cpu_seconds(read, path):
    """The time to read `path`, with one collection, which a reader may have put off."""
    casefile._files.clear()  # Freeing the last round's cases is no part of reading.
    gc.collect()
    start = time.process_time()
    cases = read(path)
    gc.collect(0)
    seconds = time.process_time() - start
    assert cases
    return seconds


def main(count):
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), count)
        for suffix, plain in {"json": plain_json, "jsonl": plain_jsonl, "csv": plain_csv}.items():
            path = Path(folder, f"cases.{suffix}")
            rounds = [
                (cpu_seconds(read_cases, path), cpu_seconds(plain, path)) for _ in range(ROUNDS)
            ]
            ours, theirs = map(min, zip(*rounds, strict=True))
            ratios.append(ours / theirs)
            print(
                f"{suffix:6}{count} cases: read_cases {ours * 1000:.0f} ms, "
                f"standard library {theirs * 1000:.0f} ms, ratio {ratios[-1]:.2f}"
            )
    return int(max(ratios) >= LIMIT)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
