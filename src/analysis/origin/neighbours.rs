//! What a trail may read around one object. Each answer can cost a request, and none costs it twice.

use std::sync::Arc;

use crate::model::object::{Identity, Object};
use crate::model::reading::Reading;
use crate::tools::chart::ChartIndex;
use crate::tools::sources::Carrier;

pub trait Neighbours {
    fn get(&self, id: &Identity) -> Reading<Arc<Object>>;

    /// In the object's namespace.
    fn list(&self, api_version: &str, kind: &str) -> Reading<Arc<Vec<Object>>>;

    /// The HPA that targets the object.
    fn horizontal_autoscaler(&self) -> Option<Object>;

    /// Of the Helm release that deploys the object. `None` if none does.
    fn chart(&self) -> Option<(String, Reading<Arc<ChartIndex>>)>;

    fn carrier(&self) -> Option<Carrier>;

    fn carrier_of(&self, other: &Object) -> Option<Carrier>;
}
