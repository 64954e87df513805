//! The next sync of a whole Application. The rules follow controller/sync.go and controller/state.go.

use std::rc::Rc;

use super::application::Application;
use super::sync_options::SyncOptions;
use super::tracking::named_by_annotation;
use super::{ArgoCd, conditions};
use crate::deployers::hook::ReleaseAction;
use crate::deployers::json::body_of;
use crate::deployers::release::next_deploy::{DeployInput, InputObject, NextDeploy, Refusal, with_detection_input};
use crate::deployers::{AnyDeployer, ClientOptions, ReleaseReader};

impl NextDeploy for Application {
    fn deployer(&self, object: InputObject, options: &ClientOptions, reader: &dyn ReleaseReader) -> AnyDeployer {
        with_detection_input(object.current(), reader, |input| {
            Rc::new(ArgoCd::of_application(Some(self.id.clone()), self.resource.clone(), options, input))
        })
    }

    fn next_revision(&self) -> Option<u64> {
        None
    }

    fn creates_namespace(&self) -> bool {
        SyncOptions(body_of(&self.resource)).has("CreateNamespace=true")
    }

    /// Its dry run is made in the client, and finds little more than an unknown kind.
    fn dry_runs_first(&self) -> bool {
        false
    }

    fn refusals(&self, input: &DeployInput) -> Vec<Refusal> {
        let is_sent = |object: &&InputObject| {
            super::hook::hook(&object.manifest.body).is_none_or(|hook| hook.runs_on(ReleaseAction::Either))
        };
        let mut refusals = input.unknown_kinds(input.objects.iter().filter(is_sent), |_| true);

        let application = body_of(&self.resource);
        if conditions::is_refused_by_project(application) {
            refusals.push(Refusal::InvalidSpec);
        }
        if SyncOptions(application).has("FailOnSharedResource=true") {
            refusals.extend(input.objects.iter().filter_map(|object| {
                let owner = named_by_annotation(object.live?).filter(|owner| !owner.may_be(&self.id))?;
                Some(Refusal::Shared { id: object.manifest.id.clone(), owner })
            }));
        }
        refusals
    }
}
