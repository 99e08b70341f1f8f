//! A document's stored form, written one case at a time.
//!
//! It is what Python's `json.dumps(document, sort_keys=True, indent=2, ensure_ascii=False)` gives,
//! plus a newline, but that a baseline of more than 500 cases has one compact case to a line,
//! and each of its header's lists of cases on one.
//! Scores and metadata are rounded to six decimals, and a lone surrogate is spelt out as text.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use super::{Case, Response, Run};
use crate::json;

/// A baseline with more cases than this has one to a line, which keeps its diffs short.
const MOST_INDENTED_CASES: usize = 500;
/// Only the top level is indented so little, and a string holds no line break.
const RESULTS: &str = "\n  \"results\": [";
/// How each of the header's lists of cases begins and ends.
const CASE_LISTS: [(&str, &str); 2] =
    [("\n  \"promoted_from\": {", "\n  }"), ("\n    \"only_cases\": [", "\n    ]")];

/// Takes the line breaks and the indentation out of a value in the `header`, if it is there.
fn join_lines(header: &mut Vec<u8>, (opening, closing): (&str, &str)) -> Option<()> {
    let start = memchr::memmem::find(header, opening.as_bytes())? + opening.len();
    (header[start] == b'\n').then_some(())?; // An empty one has no line of its own to end on.
    let length = memchr::memmem::find(&header[start..], closing.as_bytes())? + closing.len();
    let lines = header[start..][..length].split(|&byte| byte == b'\n');
    let joined: Vec<u8> = lines.flat_map(<[u8]>::trim_ascii_start).copied().collect();
    header.splice(start..start + length, joined);
    Some(())
}

impl Run {
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        self.write_with(out, |_| Ok(None))
    }

    /// Writes the run with the recorded answers that `responses` fetches for a case, if any.
    pub fn write_with(
        &self,
        mut out: impl Write,
        mut responses: impl FnMut(&Case) -> io::Result<Option<Box<[Response]>>>,
    ) -> io::Result<()> {
        let (mut header, mut bare) = (Vec::new(), Self { results: Arc::default(), ..self.clone() });
        bare.trim_header();
        json::write_pretty(&mut header, &bare, 0)?;
        let one_to_a_line = self.promoted_at.is_some() && self.results.len() > MOST_INDENTED_CASES;
        for list in CASE_LISTS.into_iter().filter(|_| one_to_a_line) {
            join_lines(&mut header, list);
        }
        let start = memchr::memmem::find(&header, RESULTS.as_bytes()).expect("a run has results");
        let (before, after) = header.split_at(start + RESULTS.len());
        out.write_all(before)?;
        for (at, case) in self.results.iter().enumerate() {
            out.write_all(&b",\n    "[usize::from(at == 0)..])?;
            let answered = responses(case)?.map(|responses| Case { responses, ..case.clone() });
            let case = answered.map_or(Cow::Borrowed(case), Cow::Owned);
            let case = &*Case::trimmed(case, self.schema_version);
            if one_to_a_line {
                serde_json::to_writer(&mut out, case)?;
            } else {
                json::write_pretty(&mut out, case, 2)?;
            }
        }
        if !self.results.is_empty() {
            out.write_all(b"\n  ")?;
        }
        out.write_all(after)?;
        out.write_all(b"\n")
    }
}
