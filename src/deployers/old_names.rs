//! The names that callers used before `Release`. Each goes when its last caller has moved.

use super::*;

pub use super::helm::{is_release_record, release_inventory, release_named_by, stores_release};
pub use super::kubectl::{
    PATCH_MANAGER as PATCHER, SERVER_SIDE_MANAGER as SERVER_SIDE, applies_client_side, never_applies,
};
pub use super::{
    NoStoredManifest as NoRecord, StoredIn as Keeper, StoredManifest as Record, TOOLS as CLIENTS,
    deployer_of_entry as behind, possible_deployers as possibilities,
};

pub trait Records {
    fn release(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>>;
    fn resource(&self, group: &str, id: &ReleaseId) -> ReadResult<Arc<Object>>;
}

impl<T: Records> ReleaseReader for T {
    fn helm_revisions(&self, name: &ReleaseName) -> ReadResult<Arc<CurrentRevisions>> {
        self.release(name)
    }

    fn resource(&self, id: &ReleaseId) -> ReadResult<Arc<Object>> {
        Records::resource(self, "", id)
    }
}

impl Tool {
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl dyn Deployer + '_ {
    pub fn unit(&self) -> Option<&ReleaseId> {
        self.release_id()
    }

    pub fn release(&self) -> Option<&ReleaseName> {
        self.helm_name()
    }

    pub fn record(&self) -> Option<Result<&Record, &NoRecord>> {
        self.stored_manifest()
    }

    pub fn has_let_go(&self) -> bool {
        self.no_longer_deploys()
    }
}

impl Detection {
    pub fn may_deepen(&self) -> bool {
        self.has_unread_settings()
    }

    pub fn former_marks(&self) -> Value {
        self.leftover_metadata()
    }
}

impl Caveat {
    pub fn clouds_prediction(&self) -> bool {
        self.prevents_prediction()
    }
}

impl NoRecord {
    pub fn is_gap(&self) -> bool {
        self.is_failed_read()
    }
}

impl ReleaseId {
    pub fn of_release(name: ReleaseName) -> Self {
        Self::of_helm(name)
    }

    pub fn is_release(&self) -> bool {
        !self.has_resource()
    }
}

pub mod units {
    use super::*;

    pub fn read(_: &str, id: &ReleaseId, store: &dyn crate::store::Store) -> ReadResult<Arc<Object>> {
        resources::read(id, store)
    }
}

pub mod carrier {
    use super::source::{Fetch, SourceChain};
    use super::*;

    /// Use `deployer.deployed_release()` instead.
    pub struct Carrier(Rc<dyn Release>);

    impl Carrier {
        pub fn of(deployer: &dyn Deployer, _: &dyn Records) -> Option<Self> {
            deployer.deployed_release().filter(|release| release.id().has_resource()).cloned().map(Self)
        }

        pub fn chain(&self, deployed: &Object) -> SourceChain {
            self.0.sources(deployed, None)
        }

        pub fn whole_chain(&self, deployed: &Object, fetch: Fetch) -> SourceChain {
            self.0.sources(deployed, Some(fetch))
        }

        pub fn holder_of_values(&self) -> Option<&Arc<Object>> {
            self.0.values_resource()
        }
    }
}

pub mod of_managers {
    pub use crate::deployers::helm::{
        MANAGER as RELEASE_MANAGER, is_record_name as is_release_record, outlives_release, writes_releases,
    };
    pub use crate::deployers::kubectl::{RESTARTED_AT, WriteScope as WriterReach, write_scope as reach_of};
    pub use crate::deployers::managers::is_controller_manager as is_horizontal_autoscaler;
}
