//! What the place of a value in its object says about it.
//!
//! What the name of a map says about the entries inside it, as in `passwords: {admin: ...}`.

use super::names::{NAME_FIELDS, Suspicion, describes, is_among, is_value_field, says_password, suspicion};
use crate::model::path::Element;

#[derive(Clone, Copy, Default)]
pub struct ValueSlot<'a> {
    /// The nearest field. The items of a list share the list's.
    pub field: &'a str,
    /// That field, or the name that a sibling gives it.
    pub name: &'a str,
    pub suspicion: Suspicion,
    /// What the map here calls its `value`.
    pub item_name: Option<&'a str>,
    /// What the entries of the map here are, whatever their names.
    pub contents: MapContents,
    pub is_item: bool,
}

impl<'a> ValueSlot<'a> {
    pub fn at(steps: &'a [Element]) -> Self {
        // A name that says something overrules all those before it, which are then not worth judging.
        let deciding =
            steps.iter().rposition(|step| step.name().is_some_and(|name| !is_value_field(name))).unwrap_or(0);

        steps.iter().enumerate().fold(Self::default(), |slot, (depth, step)| match step {
            Element::Field(name) if depth < deciding => slot.entering(name),
            Element::Field(name) => slot.of_field(name),
            Element::Key(key) => {
                let text_of = |wanted: &str| key.iter().find(|(field, _)| field == wanted)?.1.0.as_str();
                slot.of_item().named(text_of)
            }
            Element::Value(_) | Element::Index(_) | Element::Unknown(_) => slot.of_item(),
        })
    }

    pub fn of_item(self) -> Self {
        Self { item_name: None, contents: self.contents.of_item(), is_item: true, ..self }
    }

    /// `text_of` reads a field of the map here.
    pub fn named(self, text_of: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self { item_name: NAME_FIELDS.into_iter().find_map(text_of).or(self.item_name), ..self }
    }

    pub fn of_field(self, field: &'a str) -> Self {
        let inner = self.entering(field);
        let suspicion = match self.field {
            _ if self.contents == MapContents::Credentials => Suspicion::Certain,
            // An ExternalSecret names the entry that it will fill.
            "data" if self.is_item && field == "secretKey" => Suspicion::Doubtful,
            "tolerations" | "taints" | "matchExpressions" | "matchFields" | "matchLabelExpressions" => Suspicion::None,
            parent if field == "key" && (parent.ends_with("Ref") || parent == "items") => Suspicion::None,
            "labels" | "matchLabels" | "nodeSelector" | "selector" if !says_password(field) => {
                suspicion(field).min(Suspicion::Doubtful)
            }
            _ if is_value_field(field) => suspicion(inner.name)
                .max(suspicion_of_flat(inner.name))
                .max(self.suspicion)
                .max(self.contents.suspicion_of(field)),
            _ => suspicion(field).max(self.contents.suspicion_of(field)),
        };
        Self { suspicion, ..inner }
    }

    fn entering(self, field: &'a str) -> Self {
        let name = if is_value_field(field) { self.item_name.unwrap_or(self.name) } else { field };

        // In a schema these are only the names of fields.
        let contents = if self.field == "properties" { MapContents::Ordinary } else { self.contents.inside(field) };
        Self { field, name, suspicion: Suspicion::None, item_name: None, contents, is_item: false }
    }

    /// The place is, or is inside, the `data` of a Secret's manifest.
    pub fn in_secret(self) -> Self {
        Self { contents: MapContents::Credentials, ..self.certain() }
    }

    pub fn certain(self) -> Self {
        Self { suspicion: Suspicion::Certain, ..self }
    }
}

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

/// Kubernetes' generated names can look random.
const OBJECT_NAMES: &str = "name secretName namespace";

impl MapContents {
    pub fn of(map: &str) -> Self {
        let listed = MAPS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(map)));
        listed.map_or(Self::Ordinary, |(contents, _)| *contents)
    }

    /// What being in such a map says about the value of `entry`.
    pub fn suspicion_of(self, entry: &str) -> Suspicion {
        match self {
            Self::Key if entry.eq_ignore_ascii_case("key") => Suspicion::Certain,
            Self::Ordinary | Self::Key => suspicion_of_flat(entry),
            Self::Mixed if is_among(entry, OBJECT_NAMES) => Suspicion::None,
            Self::Mixed if describes(entry) || suspicion(entry) == Suspicion::Doubtful => Suspicion::Doubtful,
            Self::Mixed | Self::Credentials => Suspicion::Certain,
        }
    }

    /// The contents of the map that is this one's `entry`.
    pub fn inside(self, entry: &str) -> Self {
        let is_inherited = self == Self::Credentials || (self == Self::Mixed && !describes(entry));
        if is_inherited { self.max(Self::of(entry)) } else { Self::of(entry) }
    }

    /// The items of a list have names and other settings.
    pub fn of_item(self) -> Self {
        self.min(Self::Mixed)
    }
}

/// `secrets.stripe` is an entry of a map, written flat.
pub fn suspicion_of_flat(name: &str) -> Suspicion {
    let Some((parents, entry)) = name.rsplit_once('.').filter(|_| !name.contains('/')) else { return Suspicion::None };
    match MapContents::of(parents.rsplit('.').next().unwrap_or(parents)) {
        MapContents::Ordinary => Suspicion::None,
        _ if describes(entry) => Suspicion::None,
        contents => contents.suspicion_of(entry),
    }
}
