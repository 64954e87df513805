//! What an analysis may ask about the objects around its own. It is a trait so that analyses can be tested without a
//! store. Each answer can cost a request, so an analysis asks only when it needs one.

use crate::deployers::{Deployer, Detection};

/// An implementation records each read that was forbidden or failed, so that an analysis cannot lose one.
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
