use std::io::{self, Read};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::line::{MAX_LINE_BYTES, in_any_spelling};
use super::parse::BLOCK_BYTES;
use super::{Disposition, Entry, Outcome, Register, as_written, validate, write};
use crate::history::{History, Window};
use crate::json::{Text, compact};

/// A valid entry, recorded `second` seconds into an hour.
fn entry(second: usize) -> Value {
    json!({
        "baseline": {"config_hash": "c", "key": "before", "promoted_at": null},
        "digline_version": "0.1.0", "disposition": "unsure", "exit_code": 0,
        "outcome": Outcome { unchanged: 12, nothing_judged: Some(false), ..Outcome::default() },
        "recorded_at": format!("2026-03-02T10:{:02}:{:02}+00:00", second / 60, second % 60),
        "register_version": 1,
        "run": {
            "config_hash": "c", "created_at": "then", "digline_version": "",
            "environment": "città ✓", "key": format!("run-{second}"), "rejudged": false,
        },
    })
}

fn with(mut entry: Value, pointer: &str, value: impl Into<Value>) -> Value {
    *entry.pointer_mut(pointer).unwrap() = value.into();
    entry
}

fn file(entries: impl IntoIterator<Item = Value>) -> String {
    entries.into_iter().map(|entry| format!("{entry}\n")).collect()
}

fn read(text: impl AsRef<[u8]>) -> Register {
    Register::read(text.as_ref()).unwrap()
}

fn run_keys(register: &Register) -> Vec<&str> {
    register.entries().map(|entry| entry.run.key).collect()
}

/// Reading and validating must refuse in the same words.
fn refusal(text: impl AsRef<[u8]>) -> String {
    let message = Register::read(text.as_ref()).err().expect("a refusal").to_string();
    assert_eq!(validate(text.as_ref()).unwrap_err().to_string(), message);
    message
}

#[test]
fn a_line_is_written_sorted_and_read_by_the_quick_reader() {
    let line = entry(0).to_string();
    let parsed: Entry<&str> = as_written::parse(&line).unwrap();
    assert_eq!(write(&parsed.map(ToString::to_string)).unwrap(), format!("{line}\n"));
}

#[test]
fn a_line_that_could_not_be_read_back_is_not_written() {
    let long = with(entry(0), "/run/environment", "x".repeat(MAX_LINE_BYTES));
    let error = write(&serde_json::from_value(long).unwrap()).unwrap_err();
    assert!(error.to_string().contains("1 MiB"));
}

#[test]
fn entries_come_by_instant_and_unreadable_times_last() {
    let times = [
        "yesterday",
        "2026-03-02T06:00:00-05:00",
        "2026-03-02T10:00:00Z",
        "last week",
        "2026-03-02T10:00:00+00:00",
        "2026-03-02T11:00:00.5+02:00",
    ];
    let register = read(file((0..6).map(|n| with(entry(n), "/recorded_at", times[n]))));
    assert_eq!(run_keys(&register), ["run-5", "run-2", "run-4", "run-1", "run-3", "run-0"]);
}

#[test]
fn only_the_same_text_is_a_duplicate() {
    let line = entry(0).to_string();
    let respelt = line.replace(",\"", ", \"");
    assert_eq!(read(format!("\u{feff}{line}\r\n\u{a0}\u{1c}\n{line}\n{respelt}\n{line}")).len(), 2);
}

#[test]
fn the_last_word_on_a_pair_stands() {
    let about_run_0 = |second| with(entry(second), "/run/key", "run-0");
    let register = read(file([
        with(about_run_0(2), "/disposition", "accepted"),
        with(about_run_0(3), "/baseline/key", "later"),
        with(about_run_0(0), "/disposition", "rejected"),
        entry(1),
    ]));
    assert_eq!([0, 1, 2, 3].map(|at| register.is_superseded(at)), [true, false, false, false]);
    assert_eq!(register.disposition("run-0", "before"), Some(Disposition::Accepted));
    assert_eq!(register.disposition("run-0", "later"), Some(Disposition::Unsure));
    assert_eq!(register.disposition("run-1", "later"), None);
}

#[test]
fn a_whole_line_that_is_invalid_is_refused_even_when_last() {
    let set = |pointer, value: Value| with(entry(1), pointer, value).to_string();
    let extra = |member: &str| entry(1).to_string().replacen('{', &format!("{{{member},"), 1);
    let deep = format!("\"x\":{}{}", "[".repeat(5000), "]".repeat(5000));
    for (line, expected) in [
        (set("/register_version", json!(2)), "register_version 2"),
        (set("/register_version", json!(1.0)), "register_version 1.0"),
        (set("/outcome/regressed", json!("1")), "outcome.regressed"),
        (set("/outcome/regressed", json!(1.0)), "outcome.regressed"),
        (set("/outcome/worse", json!(0)), "outcome.worse"),
        (set("/outcome/nothing_judged", json!(null)), "outcome.nothing_judged"),
        (set("/exit_code", json!(10i64.pow(18))), "18 digits"),
        (set("/disposition", json!("maybe")), "maybe"),
        (set("/disposition", json!({"unsure": null})), "disposition"),
        (set("/baseline", json!(["c", "before", null])), "baseline"),
        (set("/run/key", json!("")), "run.key is empty"),
        (entry(1).to_string().replace("\"exit_code\":0,", ""), "exit_code"),
        (entry(1).to_string().replace("then", r"\ud800"), "escape"),
        (extra(r#""x":NaN"#), "not a valid entry"),
        (extra(r#""x":-Infinity"#), "not a valid entry"),
        (extra(r#""x":1,"x":1"#), "repeated"),
        (extra(&deep), "128 levels"),
        ("[]".to_owned(), "not an object"),
        ("{}".to_owned(), "register_version is missing"),
    ] {
        let message = refusal(format!("{}\n{line}\n", entry(0)));
        assert!(
            message.starts_with("line 2 ") && message.contains(expected),
            "{expected}: {message}"
        );
    }
}

#[test]
fn a_whole_entry_in_another_encoding_is_not_taken_for_a_torn_one() {
    let mut bytes = entry(0).to_string().replace("città ✓", "citt#").into_bytes();
    *bytes.iter_mut().find(|byte| **byte == b'#').unwrap() = 0xe0;
    assert!(refusal(bytes).starts_with("line 1 is not UTF-8"));
}

#[test]
fn glued_entries_are_named_as_such() {
    let torn = read(format!("{}\n{}{}\n", entry(0), entry(1), entry(2))).torn.unwrap();
    assert!(torn.to_string().starts_with("line 2 holds complete entries"));
}

#[test]
fn a_tail_is_told_from_a_hole_across_blocks() {
    let (whole, blanks) = (file((0..1000).map(entry)), "\n".repeat(3 * BLOCK_BYTES));
    assert!(whole.len() > 2 * BLOCK_BYTES);
    let register = read(format!("{whole}{{\"base{blanks}"));
    assert_eq!((register.len(), register.torn.unwrap().line), (1000, 1001));
    let message = refusal(format!("{whole}{{\"base{blanks}{whole}[]\n"));
    assert!(message.starts_with("line 1001 is not JSON"), "{message}");
}

#[test]
fn an_endless_line_is_refused_unread() {
    for byte in [b'x', b' '] {
        let start = file([entry(0)]);
        let message = validate(start.as_bytes().chain(io::repeat(byte))).unwrap_err().to_string();
        assert!(message.starts_with("line 2 is over the limit of 1 MiB"), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cut_register_reads_as_its_whole_lines(lines in 1..5usize, cut: prop::sample::Index) {
        let text = file((0..lines).map(entry));
        let (kept, rest) = text.as_bytes().split_at(cut.index(text.len() + 1));
        let whole = kept.iter().chain(rest.first()).filter(|&&byte| byte == b'\n').count();
        let inside_a_line = kept.last().is_some_and(|&byte| byte != b'\n') && rest[0] != b'\n';
        let register = read(kept);
        let expected: Vec<_> = (0..whole).map(|n| format!("run-{n}")).collect();
        prop_assert_eq!(run_keys(&register), expected);
        prop_assert_eq!(register.torn.is_some(), inside_a_line);
        prop_assert_eq!(validate(kept).is_err(), inside_a_line);
    }

    #[test]
    fn order_and_repeats_change_no_reading(seconds in prop::collection::vec(0..12usize, 0..30)) {
        let reading = |seconds: &[usize]| {
            let entries = seconds.iter().map(|&n| with(entry(n), "/run/key", (n % 5).to_string()));
            let register = read(file(entries));
            let shown = |at| (compact(&register.entry(at)), register.is_superseded(at));
            (0..register.len()).map(shown).collect::<Vec<_>>()
        };
        let mut tidy = seconds.clone();
        tidy.sort_unstable();
        tidy.dedup();
        prop_assert_eq!(reading(&seconds).len(), tidy.len());
        prop_assert_eq!(reading(&seconds), reading(&tidy));
    }

    /// At every place of a line, a few characters give way to others.
    #[test]
    fn the_quick_reader_accepts_only_what_the_strict_one_does(
        removed in 0..6usize,
        put in r#"[-0-9.e"\\,:{} \ta]{0,2}|null|true|[0-9]{17,20}"#,
    ) {
        let line = entry(0).to_string();
        for at in 0..line.len() {
            let Some((head, tail)) = line.get(..at).zip(line.get(at + removed..)) else { continue };
            let edited = format!("{head}{put}{tail}");
            if let Some(Ok(quick)) = as_written::parse(&edited).map(Entry::validated) {
                let strict = in_any_spelling(&edited).unwrap();
                prop_assert_eq!(strict.map(Text::as_str).validated().unwrap(), quick);
            }
        }
    }

    #[test]
    fn a_log_is_the_same_from_the_entries_that_its_window_needs(
        times in prop::collection::vec((1..9u8, 1..9u8, 0..4usize, 0..3u8), 0..24),
        day in 1..9u8,
    ) {
        let text = file(times.into_iter().map(|(recorded, made, zone, run)| {
            let zone = ["+00:00", "-23:00", "+23:00", " or so"][zone];
            let entry = with(entry(0), "/recorded_at", format!("2026-03-0{recorded}T12:00:00{zone}"));
            let entry = with(entry, "/run/created_at", format!("2026-03-0{made}T12:00:00+00:00"));
            with(entry, "/run/key", format!("run-{run}"))
        }));
        let since = format!("2026-03-0{day}");
        let log = |register: Register| {
            let window = Window { since: Some(since.clone()), until: None };
            let log = History::new(Vec::new(), None, register.into(), window);
            let row = |&at: &usize| (log.register.entry(at), log.register.is_superseded(at));
            compact(&(log.shown.iter().map(row).collect::<Vec<_>>(), log.unread()))
        };
        let needed = Register::read_since(text.as_bytes(), Some(&since)).unwrap();
        prop_assert_eq!(log(needed), log(read(&text)));
    }
}

#[test]
fn entries_long_before_the_window_are_not_kept() {
    let text = file((0..9).map(|n| with(entry(n), "/run/created_at", "2026-03-02T09:00:00Z")));
    assert!(Register::read_since(text.as_bytes(), Some("2026-03-04")).unwrap().is_empty());
}
