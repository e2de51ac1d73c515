//! Failures as the exceptions of `unfuse/_errors.py`.

use pyo3::prelude::*;
use serde_json::json;

use crate::cli::advice;
use crate::error::{Cause, CompareError, Error};

pub fn raise(py: Python, mut error: anyhow::Error) -> PyErr {
    let message = advice::explain(&mut error);
    let (class, data) = match error.downcast_ref() {
        Some(Error::Refused(refusals)) => ("RefusedError", json!({ "refusals": refusals })),
        Some(Error::Unverified(faults)) => ("UnverifiedError", json!({ "faults": faults })),
        Some(Error::Unsupported(cause)) => ("UnsupportedError", json!({ "place": place(cause) })),
        Some(Error::Input(cause)) => match cause.innermost() {
            Cause::Compare(CompareError::Aborted(abort) | CompareError::NearLimit(abort)) => {
                ("KernelError", json!({ "abort": abort }))
            }
            _ => ("InputError", json!({ "place": place(cause) })),
        },
        None => ("InputError", json!({})),
    };
    let made = py
        .import("unfuse._errors")
        .and_then(|errors| errors.getattr(class)?.call_method1("_of", (message, data.to_string())));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// The file, the entry in it or the argument, from the outside in.
fn place(cause: &Cause) -> Vec<&str> {
    match cause {
        Cause::Within { place: own, cause } => [vec![&**own], place(cause)].concat(),
        _ => Vec::new(),
    }
}
