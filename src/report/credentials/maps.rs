//! What the name of a map says about the entries inside it, as in `passwords: {admin: ...}`.

use super::names::{Suspicion, describes, is_among, suspicion};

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
