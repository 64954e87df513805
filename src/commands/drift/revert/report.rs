//! Says why a change is left alone, and why an object cannot be put back.

use super::NoRevert;
use crate::apply::dry_run::ObjectError;
use crate::apply::rejection::RejectionCause;
use crate::commands::drift::hand_edits::LeftAlone;
use crate::model::problem::Problem;
use crate::model::shell::quote;
use crate::report::{ReportBuilder, data_loss};

impl LeftAlone {
    /// Part of the JSON contract.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Autoscaler(_) => "autoscaler",
            Self::Program(_) => "controller",
            Self::UnknownManager(_) => "unknown-manager",
            Self::Deployer | Self::DeployersMark | Self::NotDeployedYet => "deployer",
            Self::UnfinishedDeploy => "failed-revision",
            Self::LeftBehind => "left-behind",
            Self::Allocated => "allocated",
            Self::Admission => "admission",
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Accepted => "the team's file accepts it".into(),
            Self::Autoscaler(name) => format!("HPA {name} would overwrite any count"),
            Self::Program(manager) => format!("{manager} holds it, and would write it again"),
            Self::UnknownManager(manager) => format!(
                "{manager} holds it, and may be a controller. If it is a person, add `--class {}`",
                quote(&format!("{manager}=manual"))
            ),
            Self::Deployer => "the deployer wrote it, from another manifest or through admission".into(),
            Self::DeployersMark => "the deployer puts it on every object".into(),
            Self::NotDeployedYet => "it is new in the manifest, and the next deploy adds it".into(),
            Self::UnfinishedDeploy => "a deploy that has not finished wrote it. Finish that, or roll it back".into(),
            Self::LeftBehind => "an earlier deploy left it, not a person. To include it, name it with --field".into(),
            Self::Allocated => "the server allocates it, and keeps it through a deploy".into(),
            Self::Admission => "the server does not store the declared value, probably because of admission".into(),
        }
    }
}

impl ReportBuilder<'_> {
    pub fn no_revert(&self, obstacle: &NoRevert) -> Problem {
        match obstacle {
            NoRevert::NoManifest => Problem::new("its declared values are not known")
                .hint("give its manifest with -f or -k, in place of its name"),
            NoRevert::OtherVersion(version) => {
                Problem::new(format!("it is declared as {version}, and cannot be read in that version"))
                    .hint("give a manifest of a version that is served, with -f")
            }
            NoRevert::DamagedEntry => Problem::new("a patch would lose the damaged entry"),
            NoRevert::NoResourceVersion => {
                Problem::new("the object has no resourceVersion to guard the patch with").hint("save it again, whole")
            }
            NoRevert::Rejected(rejection) => {
                let problem = Problem::new(format!("it cannot be put back: {}", self.rejection(rejection)));
                problem.hint(match rejection.cause() {
                    RejectionCause::Immutable if data_loss::warning(self.id).is_some() => {
                        "--keep keeps the edit, and --field picks other fields. Deleting the object can lose its data"
                    }
                    RejectionCause::Immutable => "only deleting and deploying it does that; --field picks other fields",
                    _ => "--field picks the fields to put back",
                })
            }
            NoRevert::EntriesNotKept => Problem::new(
                "in a dry run, the server did not keep the entries as they were sent",
            )
            .hint("it ignores them if one is invalid or names a removed version; `fix` with no action lists those"),
            NoRevert::Error(ObjectError::Failed(problem)) => self.problem(problem.clone()),
            NoRevert::Error(ObjectError::Refused(problem)) => problem.clone(),
            NoRevert::Error(ObjectError::Outdated) => Problem::new("it changed meanwhile"),
        }
    }
}
