"""Documents of many chunks: read as small ones are, and under truncation or a cap on memory."""

import sys
import threading

import pytest

from digline.core import run_from_json, run_to_json
from digline.errors import DocumentRefusedError
from digline.store import FileResultStore
from support.documents import BASELINE_FILE, baseline, case, document, dumps, key_of, lay_out


def cases(count):
    return [case(f"caffè-{n}", 0.5 + n % 7 / 20) for n in range(count)]


@pytest.fixture(scope="module")
def text():
    return dumps(baseline(*cases(2000)))


def read(folder):
    return FileResultStore(folder.path).read_baseline("acme", "support")


@pytest.mark.parametrize("schema", [17, 18, 20, 21])
def test_a_large_document_is_read_as_its_text_is(folder, text, schema):
    path = folder.write(BASELINE_FILE, text.replace('version": 21', f'version": {schema}').encode())
    assert path.stat().st_size > 2 * 256 * 1024
    found = read(folder)
    assert run_to_json(found) == run_to_json(run_from_json(text))
    assert found.document.upgraded_from == (None if schema == 21 else schema)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"caffè-1999"', "null", r"results\[1999\]\.case_id: expected a string at line"),
        ('"caffè-1999"', '"caffè-0"', "is repeated"),
        ('"tenant"', '"results": [], "tenant"', "duplicate field `results`"),
        ('version": 21', 'version": 99', "schema_version is 99"),
    ],
)
def test_a_fault_far_into_it_is_named(folder, text, old, new, message):
    assert old in text
    folder.write(BASELINE_FILE, text.replace(old, new).encode())
    with pytest.raises(DocumentRefusedError, match=message):
        read(folder)


def test_copying_over_it_ends_in_an_answer_or_a_refusal(folder, text):
    lay_out(folder, document(*cases(2000)))
    path, stop = folder.write(BASELINE_FILE, text.encode()), threading.Event()

    def copy():
        while not stop.wait(0.004):
            path.write_bytes(text.encode())

    writer = threading.Thread(target=copy)
    writer.start()
    try:
        codes = {folder.digline("compare", exits=None).returncode for _ in range(6)}
    finally:
        stop.set()
        writer.join()
    assert codes <= {0, 64}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a cap on address space")
def test_running_out_of_memory_is_no_verdict(folder):
    lay_out(folder, document(case("a", 1.0)))
    # 20 MB of text whose values take over 300 MB.
    wide = dumps(baseline(case("a", 1.0))).replace(
        '"metadata": {}', '"metadata": {"k": [' + "0," * 10_000_000 + "0]}", 1
    )
    folder.write(BASELINE_FILE, wide.encode())
    capped = """
import os, resource, sys
from digline.cli import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, [used + (300 << 20)] * 2)
sys.exit(main(["compare", "--suite", "suite.py"]))
"""
    env = {"MIMALLOC_ARENA_RESERVE": "32MiB", "MALLOC_ARENA_MAX": "1"}
    ended = folder.call(sys.executable, "-c", capped, exits=70, env=env)
    assert "digline: out of memory" in ended.stderr


def test_the_gate_reads_its_own_suite_whichever_was_run_last(folder):
    """What is read ahead, before the suite has loaded, is only a guess. A suite may fork, too."""
    many = cases(4000)
    lay_out(folder, document(*many[1:], case("caffè-0", 0.1)), baseline(*many))
    assert (folder.path / BASELINE_FILE).stat().st_size > 1 << 20
    fork = "import os\nif hasattr(os, 'fork'):\n    os.wait() if os.fork() else os._exit(0)\n"
    folder.write("suite.py", (fork + (folder.path / "suite.py").read_text("utf-8")).encode())
    assert folder.json("compare", "--json", exits=1)["counts"]["regressed"] == 1

    other = document(*many, suite="other")
    folder.write(BASELINE_FILE.replace("support", "other"), dumps(baseline(*many, suite="other")))
    folder.write(f".digline/acme/runs/other/{key_of(other)}.json", dumps(other))
    assert folder.json("compare", "--json", exits=1)["counts"]["regressed"] == 1
