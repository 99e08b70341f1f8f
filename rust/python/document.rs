//! A run that stays in Rust.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyString;
use rayon::prelude::*;

use super::convert::{stored, stream, with_stored};
use crate::document::{self, Artifact, Case, Declared, NameKind, Pick, Response, Run};
use crate::json::{self, Text};
use crate::parallel::pool;

#[pyclass(frozen, module = "digline._native")]
pub struct Document(pub Arc<Run>);

impl From<Run> for Document {
    fn from(run: Run) -> Self {
        Self(Arc::new(run))
    }
}

/// One case's result, read once when it ends, for `Document::with_results` to take.
#[pyclass(frozen, module = "digline._native")]
pub struct ParsedCase(Case);

#[pymethods]
impl ParsedCase {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        let case = json::parse::<Case>(text).and_then(|case| case.validate(false).map(|()| case));
        case.map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn without_responses(&self) -> Self {
        Self(self.0.without_responses())
    }
}

/// The subject ids and the watching ids of a suite.
pub type DeclaredIds<'py> = (Vec<Bound<'py, PyString>>, Vec<Bound<'py, PyString>>);

pub fn with_declared<T>(
    ids: Option<DeclaredIds>,
    use_ids: impl FnOnce(Option<&Declared>) -> T,
) -> PyResult<T> {
    let Some((subject, watching)) = ids else { return Ok(use_ids(None)) };
    with_stored(&subject, |subject| {
        with_stored(&watching, |watching| use_ids(Some(&Declared { subject, watching })))
    })?
}

#[derive(serde::Deserialize)]
struct JournalLine {
    case: Case,
}

fn from_journal(answered: &Bound<PyAny>, case: &Case) -> PyResult<Option<Box<[Response]>>> {
    let line = answered.call1((case.case_id.as_str(),))?.extract::<Option<PyBackedBytes>>()?;
    let parsed = line.map(|line| json::parse::<JournalLine>(json::decode(&line)?));
    Ok(parsed.transpose()?.map(|line| line.case.responses))
}

#[pyclass(module = "digline._native")]
pub struct AnswerFile(document::AnswerFile);

#[pymethods]
impl AnswerFile {
    #[new]
    fn new(path: PathBuf, run: &Document) -> io::Result<Self> {
        document::AnswerFile::open(&path, &run.0).map(Self)
    }
}

fn from_files(carried: &Bound<PyAny>, case: &Case) -> PyResult<Box<[Response]>> {
    let id = case.case_id.as_str();
    for file in carried.call1((id,))?.try_iter()? {
        if let Some(found) = file?.cast::<AnswerFile>()?.try_borrow_mut()?.0.answers_of(case)? {
            return Ok(found);
        }
    }
    let fault = format!("the file with the answers to the case {id:?} was edited during the run");
    Err(io::Error::other(fault).into())
}

fn ask(rename: &Bound<PyAny>, kind: NameKind, name: &str) -> PyResult<Text> {
    Ok(stored(&rename.call1((kind, name))?.cast_into()?)?.into())
}

#[pymethods]
impl Document {
    #[new]
    #[pyo3(signature = (data, cases_of = None))]
    fn new(py: Python, data: &[u8], cases_of: Option<&Self>) -> PyResult<Self> {
        let mut run = py.detach(|| Run::from_bytes(data))?;
        if let Some(other) = cases_of {
            run.results = Arc::clone(&other.0.results);
            run = run.validated()?;
        }
        Ok(run.into())
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (json::compact(&self.0).into_bytes(),)
    }

    #[getter]
    fn key(&self) -> String {
        self.0.key()
    }

    #[getter]
    fn case_count(&self) -> usize {
        self.0.results.len()
    }

    #[getter]
    fn has_responses(&self) -> bool {
        self.0.has_responses()
    }

    #[getter]
    fn upgraded_from(&self) -> Option<i64> {
        self.0.upgraded_from
    }

    #[getter]
    fn schema(&self) -> i64 {
        self.0.schema()
    }

    fn at_schema(&self, schema: Option<i64>) -> PyResult<Self> {
        Ok(self.0.at_schema(schema.unwrap_or_else(|| self.0.lossless_schema()))?.into())
    }

    fn with_origins(&self, builtin: Vec<String>, has_settings: (bool, bool)) -> PyResult<Self> {
        let mut run = self.0.with_origins(&builtin.into_iter().map(Text::from).collect())?;
        if has_settings.0 {
            run.target_config.name_settings();
        }
        if has_settings.1 {
            run.judge_config.name_settings();
        }
        Ok(run.into())
    }

    fn with_checksums(&self, kept: &Self, taken: &Self, taken_ids: HashSet<String>) -> Self {
        let source = |id: &str| if taken_ids.contains(id) { taken } else { kept };
        self.0.with_checksums(|id| source(id).0.results.get_by_id(id)).into()
    }

    fn gated_ids(&self) -> Vec<&str> {
        self.0.gated_ids().collect()
    }

    fn expects_as(&self, run: &Self) -> Option<bool> {
        self.0.expects_as(&run.0)
    }

    fn header(&self) -> String {
        let mut header = Run::clone(&self.0);
        header.results = Arc::default();
        json::compact(&header)
    }

    fn usage(&self) -> String {
        json::compact(&(&self.0.usage, &self.0.per_answer))
    }

    fn cases(&self, positions: Vec<usize>) -> PyResult<String> {
        let cases: Option<Vec<_>> =
            positions.into_iter().map(|at| self.0.results.get(at)).collect();
        Ok(json::compact(&cases.ok_or_else(|| PyIndexError::new_err("no such case"))?))
    }

    fn position(&self, case_id: &Bound<PyString>) -> PyResult<Option<usize>> {
        Ok(self.0.results.position(&stored(case_id)?))
    }

    #[pyo3(signature = (sink, answered = None, carried = None))]
    fn write(
        &self,
        sink: &Bound<PyAny>,
        answered: Option<&Bound<PyAny>>,
        carried: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let responses = |case: &Case| match (answered, carried) {
            (_, Some(carried)) if case.has_answers_on_disk() => from_files(carried, case).map(Some),
            (Some(answered), _) => from_journal(answered, case),
            _ => Ok(None),
        };
        stream(sink, |out| self.0.write_with(out, |case| responses(case).map_err(io::Error::other)))
    }

    fn with_results(&self, cases: Vec<PyRef<ParsedCase>>) -> PyResult<Self> {
        let mut run = Run::clone(&self.0);
        run.results = Arc::new(cases.iter().map(|case| case.0.clone()).collect::<Vec<_>>().into());
        Ok(run.validated()?.into())
    }

    fn with_cases(&self, runs: Vec<PyRef<Self>>, picks: Vec<Pick>) -> PyResult<Self> {
        let runs: Vec<_> = runs.iter().map(|run| &*run.0).collect();
        let run = self
            .0
            .with_cases(&runs, &picks)
            .ok_or_else(|| PyIndexError::new_err("no such case"))?;
        Ok(run.validated()?.into())
    }

    fn case_ids(&self) -> Vec<&str> {
        self.0.results.iter().map(|case| case.case_id.as_str()).collect()
    }

    fn thin_cases(&self, samples: usize) -> Vec<&str> {
        let thin = self.0.results.iter().filter(|case| case.is_thin(samples));
        thin.map(|case| case.case_id.as_str()).collect()
    }

    fn cases_without_responses(&self) -> usize {
        let scored = self.0.results.iter().filter(|case| !case.verdicts.is_empty());
        scored.filter(|case| case.responses.is_empty() && !case.has_fixed_answer()).count()
    }

    fn health(&self, declared: Option<DeclaredIds>) -> PyResult<String> {
        with_declared(declared, |declared| json::compact(&self.0.health(declared)))
    }

    fn contradictions(&self) -> String {
        json::compact(&self.0.contradictions().collect::<Vec<_>>())
    }

    fn not_run(&self, case_ids: Vec<Bound<PyString>>) -> PyResult<String> {
        with_stored(&case_ids, |ids| json::compact(&self.0.not_run(&ids)))
    }

    fn partly_judged(&self) -> Vec<(document::Place<'_>, i64, i64)> {
        self.0.partly_judged()
    }

    fn forbidden_artifacts(&self) -> Vec<String> {
        self.0.forbidden_artifacts()
    }

    #[pyo3(signature = (at, with_answers = false))]
    fn promoted(&self, at: &str, with_answers: bool) -> PyResult<Self> {
        Ok(self.0.promoted(at, with_answers)?.into())
    }

    fn with_answers_of(&self, runs: Vec<PyRef<Self>>) -> Self {
        document::BaselineAnswers::new(&self.0, runs.iter().map(|run| &*run.0)).in_baseline().into()
    }

    fn redacted(&self, disclosure: &[u8]) -> PyResult<Self> {
        Ok(self.0.redact(&json::parse(json::decode(disclosure)?)?)?.into())
    }

    fn projected(&self, mint: &Bound<PyAny>) -> PyResult<Self> {
        Ok(self.0.project(|kind, name| ask(mint, kind, name))?.into())
    }

    fn resolved(&self, name_of: &Bound<PyAny>) -> PyResult<Self> {
        let mut run = self.0.renamed(|kind, token| ask(name_of, kind, token))?;
        run.projected = false;
        Ok(run.validated()?.into())
    }
}

#[pyfunction]
#[pyo3(signature = (paths, cases = true, answers = true))]
pub fn read_runs(
    py: Python,
    paths: Vec<PathBuf>,
    cases: bool,
    answers: bool,
) -> PyResult<Vec<Py<PyAny>>> {
    let read = match (cases, answers) {
        (false, _) => Run::read_without_cases,
        (true, false) => Run::read_without_answers,
        (true, true) => Run::read,
    };
    read_each(py, &paths, |path| read(path).map(Document::from))
}

/// For each file, what `read` makes of it or else the exception. In parallel, without the GIL.
pub fn read_each<T: Send + for<'py> IntoPyObject<'py>>(
    py: Python,
    paths: &[PathBuf],
    read: impl Fn(&PathBuf) -> crate::error::Result<T> + Sync,
) -> PyResult<Vec<Py<PyAny>>> {
    let read_all = || paths.par_iter().map(&read).collect::<Vec<_>>();
    let found = py.detach(|| pool(paths.len()).install(read_all));
    found
        .into_iter()
        .map(|found| match found {
            Ok(value) => value.into_py_any(py),
            Err(error) => PyErr::from(error).into_py_any(py),
        })
        .collect()
}

#[pyfunction]
pub fn run_key(created_at: &str, config_hash: &str) -> String {
    document::run_key(created_at, config_hash)
}

#[pyfunction]
pub fn same_artifact(a: &[u8], b: &[u8]) -> PyResult<bool> {
    let artifact = |record| json::parse::<Artifact>(json::decode(record)?);
    Ok(artifact(a)?.is_same_as(&artifact(b)?))
}
