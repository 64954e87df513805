//! Judges a value by its place in the object: its field, the name that a sibling gives it, and the maps around it, as
//! in `passwords: {admin: ...}`.

use super::name_cache::NameCache;
use super::names::{NAME_FIELDS, is_among, is_attribute, is_value_field, likelihood, names_password};
use super::rules::Likelihood;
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
        Self { likelihood, ..inner }
    }

    /// `own` is what the field's name alone says about its entries.
    fn entering(self, field: &'a str, own: MapContents) -> Self {
        let name = if is_value_field(field) { self.item_name.unwrap_or(self.name) } else { field };

        // In a schema these are only the names of fields.
        let contents =
            if self.field == "properties" { MapContents::Ordinary } else { self.contents.passed_to(field).max(own) };
        Self { field, name, likelihood: Likelihood::None, item_name: None, contents, is_item: false }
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
}

impl NameMeaning {
    fn of(field: &str) -> Self {
        thread_local!(static CACHE: NameCache<NameMeaning> = NameCache::default());

        let judge = |field: &str| Self {
            likelihood: likelihood(field),
            if_dotted: likelihood_of_dotted(field),
            contents: MapContents::of(field),
        };
        CACHE.with(|cache| cache.get_or_compute(field, judge))
    }
}

/// What the name of a map says about its entries, from the weakest claim to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum MapContents {
    #[default]
    Ordinary,
    /// Its `key` is a cryptographic one.
    Key,
    /// Credentials, mixed with settings that say where they are kept.
    Mixed,
    Credentials,
}

const MAPS: [(MapContents, &[&str]); 3] = [
    (MapContents::Key, &["jwt", "encryption", "signing", "hmac"]),
    (
        MapContents::Mixed,
        &["secret", "secrets", "credentials", "creds", "secretGenerator", "secretValues", "secret_values"],
    ),
    (
        MapContents::Credentials,
        &[
            "stringData",
            "secretData",
            "secretEnv",
            "secretEnvs",
            "envSecrets",
            "secureJsonData",
            "secure_json_data",
            "secureSettings",
            "secure_settings",
            "passwords",
            "tokens",
            "apiKeys",
            "api_keys",
            "api-keys",
        ],
    ),
];

/// These hold names of objects, which can look random when Kubernetes generates them.
const OBJECT_NAMES: &str = "name secretName namespace";

impl MapContents {
    pub fn of(map: &str) -> Self {
        let listed = MAPS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(map)));
        listed.map_or(Self::Ordinary, |(contents, _)| *contents)
    }

    /// What being in such a map says about the value of `entry`.
    pub fn likelihood_of(self, entry: &str) -> Likelihood {
        match self {
            Self::Key if entry.eq_ignore_ascii_case("key") => Likelihood::Certain,
            Self::Ordinary | Self::Key => likelihood_of_dotted(entry),
            Self::Mixed if is_among(entry, OBJECT_NAMES) => Likelihood::None,
            Self::Mixed if is_attribute(entry) || likelihood(entry) == Likelihood::Possible => Likelihood::Possible,
            Self::Mixed | Self::Credentials => Likelihood::Certain,
        }
    }

    /// What the map under `entry` of this one inherits.
    fn passed_to(self, entry: &str) -> Self {
        let is_inherited = self == Self::Credentials || (self == Self::Mixed && !is_attribute(entry));
        if is_inherited { self } else { Self::Ordinary }
    }

    /// The items of a list also have names and other settings, so they are at most `Mixed`.
    pub fn of_item(self) -> Self {
        self.min(Self::Mixed)
    }
}

/// Judges a name such as `secrets.stripe` as the entry `stripe` of the map `secrets`.
pub fn likelihood_of_dotted(name: &str) -> Likelihood {
    let Some((parents, entry)) = name.rsplit_once('.').filter(|_| !name.contains('/')) else { return Likelihood::None };
    match MapContents::of(parents.rsplit('.').next().unwrap_or(parents)) {
        MapContents::Ordinary => Likelihood::None,
        _ if is_attribute(entry) => Likelihood::None,
        contents => contents.likelihood_of(entry),
    }
}
