//! What an analysis may ask about its object. Each answer can cost a request, so it asks only when it needs one.

use crate::deployers::{Deployer, Detection};

/// Whoever answers keeps a [`FailedRead`] for each read that was forbidden or failed, so no analysis can lose one.
pub trait RelatedObjects {
    fn detection(&self) -> &Detection;

    /// The name of the HPA that targets the object.
    fn autoscaler(&self) -> Option<String>;

    /// The API versions in which the object's kind is served, best first.
    fn served_versions(&self) -> Option<Vec<String>>;

    fn deployer(&self) -> Option<&dyn Deployer> {
        self.detection().deployer.as_deref()
    }
}
