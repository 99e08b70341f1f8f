"""One cycle: run the suite, and again as the stopping rule says. Exits 0 whatever the verdict.

It exits 1, having spent nothing, if there is no baseline, the cycle could exceed the budget, or
`cadence` is no cron of the workflow. It also exits 1 if digline refuses a run. Each run has
DIGLINE_OPERATOR_SEED set to 0, 1 and so on.

cycle.json holds each run's key, cost and `explain --json`, and a `probe`. There `wall` is `intact`
if the MCP server lists none of `A_PERSONS_VERBS`, `collapsed` if it lists one, and `inconclusive`
if it could not be asked. `policy_writable` says whether the job could edit its own operator.toml.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import Literal

from config import Config, Verdict, read_config
from cycle import ESCALATING, Record, canary_moved, pairs, regressed, verdict_of, write_record
from msgspec import to_builtins

WORKFLOW = Path(".github/workflows/operator.yml")
A_PERSONS_VERBS = {"promote", "register"}


def digline(command: Literal["run", "explain"], suite: str, *flags: str, seed: int = 0) -> Record:
    """The only way in which these scripts reach the command line."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "digline.cli", command, "--suite", suite, "--json", *flags],
        env=os.environ | {"DIGLINE_OPERATOR_SEED": str(seed)},
        stdout=subprocess.PIPE,
    )
    if done.returncode not in (0, 1, 2) or not done.stdout:
        sys.exit(f"`digline {command}` ended with {done.returncode}, so the cycle has no verdict")
    answer: Record = json.loads(done.stdout)
    return answer


def plan_of(suite: str) -> Record:
    script = Path(__file__).with_name("plan.py")
    done = subprocess.run([sys.executable, "-P", script, suite], stdout=subprocess.PIPE)
    if done.returncode or not done.stdout:
        sys.exit(f"no cycle can start on {suite}")
    plan: Record = json.loads(done.stdout.splitlines()[-1])
    return plan


def refuse_to_start(config: Config, calls: int) -> None:
    """Stop before anything is spent, if the cycle could not be carried out as declared."""
    workflow = WORKFLOW.read_text("utf-8") if WORKFLOW.is_file() else ""
    crons = re.findall(r"""^\s*- cron:\s*["']?([^"'#\n]*[^"'#\s])""", workflow, re.MULTILINE)
    if config.operator.cadence not in crons:
        sys.exit(f"the cadence {config.operator.cadence!r} is no cron of {WORKFLOW}")
    most = calls * (1 + config.stopping_rule.max_reruns)
    if most > config.budget.max_target_calls:
        sys.exit(f"a cycle may make {most} calls: raise max_target_calls, or lower max_reruns")


async def probe_wall() -> str:
    """Whether the MCP server still lacks the verbs that are a person's. It calls no tool."""
    try:
        from mcp import Client, StdioServerParameters, stdio_client

        words = ["-P", "-m", "digline_mcp", "--root", "."]
        server = StdioServerParameters(command=sys.executable, args=words)
        async with asyncio.timeout(60), Client(stdio_client(server)) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
    except Exception as error:
        print(f"the MCP server could not be probed: {error!r}", file=sys.stderr)
        return "inconclusive"
    return "collapsed" if tools & A_PERSONS_VERBS else "intact"


def run_until_decided(config: Config) -> tuple[Verdict, list[Record]]:
    suite = config.operator.suite
    runs: list[Record] = []
    while not runs or not (verdict := verdict_of(runs, config.stopping_rule)):
        seed = len(runs)
        made = digline("run", suite, seed=seed)
        explained = digline("explain", suite, "--run", made["key"], seed=seed)
        told = {"key": made["key"], "seed": seed, "spend": made["sentence"]}
        runs.append(told | {"exit_code": explained["exit_code"], "explain": explained})
    return verdict, runs


def run_cycle(config: Config, config_file: Path) -> Record:
    """The working directory is the project's root."""
    plan = plan_of(config.operator.suite)
    refuse_to_start(config, plan["calls"])
    probe = {"wall": asyncio.run(probe_wall()), "policy_writable": os.access(config_file, os.W_OK)}
    verdict, runs = run_until_decided(config)
    return {
        "cycle_format": 5,
        "tenant": plan["tenant"],
        "suite": plan["suite"],
        "cadence": config.operator.cadence,
        "probe": probe,
        "canaries_declared": plan["canaries"],
        "stopping_rule": to_builtins(config.stopping_rule),
        "budget": to_builtins(config.budget),
        "escalation": to_builtins(config.escalation),
        "verdict": verdict,
        "escalate": verdict in ESCALATING or any(map(canary_moved, runs)),
        "reproduced": pairs(regressed(runs)) if verdict == "drift" else [],
        "runs": runs,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, default="operator.toml")
    parser.add_argument("--out", type=Path, default="cycle.json")
    args = parser.parse_args()
    config, policy = read_config(args.config)
    with chdir(args.config.parent):
        cycle = run_cycle(config, Path(args.config.name))
    write_record(args.out, cycle | {"policy": policy})
    print(cycle["verdict"])


if __name__ == "__main__":
    main()
