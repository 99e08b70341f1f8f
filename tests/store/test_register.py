"""`read_register`, as a script uses it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from digline.store import RegisterRefusedError, read_register
from support.registers import as_shown, day, entry, lines

ENTRIES = [entry(day(n), run=f"run-{n % 3}") for n in range(1, 7)]


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    path = tmp_path_factory.mktemp("register") / "support.jsonl"

    def read(data):
        path.write_bytes(data)
        return read_register(path)

    return read


def test_no_file_is_an_empty_register(tmp_path):
    register = read_register(str(tmp_path / "absent.jsonl"))
    assert (list(register.entries), register.torn) == ([], False)
    assert register.disposition("run-1", "ref-1") is None


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(RegisterRefusedError, match="not a regular file"):
        read_register(tmp_path)


def test_the_current_disposition_is_the_last_recorded_for_the_pair(reading):
    register = reading(
        lines(
            entry(day(3), "accepted"),
            entry(day(4), "unsure", reference="ref-2"),
            entry(day(1), "rejected"),
        )
    )
    assert register.disposition("run-1", "ref-1") == "accepted"
    assert register.disposition("run-1", "ref-2") == "unsure"
    assert register.disposition("run-2", "ref-1") is None
    assert register.entries[-1]["baseline"]["key"] == "ref-2"


def test_an_older_line_reads_with_what_it_did_not_record(reading):
    older = entry(day(1)) | {"author": "dropped"}
    del older["digline_version"], older["outcome"]["nothing_judged"]
    older["baseline"]["promoted_at"], older["run"]["digline_version"] = "", None
    expected = as_shown(entry(day(1))) | {"digline_version": "", "outcome": older["outcome"]}
    assert list(reading(json.dumps(older).encode()).entries) == [expected]


def test_cut_at_any_byte_it_reads_as_its_whole_lines(reading):
    first, data = len(lines(ENTRIES[0])), lines(*ENTRIES[:2])
    for cut in range(len(data) + 1):
        register = reading(data[:cut])
        whole = (cut + 1) // first
        assert list(register.entries) == list(map(as_shown, ENTRIES[:whole]))
        assert register.torn == (cut % first not in (0, first - 1))


@settings(max_examples=50)
@given(st.lists(st.sampled_from(ENTRIES)).flatmap(lambda more: st.permutations(ENTRIES + more)))
def test_shuffling_or_repeating_lines_changes_no_reading(reading, shuffled):
    assert list(reading(lines(*shuffled)).entries) == list(map(as_shown, ENTRIES))


@settings(max_examples=50)
@given(st.text())
def test_any_environment_reads_back_as_it_was_written(reading, environment):
    stored = entry(day(1))
    stored["run"]["environment"] = environment
    assert list(reading(lines(stored)).entries) == [as_shown(stored)]
