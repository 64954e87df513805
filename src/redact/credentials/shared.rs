//! The credentials of the Secrets that are deployed together with an object. A chart often prints the same password
//! into a Secret and, under a name that tells nothing, into an argument or a variable.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::LONGEST_REPEATED;
use super::names::likelihood;
use super::rules::Likelihood;
use crate::model::value::from_base64;
use crate::redact::known_values::KnownValues;

/// A shorter value would hide ordinary words in every object of a release.
const SHORTEST: usize = 8;
/// How many texts around a credential are remembered for one place. The limit keeps the search linear.
const MAX_SURROUNDINGS: usize = 8;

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

        credentials.retain(|credential| may_be_shared(credential.trim()));
        Self((!credentials.is_empty()).then(|| KnownValues::of(credentials)))
    }

    /// Collects those that the states of one object repeat, as they spell them. Whatever stands in the place of one in
    /// another state is a credential too: an earlier password, or one that was set by hand.
    pub(super) fn collect_from(&self, states: &[&Value], found: &mut HashSet<String>) {
        let Some(known) = &self.0 else { return };
        let mut lines = Vec::new();
        states.iter().for_each(|state| collect_lines(state, Place::default(), &mut lines));

        let mut surroundings = HashMap::<_, Vec<_>>::new();
        for &(place, line) in &lines {
            for range in known.find_in(line) {
                found.insert(line[range.clone()].into());
                let (own, around) =
                    (surroundings.entry(place).or_default(), (&line[..range.start], &line[range.end..]));
                if own.len() < MAX_SURROUNDINGS && !own.contains(&around) {
                    own.push(around);
                }
            }
        }

        for (place, line) in lines {
            let between = |(before, after): &(&str, &str)| line.strip_prefix(before)?.strip_suffix(after);
            let others = surroundings.get(&place).into_iter().flatten().filter_map(between);
            found.extend(others.filter(|other| may_be_shared(other)).map(String::from));
        }
    }
}

/// Where a line of text stands, in a way that holds from one state of an object to the next.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Place<'v> {
    field: &'v str,
    /// The name of its list item, or the argument before it, or the line before it.
    neighbour: &'v str,
}

fn collect_lines<'v>(value: &'v Value, place: Place<'v>, lines: &mut Vec<(Place<'v>, &'v str)>) {
    match value {
        Value::String(text) => {
            // A credential can span lines, so the whole text counts as one too.
            lines.extend(text.contains('\n').then_some((place, text.as_str())));
            let mut place = place;
            for line in text.lines() {
                lines.push((place, line));
                place.neighbour = line;
            }
        }
        Value::Array(items) => {
            let mut neighbour = "";
            for item in items {
                collect_lines(item, Place { neighbour, ..place }, lines);
                neighbour = item.as_str().unwrap_or_default();
            }
        }
        Value::Object(fields) => {
            let neighbour = value["name"].as_str().unwrap_or_default();
            fields.iter().for_each(|(field, child)| collect_lines(child, Place { field, neighbour }, lines));
        }
        _ => {}
    }
}

/// To hide `postgres` in `postgresql` would tell the password, so a plain word is left alone.
fn may_be_shared(text: &str) -> bool {
    (SHORTEST..=LONGEST_REPEATED).contains(&text.len()) && !text.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn credentials_in(entries: &Value) -> impl Iterator<Item = &str> {
    let named = entries.as_object().into_iter().flatten().filter(|(key, _)| likelihood(key) == Likelihood::Certain);
    named.filter_map(|(_, value)| value.as_str())
}
