"""Print what the loop must know of a suite, as a last line of JSON.

It has a process of its own, where the suite's `import config` cannot find ours.
"""

import json
import sys
from pathlib import Path

from digline.host import Refusal, load_suite
from digline.run import planned_calls
from digline.store import FileResultStore


def main() -> None:
    try:
        suite, _ = load_suite(sys.argv[1], root=Path(), to_run=False)
        if FileResultStore(Path()).read_baseline(suite.tenant, suite.name) is None:
            sys.exit("the suite has no baseline: a person must approve a run first")
    except Refusal as refusal:
        sys.exit(str(refusal))
    plan = {
        "tenant": suite.tenant,
        "suite": suite.name,
        "calls": planned_calls(suite).target_calls,
        "canaries": sum(bool(case.canary) for case in suite.cases),
    }
    print(f"\n{json.dumps(plan)}")


if __name__ == "__main__":
    main()
