//! Finds the release of an object that does not name it, in the inventories of all the releases of one kind.

use std::collections::HashMap;
use std::sync::Arc;

use super::Run;
use super::listings::{ObjectKey, key_of};
use crate::deployers::release::{Absence, ReleaseId};
use crate::deployers::release_kind::ReleaseKind;
use crate::deployers::resources;
use crate::model::object::Identity;
use crate::store::{ReadError, ReadResult};

/// The objects that the releases of one kind list.
struct Inventories {
    listed: HashMap<ObjectKey, Vec<ReleaseId>>,
    /// Why there may be more releases than these.
    gap: Option<ReadError>,
}

/// The cache's key for the [`Inventories`] of a kind.
#[derive(PartialEq, Eq, Hash)]
struct InventoriesKey(&'static str);

impl Run {
    /// The first release that lists the object and may have created it. [`ReadError::Absent`] only if it is certain
    /// that none lists it.
    pub(super) fn release_that_lists(&self, kind: &'static ReleaseKind, id: &Identity) -> ReadResult<ReleaseId> {
        let may_have_created_it = |release: &ReleaseId| self.release(release).absence_of(id) != Absence::Expected;

        // A run over whole releases has their inventories already.
        let mut known = self.listings.of(id).into_iter().map(|listing| listing.release);
        if let Some(release) = known.find(|release| release.kind == kind.title() && may_have_created_it(release)) {
            return Ok(release);
        }

        let inventories = self.store.cache().get(InventoriesKey(kind.title()), || Arc::new(self.inventories(kind)));
        let listing = inventories.listed.get(&key_of(id)).map_or(&[][..], Vec::as_slice);

        let has_deployed_it =
            |release: &&ReleaseId| self.names_this_cluster(&*self.release(release)) && may_have_created_it(release);
        match listing.iter().find(has_deployed_it) {
            Some(release) => Ok(release.clone()),
            None if listing.is_empty() => Err(inventories.gap.clone().unwrap_or(ReadError::Absent)),
            None => Err(ReadError::Unavailable),
        }
    }

    fn inventories(&self, kind: &ReleaseKind) -> Inventories {
        let mut inventories = Inventories { listed: HashMap::new(), gap: None };
        if !kind.may_be_installed(&*self.store) {
            inventories.gap = Some(ReadError::Unavailable);
            return inventories;
        }

        let read_all = |namespace| resources::read_all(kind, namespace, &*self.store);
        let mut releases = read_all(None).unwrap_or_else(|error| {
            let mut likely = Vec::new();
            if matches!(error, ReadError::Forbidden(_)) {
                likely.extend(kind.usual_namespace.into_iter().chain(self.namespace_in_scope()));
                likely.dedup();
            }
            inventories.gap = Some(error);
            likely.into_iter().flat_map(|namespace| read_all(Some(namespace))).flatten().collect()
        });
        releases.sort();

        for release in releases {
            for id in self.release(&release).inventory().into_iter().flat_map(|inventory| inventory.ids) {
                inventories.listed.entry(key_of(&id)).or_default().push(release.clone());
            }
        }
        // Files may lack any resource.
        if self.is_offline() {
            inventories.gap.get_or_insert(ReadError::Unavailable);
        }
        inventories
    }
}
