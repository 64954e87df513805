//! What a trail may read around one object. Each answer can cost a request, and none costs it twice.

use std::sync::Arc;

use crate::deployers::carrier::Carrier;
use crate::deployers::helm::chart::ChartIndex;
use crate::model::object::{Identity, Object};
use crate::store::ReadResult;

pub trait Neighbours {
    fn get(&self, id: &Identity) -> ReadResult<Arc<Object>>;

    /// In the object's namespace.
    fn list(&self, api_version: &str, kind: &str) -> ReadResult<Arc<Vec<Object>>>;

    /// The HPA that targets the object.
    fn horizontal_autoscaler(&self) -> Option<Object>;

    /// Of the Helm release that deploys the object. `None` if none does.
    fn chart(&self) -> Option<(String, ReadResult<Arc<ChartIndex>>)>;

    fn carrier(&self) -> Option<Carrier>;

    fn carrier_of(&self, other: &Object) -> Option<Carrier>;
}
