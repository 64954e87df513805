//! Judges a value by its place in the object: its field, the name that a sibling gives it, and the maps around it, as
//! in `passwords: {admin: ...}`.

use super::map_contents::{MapContents, likelihood_of_dotted};
use super::name_cache::NameCache;
use super::names::{NAME_FIELDS, is_value_field, likelihood, names_password};
use super::rules::Likelihood;
use super::text::is_credential_in_name;
use crate::model::path::Element;

/// What the fields around a value say about it.
#[derive(Clone, Copy, Default)]
pub struct ValueContext<'a> {
    /// The nearest field. The items of a list share the list's.
    pub field: &'a str,
    /// That field, or the name that a sibling gives it.
    pub name: &'a str,
    pub likelihood: Likelihood,
    /// The name that the map here gives to its `value` field.
    pub item_name: Option<&'a str>,
    /// What the entries of the map here are, whatever their own names.
    pub contents: MapContents,
    pub is_item: bool,
    /// The name of the nearest field has a credential in it.
    pub field_has_credential: bool,
}

impl<'a> ValueContext<'a> {
    pub fn at(steps: &'a [Element]) -> Self {
        // Only the last meaningful name decides, so the names before it are entered without being judged.
        let deciding =
            steps.iter().rposition(|step| step.name().is_some_and(|name| !is_value_field(name))).unwrap_or(0);

        steps.iter().enumerate().fold(Self::default(), |context, (depth, step)| match step {
            Element::Field(name) if depth < deciding => context.entering(name, MapContents::of(name)),
            Element::Field(name) => context.of_field(name),
            Element::Key(key) => {
                let text_of = |wanted: &str| key.iter().find(|(field, _)| field == wanted)?.1.0.as_str();
                context.of_item().named(text_of)
            }
            Element::Value(_) | Element::Index(_) | Element::Unknown(_) => context.of_item(),
        })
    }

    pub fn of_item(self) -> Self {
        Self { item_name: None, contents: self.contents.of_item(), is_item: true, ..self }
    }

    /// Takes the name from a field such as `name`. `text_of` reads a field of the map here.
    pub fn named(self, text_of: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self { item_name: NAME_FIELDS.into_iter().find_map(text_of).or(self.item_name), ..self }
    }

    pub fn of_field(self, field: &'a str) -> Self {
        let meaning = NameMeaning::of(field);
        let inner = self.entering(field, meaning.contents);
        let likelihood = match self.field {
            _ if self.contents == MapContents::Credentials => Likelihood::Certain,
            // An ExternalSecret names the entry that it will fill.
            "data" if self.is_item && field == "secretKey" => Likelihood::Possible,
            "tolerations" | "taints" | "matchExpressions" | "matchFields" | "matchLabelExpressions" => Likelihood::None,
            parent if field == "key" && (parent.ends_with("Ref") || parent == "items") => Likelihood::None,
            "labels" | "matchLabels" | "nodeSelector" | "selector" if !names_password(field) => {
                meaning.likelihood.min(Likelihood::Possible)
            }
            _ if is_value_field(field) => likelihood(inner.name)
                .max(likelihood_of_dotted(inner.name))
                .max(self.likelihood)
                .max(self.contents.likelihood_of(field)),
            _ if self.contents == MapContents::Ordinary => meaning.likelihood.max(meaning.if_dotted),
            _ => meaning.likelihood.max(self.contents.likelihood_of(field)),
        };
        Self { likelihood, field_has_credential: meaning.has_credential, ..inner }
    }

    /// `own` is what the field's name alone says about its entries.
    fn entering(self, field: &'a str, own: MapContents) -> Self {
        let name = if is_value_field(field) { self.item_name.unwrap_or(self.name) } else { field };

        // In a schema these are only the names of fields.
        let contents =
            if self.field == "properties" { MapContents::Ordinary } else { self.contents.passed_to(field).max(own) };
        Self { field, name, contents, ..Self::default() }
    }

    /// Marks the value as being, or being inside, the `data` of a Secret's manifest.
    pub fn in_secret(self) -> Self {
        Self { contents: MapContents::Credentials, ..self.certain() }
    }

    pub fn certain(self) -> Self {
        Self { likelihood: Likelihood::Certain, ..self }
    }
}

/// All that the name of a field says by itself. Every field of every object is judged, so this is remembered.
#[derive(Clone, Copy, Default)]
struct NameMeaning {
    likelihood: Likelihood,
    if_dotted: Likelihood,
    contents: MapContents,
    has_credential: bool,
}

impl NameMeaning {
    fn of(field: &str) -> Self {
        thread_local!(static CACHE: NameCache<NameMeaning> = NameCache::default());

        let judge = |field: &str| Self {
            likelihood: likelihood(field),
            if_dotted: likelihood_of_dotted(field),
            contents: MapContents::of(field),
            has_credential: is_credential_in_name(field),
        };
        CACHE.with(|cache| cache.get_or_compute(field, judge))
    }
}
