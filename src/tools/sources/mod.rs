//! Where Flux and Argo CD take their manifests from.

mod address;
mod argo;
mod carrier;
mod chain;
mod flux;
mod kustomize;

pub use self::carrier::Carrier;
pub use self::chain::{SourceChain, SourceStep};
pub use self::flux::values_holders;
pub use self::kustomize::is_origin_annotation;
