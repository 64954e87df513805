//! Judges the entries of a map by the map's own name, as in `passwords: {admin: ...}` or `secrets.stripe`.

use super::names::{is_among, is_attribute, likelihood};
use super::rules::Likelihood;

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
    pub fn passed_to(self, entry: &str) -> Self {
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
