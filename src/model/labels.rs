//! What a run belongs to.

use serde::{Deserialize, Serialize};

use super::SessionProperties;

/// The environment, batch and shard of a run, as [`SessionProperties`] describes them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "read", derive(schemars::JsonSchema))]
pub(crate) struct RunLabels {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) environment: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) batch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<String>,
}

impl RunLabels {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes each label that is unset or empty from `fallback`.
    pub(crate) fn or(self, fallback: Self) -> Self {
        let stated = |label: Option<String>| label.filter(|text| !text.is_empty());
        Self {
            environment: stated(self.environment).or(stated(fallback.environment)),
            batch: stated(self.batch).or(stated(fallback.batch)),
            shard: stated(self.shard).or(stated(fallback.shard)),
        }
    }
}

impl SessionProperties {
    pub(crate) fn labels(&self) -> RunLabels {
        RunLabels {
            environment: self.environment.clone(),
            batch: self.batch.clone(),
            shard: self.shard.clone(),
        }
    }

    pub(crate) fn set_labels(&mut self, labels: RunLabels) {
        self.environment = labels.environment;
        self.batch = labels.batch;
        self.shard = labels.shard;
    }
}
