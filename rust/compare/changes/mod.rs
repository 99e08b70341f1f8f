//! What differs between two runs besides their scores.

mod artifacts;
mod config;
mod provenance;
mod rules;

use serde::Serialize;

use crate::document::Run;
pub use artifacts::{ArtifactDelta, Pins};
pub use config::ConfigChanges;
pub use provenance::Provenance;
pub use rules::RuleDelta;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Same,
    Changed,
    New,
    Missing,
    /// Withheld or not recorded on a side.
    Unknown,
}

impl Change {
    fn between<T>(now: Option<T>, before: Option<T>, is_same: impl FnOnce(T, T) -> bool) -> Self {
        match (now, before) {
            (Some(now), Some(before)) => {
                if is_same(now, before) {
                    Self::Same
                } else {
                    Self::Changed
                }
            }
            (Some(_), None) => Self::New,
            (None, _) => Self::Missing,
        }
    }

    fn is_known_change(self) -> bool {
        !matches!(self, Self::Same | Self::Unknown)
    }
}

#[derive(Debug, Serialize)]
pub struct Changes {
    pub config_changed: bool,
    pub artifacts: Vec<ArtifactDelta>,
    pub artifacts_changed: bool,
    pub pins: Pins,
    pub target: ConfigChanges,
    pub judge: ConfigChanges,
    /// The provider answered with the very model id that it was sent, which identifies nothing.
    pub target_echoed: bool,
    pub rules: Vec<RuleDelta>,
    pub provenance: Provenance,
}

impl Changes {
    pub fn between(run: &Run, baseline: &Run) -> Self {
        let artifacts = artifacts::deltas(run, baseline);
        let target = ConfigChanges::between(&run.target_config, &baseline.target_config);
        Self {
            config_changed: run.config_hash != baseline.config_hash,
            artifacts_changed: artifacts.iter().any(|delta| delta.outcome.is_known_change()),
            pins: Pins::of(&artifacts),
            artifacts,
            target_echoed: target.echoes_the_model(),
            target,
            judge: ConfigChanges::between(&run.judge_config, &baseline.judge_config),
            rules: rules::deltas(run, baseline),
            provenance: Provenance::between(run, baseline),
        }
    }
}
