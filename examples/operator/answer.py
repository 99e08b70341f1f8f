"""For a person: say whether you wanted to be woken for a cycle. It changes no decision."""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path

from journal import read_journal, write_journal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("journal", type=Path)
    parser.add_argument("wanted", choices=["yes", "no", "unsure"])
    parser.add_argument("--cycle", metavar="KEY", help="its first run; by default the last cycle")
    args = parser.parse_args()
    entries = read_journal(args.journal)
    meant = [entry for entry in entries if args.cycle in (None, entry["cycle_key"])]
    if not meant:
        sys.exit(f"{args.journal} has no such decision")
    meant[-1].update(wanted=args.wanted, answered_at=datetime.now(UTC).isoformat())
    write_journal(args.journal, entries)
    print(f"{meant[-1]['cycle_key']}: {args.wanted}")


if __name__ == "__main__":
    main()
