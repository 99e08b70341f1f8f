//! The answers that a run was read without, fetched from its file one case at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;

use super::{Case, Response, Run};
use crate::json::{self, Text};

const BUFFER_BYTES: usize = 256 << 10;

/// The file stays open, so a promotion or a deletion meanwhile takes nothing away.
pub struct AnswerFile {
    file: File,
    positions: HashMap<Text, usize>,
    /// Where each case is in the file, found when the first is asked for.
    spans: Option<Vec<Range<u64>>>,
}

impl AnswerFile {
    /// `run` is what was read from `path`.
    pub fn open(path: &Path, run: &Run) -> io::Result<Self> {
        let on_disk = run.results.iter().zip(0..).filter(|(case, _)| case.has_answers_on_disk());
        let positions = on_disk.map(|(case, at)| (case.case_id.clone(), at)).collect();
        Ok(Self { file: File::open(path)?, positions, spans: None })
    }

    /// Those of `case`, if they were left in this file and are the very ones that it scored.
    pub fn answers_of(&mut self, case: &Case) -> io::Result<Option<Box<[Response]>>> {
        let Some(&at) = self.positions.get(&case.case_id) else { return Ok(None) };
        let spans = match &mut self.spans {
            Some(spans) => spans,
            none => none.insert(case_spans(BufReader::with_capacity(BUFFER_BYTES, &self.file))?),
        };
        let Some(span) = spans.get(at) else { return Ok(None) };
        let mut bytes = vec![0; (span.end - span.start) as usize];
        self.file.seek(SeekFrom::Start(span.start))?;
        self.file.read_exact(&mut bytes)?;
        let stored = json::decode(&bytes).and_then(json::parse::<Case>).ok();
        let is_same = |found: &Case| found.case_id == case.case_id && case.has_the_scores_of(found);
        Ok(stored.filter(is_same).map(|stored| stored.responses))
    }
}

/// The bytes that each item of `results` takes in a valid document, however that is laid out.
fn case_spans(mut source: impl BufRead) -> io::Result<Vec<Range<u64>>> {
    let (mut spans, mut offset, mut start, mut depth) = (Vec::new(), 0, 0, 0);
    let (mut in_string, mut is_escaped, mut in_results) = (false, false, false);
    let mut key = Vec::new(); // the last string of the top level, with its quotes
    loop {
        let chunk = source.fill_buf()?;
        if chunk.is_empty() {
            return Ok(spans);
        }
        for (&byte, at) in chunk.iter().zip(offset..) {
            if in_string {
                if depth == 1 {
                    key.push(byte);
                }
                in_string = is_escaped || byte != b'"';
                is_escaped = !is_escaped && byte == b'\\';
                continue;
            }
            match (byte, depth) {
                (b'"', 1) => key = vec![byte],
                (b'[' | b'{', 1) => {
                    in_results = serde_json::from_slice(&key).is_ok_and(|k: String| k == "results")
                }
                (b'{', 2) => start = at,
                (b'}', 3) if in_results => spans.push(start..at + 1),
                _ => {}
            }
            match byte {
                b'"' => in_string = true,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
        let length = chunk.len();
        source.consume(length);
        offset += length as u64;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_cases_are_found_in_any_layout_and_across_any_chunks() {
        let cases = json!([{"a": "}\"]\\", "results": [{}]}, {}, {"è": [{"b": "\\\"{"}]}]);
        let run =
            json!({"a": [{}], "b": "results", "m": {"results": {}}, "results": cases, "z": [{}]});
        for text in [format!("{run}"), format!("\u{feff}{run:#}").replace('\n', "\r\n")] {
            for chunk in 1..20 {
                let spans = case_spans(BufReader::with_capacity(chunk, text.as_bytes())).unwrap();
                let parsed = |span: &Range<u64>| {
                    json::parse::<Value>(&text[span.start as usize..span.end as usize]).unwrap()
                };
                assert_eq!(spans.iter().map(parsed).collect::<Value>(), cases);
            }
        }
    }
}
