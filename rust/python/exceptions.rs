//! The core's refusals as the exceptions of `digline.errors`.

use pyo3::prelude::*;
use pyo3::{PyErrArguments, import_exception};

use crate::error::Error;

import_exception!(digline.errors, CrossingRefusedError);
import_exception!(digline.errors, DifferentRegimesError);
import_exception!(digline.errors, DifferentTenantsError);
import_exception!(digline.errors, DocumentRefusedError);
import_exception!(digline.errors, ProjectionRefusedError);
import_exception!(digline.errors, RegisterRefusedError);
import_exception!(digline.errors, SchemaRefusedError);

/// A parser's message, which may quote what it rejects, as a `digline.errors.Private`.
struct Private(String);

impl PyErrArguments for Private {
    fn arguments(self, py: Python<'_>) -> Py<PyAny> {
        let errors = py.import("digline.errors");
        let private = errors.and_then(|errors| errors.call_method1("Private", (self.0,)));
        // In a tuple, since a `Private` is one itself, and would be taken for the arguments.
        let arguments = private.and_then(|private| (private,).into_pyobject(py));
        arguments.map_or_else(|_| py.None(), |tuple| tuple.into_any().unbind())
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Malformed { .. } => DocumentRefusedError::new_err(Private(message)),
            Error::Schema { found, .. } => SchemaRefusedError::new_err((message, found)),
            Error::DifferentTenants { .. } => DifferentTenantsError::new_err(message),
            Error::DifferentRegimes { .. } => DifferentRegimesError::new_err(message),
            Error::Projection(_) => ProjectionRefusedError::new_err(message),
            Error::ForbiddenArtifacts(_) => CrossingRefusedError::new_err(message),
            Error::Register(_) => RegisterRefusedError::new_err(Private(message)),
            Error::Io(error) => error.into(),
        }
    }
}
