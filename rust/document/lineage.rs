//! A file's tenant, suite, key and source run, read in any schema, valid or not, for `delete`.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::run_key;
use crate::error::{Result, ensure};
use crate::json::{self, Value};

#[derive(Debug, Serialize)]
pub struct Lineage {
    tenant: Option<String>,
    suite: Option<String>,
    key: Option<String>,
    rejudged_from: Option<String>,
}

#[derive(Deserialize)]
struct Stated {
    tenant: Option<Value>,
    suite: Option<Value>,
    created_at: Option<Value>,
    config_hash: Option<Value>,
    rejudged_from: Option<Value>,
}

impl Lineage {
    /// Refuses only a file that is no JSON object. A field that is not text counts as absent.
    pub fn read(path: &Path) -> Result<Self> {
        match json::split_file::<IgnoredAny>(path, "results") {
            Some((header, _)) => Self::from_bytes(header.as_bytes()),
            None => json::with_file(path, Self::from_bytes),
        }
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let json = json::decode(bytes)?;
        // serde would take an array for the struct.
        ensure!(json.trim_start().starts_with('{'), "not a JSON object");
        let stated: Stated = json::parse(json)?;
        let text = |value: Option<Value>| {
            value?.as_text().filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let key = text(stated.created_at).zip(text(stated.config_hash));
        Ok(Self {
            tenant: text(stated.tenant),
            suite: text(stated.suite),
            key: key.map(|(created_at, config_hash)| run_key(&created_at, &config_hash)),
            rejudged_from: text(stated.rejudged_from),
        })
    }
}
