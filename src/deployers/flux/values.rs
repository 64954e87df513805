//! The places from which a HelmRelease takes its values: each item of `spec.valuesFrom`, and then `spec.values`.

use serde_json::Value;

use crate::deployers::helm::chart::parse_key;
use crate::deployers::json::text;
use crate::deployers::source::{Fetch, ValuesContent, ValuesHolder, ValuesSource};
use crate::model::object::{Identity, Object};
use crate::model::value::{from_base64, items};
use crate::store::ReadError;
use crate::store::files::yaml::{self, YamlAnchors};

/// Follows fluxcd/pkg e2cfd1a2, `ChartValuesFromReferences`.
pub fn sources(helm_release: &Object, fetch: Fetch) -> Vec<ValuesSource> {
    let spec = &helm_release.body["spec"];
    let referenced = items(&spec["valuesFrom"]).filter_map(|reference| source_of(reference, helm_release, fetch));
    let inline = ValuesSource { holder: None, content: ValuesContent::Values(spec["values"].clone()) };
    referenced.chain([inline]).collect()
}

/// `None` for an optional one that does not exist.
fn source_of(reference: &Value, helm_release: &Object, fetch: Fetch) -> Option<ValuesSource> {
    let (kind, name) = (text(&reference["kind"])?, text(&reference["name"])?);
    let object = Identity { api_version: "v1".into(), kind, namespace: helm_release.id.namespace.clone(), name };
    let key = text(&reference["valuesKey"]).unwrap_or("values.yaml".into());

    let target = reference["targetPath"].as_str().filter(|path| !path.is_empty()).and_then(parse_key);
    let content = match target {
        Some(target) if reference["optional"] != true => ValuesContent::OneKey(target),
        _ => match fetch(&object) {
            Ok(holder) => {
                let stored = holder.body["data"][&key].as_str()?;
                target.map_or_else(|| parsed(stored, &holder), ValuesContent::OneKey)
            }
            Err(ReadError::Absent) => return None,
            Err(_) => target.map_or(ValuesContent::Unread, ValuesContent::OneKey),
        },
    };
    Some(ValuesSource { holder: Some(ValuesHolder { object, key }), content })
}

fn parsed(stored: &str, holder: &Object) -> ValuesContent {
    let decoded = || String::from_utf8(from_base64(stored)?).ok();
    let text = if holder.id.is_core("Secret") { decoded() } else { Some(stored.into()) };
    let values = text.and_then(|text| yaml::parse(&text, 1, 0, &mut YamlAnchors::default()).ok());
    values.map_or(ValuesContent::Unread, ValuesContent::Values)
}
