//! The credentials of the Secrets that are deployed together with an object. A chart often prints the same password
//! into a Secret and, under a name that tells nothing, into an argument or a variable.

use std::collections::HashSet;

use serde_json::Value;

use super::LONGEST_REPEATED;
use super::names::likelihood;
use super::rules::Likelihood;
use crate::model::value::from_base64;
use crate::redact::known_values::KnownValues;

/// A shorter value would hide ordinary words in every object of a release.
const SHORTEST: usize = 8;

/// It is built once for many objects. `None` if the Secrets have no credential.
pub struct SharedCredentials(Option<KnownValues>);

impl SharedCredentials {
    /// Of a Secret's values, only those under a key such as `password` count. The others are often hosts and names.
    pub fn of<'b>(bodies: impl IntoIterator<Item = &'b Value>) -> Self {
        let mut credentials = Vec::new();
        for secret in bodies.into_iter().filter(|body| body["kind"] == "Secret") {
            let decoded = credentials_in(&secret["data"]).filter_map(|text| String::from_utf8(from_base64(text)?).ok());
            credentials.extend(decoded.chain(credentials_in(&secret["stringData"]).map(String::from)));
        }

        credentials.retain(|credential| (SHORTEST..=LONGEST_REPEATED).contains(&credential.trim().len()));
        // To hide `postgres` in `postgresql` would tell the password.
        credentials.retain(|credential| !credential.trim().bytes().all(|byte| byte.is_ascii_lowercase()));
        Self((!credentials.is_empty()).then(|| KnownValues::of(credentials)))
    }

    /// Collects those that `value` repeats, as it spells them.
    pub(super) fn collect_from(&self, value: &Value, found: &mut HashSet<String>) {
        let Some(known) = &self.0 else { return };
        match value {
            Value::String(text) => found.extend(known.find_in(text).into_iter().map(|range| text[range].into())),
            Value::Array(items) => items.iter().for_each(|item| self.collect_from(item, found)),
            Value::Object(fields) => fields.values().for_each(|field| self.collect_from(field, found)),
            _ => {}
        }
    }
}

fn credentials_in(entries: &Value) -> impl Iterator<Item = &str> {
    let named = entries.as_object().into_iter().flatten().filter(|(key, _)| likelihood(key) == Likelihood::Certain);
    named.filter_map(|(_, value)| value.as_str())
}
