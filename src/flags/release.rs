//! `--for`, which names a release, and `--fail-on`, which says what makes the exit code 1.

use clap::Args;
use strum::VariantArray;

use super::{one_of, usage};
use crate::deployers::release_kind::ReleaseKind;
use crate::model::Named;
use crate::model::problem::Problem;
use crate::model::spelling;
use crate::store::selection::{ReleaseTarget, Selection};

#[derive(Args, Clone, Default)]
pub struct ReleaseFlag {
    /// The objects of helm/NAME, application/NAME, kustomization/NAME or helmrelease/NAME; -n says where it is kept
    #[arg(long = "for", value_name = "RELEASE", value_parser = release_target)]
    release: Option<ReleaseTarget>,
}

impl ReleaseFlag {
    pub fn is_given(&self) -> bool {
        self.release.is_some()
    }

    /// With a release, the selection's types, names and labels only narrow its objects.
    pub fn add_to(&self, selection: Selection) -> Result<Selection, Problem> {
        if !self.is_given() {
            return Ok(selection);
        }
        if selection.fields.is_some() {
            return Err(usage("--field-selector cannot select from a release", "drift --for helm/shop -l app=web"));
        }
        Ok(Selection { release: self.release.clone(), all_kinds: false, ..selection })
    }
}

fn release_target(text: &str) -> Result<ReleaseTarget, String> {
    let parts = text.split_once('/').filter(|(_, name)| !name.is_empty() && !name.contains('/'));
    let target = parts
        .and_then(|(kind, name)| Some(ReleaseTarget { kind: ReleaseKind::named(kind)?.names[0], name: name.into() }));

    target.ok_or_else(|| {
        let forms: Vec<_> = ReleaseKind::all().map(|kind| format!("{}/NAME", kind.names[0])).collect();
        let expected = format!("expected one of {}, with -n for its namespace", forms.join(", "));

        let kinds = || ReleaseKind::all().flat_map(|kind| kind.names).copied();
        match parts.and_then(|(kind, name)| Some((spelling::nearest(kind, kinds())?, name))) {
            Some((kind, name)) => format!("{expected}; did you mean {kind}/{name}?"),
            None => expected,
        }
    })
}

// `T` is the command's own enum of what it can find.
#[derive(Args, Clone)]
pub struct FailOn<T: Named + VariantArray + PartialEq + Send + Sync + 'static> {
    /// Exit 1 only for these, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of(T::VARIANTS))]
    fail_on: Vec<T>,
}

impl<T: Named + VariantArray + PartialEq + Send + Sync + 'static> FailOn<T> {
    pub fn is_given(&self) -> bool {
        !self.fail_on.is_empty()
    }

    /// Whether `found` makes the exit code 1. Without the flag, `by_default` says.
    pub fn includes(&self, found: T, by_default: bool) -> bool {
        if self.is_given() { self.fail_on.contains(&found) } else { by_default }
    }
}

#[test]
fn a_release_is_a_kind_and_a_name() {
    let parsed = |text| release_target(text).ok().map(|target| target.to_string());

    assert_eq!(parsed("helm/shop").unwrap(), "helm/shop");
    assert_eq!(parsed("Application/shop").unwrap(), "application/shop");
    assert_eq!(parsed("ks/shop").unwrap(), "kustomization/shop");
    for invalid in ["shop", "helm/", "deploy/shop", "helm/prod/shop"] {
        assert_eq!(parsed(invalid), None, "{invalid}");
    }
}
