"""Many async calls in flight against a slow server on loopback, as a share of the ideal.

    python benches/throughput.py [--jobs 256] [--delay 0.1] [--cases 25600]

Times the whole `digline run` process: start-up, journal and stored run included. The ideal is
`jobs / delay` cases a second. Exits 1 under 80% of it.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

GOAL = 0.8

# The client is a bare socket, so that what is measured is digline and not an HTTP library.
SUITE = """
import asyncio

from digline.core import Contains
from digline.run import Case, Response, Suite

idle = []


class Line(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.answer.set_result(data)


async def target(case):
    loop = asyncio.get_running_loop()
    line = idle.pop() if idle else (await loop.create_connection(Line, "127.0.0.1", {port}))[1]
    line.answer = loop.create_future()
    line.transport.write(case.id.encode())
    answer = await line.answer
    idle.append(line)
    return Response(answer.decode())


suite = Suite("acme", "bench", "load", [Contains("done")], [Case(n) for n in range({cases})])
"""


async def seconds_for(cases, jobs, delay):
    loop = asyncio.get_running_loop()

    class Slow(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            loop.call_later(delay, self.transport.write, b"done " + data)

    server = await loop.create_server(Slow, "127.0.0.1", 0, backlog=jobs)
    with tempfile.TemporaryDirectory() as folder:
        suite = SUITE.format(port=server.sockets[0].getsockname()[1], cases=cases)
        Path(folder, "suite.py").write_text(suite, encoding="utf-8")
        command = ("-m", "digline", "run", "--suite", "suite.py", "--json", "--jobs", str(jobs))
        started = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, cwd=folder, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await process.communicate()
        seconds = time.perf_counter() - started
    server.close()
    if process.returncode or json.loads(output)["errored_checks"]:
        sys.exit("the run failed, or had errors")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=256)
    parser.add_argument("--delay", type=float, default=0.1, help="seconds that a call takes")
    parser.add_argument("--cases", type=int, default=25_600)
    args = parser.parse_args()
    rate = args.cases / asyncio.run(seconds_for(args.cases, args.jobs, args.delay))
    ideal = args.jobs / args.delay
    print(f"{rate:.0f} cases a second, {rate / ideal:.0%} of the ideal {ideal:.0f}")
    return int(rate < GOAL * ideal)


if __name__ == "__main__":
    sys.exit(main())
