//! Which model answered on one side of one run, as far as its public configuration tells.

use serde::Serialize;

use crate::document::{Config, Run};
use crate::json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Target,
    Judge,
}

/// Why a sighting names no model that answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    SeveralJudges,
    DeclaredNothing,
    Projected,
    /// The provider gave back the id that it was sent, which identifies nothing.
    Echoed,
    Withheld,
    NotReported,
    /// The run is from before digline asked.
    NotRecorded,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Sighting {
    pub provider: String,
    pub sent: Vec<String>,
    pub answered: Option<String>,
    pub absence: Option<Absence>,
}

impl Sighting {
    pub fn of(run: &Run, side: Side) -> Self {
        let config = match side {
            Side::Target => run.target_config.redacted(),
            Side::Judge => run.judge_config.redacted(),
        };
        let unnamed = |absence| Self { absence: Some(absence), ..Self::default() };
        if config.identities.len() > 1 {
            let sent = config.identities.iter().map(ToString::to_string).collect();
            Self { sent, ..unnamed(Absence::SeveralJudges) }
        } else if config.values.is_empty() {
            unnamed(Absence::DeclaredNothing)
        } else if run.projected {
            unnamed(Absence::Projected)
        } else {
            Self::of_one_model(&config, run)
        }
    }

    fn of_one_model(config: &Config, run: &Run) -> Self {
        let value =
            |name| config.values.get(name).filter(|&value| *value != Value::Null).map(Value::shown);
        let (sent, resolved) = (value("model"), value("resolved_model"));
        let absence = match &resolved {
            Some(_) if resolved == sent => Some(Absence::Echoed),
            Some(_) => None,
            None if config.withheld.contains("resolved_model") => Some(Absence::Withheld),
            None if run.writer().is_some() => Some(Absence::NotReported),
            None => Some(Absence::NotRecorded),
        };
        Self {
            provider: value("provider").unwrap_or_default(),
            sent: sent.into_iter().collect(),
            answered: resolved.filter(|_| absence.is_none()),
            absence,
        }
    }
}
