//! The commands that advice can suggest for an object.

use std::sync::Arc;

use crate::model::entry::Owner;
use crate::model::path::Path;
use crate::tools::deployer::{Deployer, Method};

/// The name that we suggest for a field to be parked under.
pub const PARKING: &str = "handover";

#[derive(Clone, PartialEq)]
pub enum NextStep {
    Show,
    ShowManager(Arc<Owner>),
    Drift,
    ListRepairs,
    /// Moves `paths`, or with none all that `from` holds, into the Apply entry of `to`.
    Transfer {
        from: Arc<Owner>,
        to: String,
        paths: Vec<Path>,
    },
    /// Keeps a field's value in place under another name, so that `manager` can drop it from its manifest.
    Park {
        manager: String,
        path: Path,
    },
    RewriteVersion {
        old: String,
        new: String,
    },
    RemoveLastApplied,
    EditLastApplied,
}

impl NextStep {
    pub fn transfer(from: &Arc<Owner>, to: &str, paths: &[Path]) -> Self {
        Self::Transfer { from: from.clone(), to: to.into(), paths: paths.to_vec() }
    }

    /// Hands fields to the object's deployer. Only a server-side apply acts on what it is given.
    pub fn hand_over(from: &Arc<Owner>, deployer: Option<&dyn Deployer>, paths: &[Path]) -> Option<Self> {
        let heir = deployer.filter(|deployer| deployer.method() == Method::ServerSide)?;
        Some(Self::transfer(from, heir.manager(), paths))
    }

    /// The same, unless the deployer takes them by itself.
    pub fn hand_over_edit(from: &Arc<Owner>, deployer: Option<&dyn Deployer>, paths: &[Path]) -> Option<Self> {
        Self::hand_over(from, deployer.filter(|deployer| !deployer.takes_over(from)), paths)
    }

    /// Whether it edits ownership.
    pub fn is_repair(&self) -> bool {
        matches!(self, Self::Transfer { .. } | Self::Park { .. } | Self::RewriteVersion { .. })
    }
}
