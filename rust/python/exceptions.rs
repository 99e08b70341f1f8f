//! The core's refusals as the exceptions of `digline.errors`.

use pyo3::{PyErr, import_exception};

use crate::error::Error;

import_exception!(digline.errors, CrossingRefusedError);
import_exception!(digline.errors, DifferentRegimesError);
import_exception!(digline.errors, DifferentTenantsError);
import_exception!(digline.errors, DocumentRefusedError);
import_exception!(digline.errors, ProjectionRefusedError);
import_exception!(digline.errors, RegisterRefusedError);
import_exception!(digline.errors, SchemaRefusedError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Malformed { .. } => DocumentRefusedError::new_err(message),
            Error::Schema { found, .. } => SchemaRefusedError::new_err((message, found)),
            Error::DifferentTenants { .. } => DifferentTenantsError::new_err(message),
            Error::DifferentRegimes { .. } => DifferentRegimesError::new_err(message),
            Error::Projection(_) => ProjectionRefusedError::new_err(message),
            Error::Barred(_) => CrossingRefusedError::new_err(message),
            Error::Register(_) => RegisterRefusedError::new_err(message),
            Error::Io(error) => error.into(),
        }
    }
}
