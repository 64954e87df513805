//! Judges from the name of a field, a variable or a flag whether its value is a credential.
//!
//! The name is split into words. The last noun such as `password` or `key` decides, and the words before and after it
//! can weaken that: `TOKEN_TTL` and `topologyKey` hold no credential.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::name_cache::NameCache;
use super::rules::{Likelihood, has_keyword};

/// A word in a name that can mean a credential.
#[derive(Clone, Copy, PartialEq)]
enum CredentialNoun {
    Password,
    Token,
    Secret,
    Key,
    Keys,
    /// It may or may not stand for a credential, as `auth` does.
    Vague,
    /// It seldom stands for one, as `pin`.
    Rare,
}

/// At the end of a name these change nothing: `PASSWORD_B64` is a password.
const NEUTRAL_ENDINGS: &str = "value data string str text txt plain plaintext raw base b hex pem hash hashed encoded \
    content contents old new current previous primary secondary prod production staging dev test v \
    seed pin";

/// After the noun, these make the value a fact about a credential: `TOKEN_TTL`, `secretName`.
const ATTRIBUTES: &str = "name names namespace ref refs reference selector file files filename path paths dir \
    directory location mount volume url uri endpoint host port server address arn id ids uid ttl timeout expiry expires \
    expiration lifetime duration age period interval time seconds minutes hours days length len size count limit rate min \
    max type kind mode method format algorithm alg encryption encoding policy strategy provider backend source store \
    class engine enabled disabled required stdin env var header field param prefix suffix label labels annotation \
    pattern regex template version issuer audience audiences scope scopes usage usages user username rotation reset \
    prompt command cmd sh py js lua yaml yml conf ini xml properties toml html tpl tmpl pub crt hasher encoder rounds";

/// Beside the attributes, these are settings in a map such as `credentials`.
const SETTINGS: &str = "description region profile role group account project property target behavior annotations \
    metadata items json txt";

/// At the start, these make a switch or a count: `--no-password`, `maxTokens`.
const SWITCHES: &str = "no use enable disable skip allow require show hide automount create generate max min num";

/// Before `key`, these make it a key of a map or an index.
const LOOKUP_KEYS: &str = "topology label annotation taint toleration selector match public pub sort partition \
    cache foreign index group map configmap config values field header idempotency shard object row metric time message \
    level node zone authorized lock leader election range language translation";

/// Before `key`, these tend to name an entry of a Secret.
const ENTRY_KEYS: &str = "password token user username name ca cert certificate existing data url host credentials";

/// Before `key`, these name a column or a place in some programs, and a credential in others.
const AMBIGUOUS_KEYS: &str = "primary secondary unique routing redis s log path tag id source event hash";

/// Before `key`, these leave no doubt.
const SECRET_KEYS: &str = "api access secret sec private shared encryption signing license master auth app account";

/// A vague or rare noun is a credential after one of its qualifiers.
const QUALIFIED: [(&str, &str); 6] = [
    ("auth", "basic redis rediscli valkey j cloud sst"),
    ("cookie", "erlang release"),
    ("pin", "keystore store hsm pkcs card user so sim admin token"),
    ("seed", "totp otp mfa wallet"),
    ("community", "snmp ro rw"),
    ("salt", "hash password auth nonce in key secret encryption token"),
];

/// Before `pass`, these make it a verb or a round.
const OTHER_PASSES: &str = "proxy fastcgi uwsgi scgi grpc memcached first second single multi two render high low";

/// Before `token`, these make it a piece of text or a bookmark.
const OTHER_TOKENS: &str = "eos bos pad unk sep cls mask stop page continuation";

/// Before `secret`, these tend to name a Secret.
const SECRET_OBJECTS: &str = "existing pull tls ssl ca cert certs certificate config credential credentials password \
    token from external registry docker user kubeconfig env source target sealed";

const PASSWORDS: &str = "pw psw pswd psk passcode masterauth bindpw rootpw authtok";
const PASSWORD_ENDINGS: &str = "password passwords passwd passphrase";
const NOT_PASSWORDS: &str = "bypass compass encompass surpass overpass trespass multipass lowpass highpass";
const TOKENS: &str = "credential credentials creds authorization bearer pat pepper mnemonic passwordsalt";
const TOKEN_ENDINGS: &str = "token apikey accesskey secretkey privatekey privkey authkey masterkey licensekey appkey";
const VAGUE: &str = "auth tokens secrets cookie salt sig signature hmac encrypt";
const RARE: &str = "pin seed community";

/// How likely a value with this name is to be a credential.
pub fn likelihood(name: &str) -> Likelihood {
    thread_local!(static CACHE: NameCache<Likelihood> = NameCache::default());
    if !has_keyword(name) {
        return Likelihood::None;
    }
    CACHE.with(|cache| cache.get_or_compute(name, likelihood_by_words))
}

fn likelihood_by_words(name: &str) -> Likelihood {
    if name.eq_ignore_ascii_case("cookie") || matches!(name, "KEY" | "userlist.txt" | "ETCDCTL_USER") {
        return Likelihood::Certain;
    }

    let words = words(name);
    let nouns = words.iter().enumerate().filter_map(|(at, word)| Some((at, noun(word)?)));
    // A rare noun must not take the place of a clear one, as in `SECRET_SEED`.
    let last_noun = nouns.max_by_key(|(at, noun)| (*noun != CredentialNoun::Rare, *at));
    let Some((at, noun)) = last_noun else { return Likelihood::None };
    let (before, after) = (&words[..at], &words[at + 1..]);

    // Vault's secret ID is the secret itself.
    let is_secret_id = noun == CredentialNoun::Secret && after == ["id"];
    if !is_secret_id && after.iter().any(|word| is_among(word, ATTRIBUTES)) {
        return Likelihood::None;
    }

    let qualifier = before.last().map(CompactString::as_str);
    let is_qualified = |(vague, qualifiers): &(&str, &str)| {
        words[at] == *vague && qualifier.is_some_and(|qualifier| is_among(qualifier, qualifiers))
    };
    let of_noun = match words[at].as_str() {
        // nginx has `proxy_pass`, and a shell the password `PROXY_PASS`.
        "pass" if !name.ends_with("PROXY_PASS") && qualifier.is_some_and(|word| is_among(word, OTHER_PASSES)) => {
            Likelihood::Possible
        }
        _ if QUALIFIED.iter().any(is_qualified) => Likelihood::Certain,
        _ => qualified(noun, qualifier, name),
    };
    let is_switch = before.first().is_some_and(|word| is_among(word, SWITCHES));
    let ends_with_noun =
        after.iter().all(|word| is_among(word, NEUTRAL_ENDINGS)) || ends_as(&words[at], PASSWORD_ENDINGS);
    if ends_with_noun && !is_switch { of_noun } else { of_noun.min(Likelihood::Possible) }
}

/// What the noun means after the word before it.
fn qualified(noun: CredentialNoun, qualifier: Option<&str>, name: &str) -> Likelihood {
    let follows = |words| qualifier.is_some_and(|word| is_among(word, words));
    match noun {
        CredentialNoun::Key | CredentialNoun::Keys if follows(LOOKUP_KEYS) => Likelihood::None,
        CredentialNoun::Key if qualifier.is_none() || follows(ENTRY_KEYS) || follows(AMBIGUOUS_KEYS) => {
            Likelihood::Possible
        }
        CredentialNoun::Token if follows(OTHER_TOKENS) => Likelihood::Possible,
        CredentialNoun::Keys if !follows("api access secret private encryption signing") => Likelihood::Possible,
        // An annotation such as `example.com/auth-secret` names a Secret, and `TOKEN_SECRET` does not.
        CredentialNoun::Secret if name.contains('/') && follows("auth") => Likelihood::Possible,
        CredentialNoun::Secret if follows(SECRET_OBJECTS) && !name.ends_with("TOKEN_SECRET") => Likelihood::Possible,
        CredentialNoun::Vague => Likelihood::Possible,
        CredentialNoun::Rare => Likelihood::None,
        _ => Likelihood::Certain,
    }
}

/// [`likelihood`] for `Name value`, with only a space between. Log shippers name the fields of a record that way, as in
/// `Level_Key`.
pub fn likelihood_of_directive(name: &str) -> Likelihood {
    let as_key = likelihood(name);
    if as_key <= Likelihood::Possible {
        return as_key;
    }
    match &words(name)[..] {
        [.., qualifier, last] if last == "key" && !is_among(qualifier, SECRET_KEYS) => Likelihood::Possible,
        _ => Likelihood::Certain,
    }
}

/// Whether the name is that of a setting, or of a fact about a credential, in whichever map it stands.
pub fn is_attribute(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_among(word, ATTRIBUTES) || is_among(word, SETTINGS))
}

/// Whether the name ends in a word for a password. Only such names get the loosest rules, since sentences mention
/// tokens, secrets and keys too often.
pub fn names_password(name: &str) -> bool {
    has_keyword(name) && words(name).last().is_some_and(|word| noun(word) == Some(CredentialNoun::Password))
}

fn noun(word: &str) -> Option<CredentialNoun> {
    let ends_as_qualifier = |start: &str| ends_as(start, SECRET_KEYS) || ends_as(start, ENTRY_KEYS);
    match word {
        "key" => Some(CredentialNoun::Key),
        "keys" => Some(CredentialNoun::Keys),
        _ if word.ends_with("secret") => Some(CredentialNoun::Secret),
        _ if is_among(word, PASSWORDS) || ends_as(word, PASSWORD_ENDINGS) => Some(CredentialNoun::Password),
        _ if ends_as(word, "pass pwd") && !is_among(word, NOT_PASSWORDS) => Some(CredentialNoun::Password),
        _ if is_among(word, RARE) => Some(CredentialNoun::Rare),
        _ if is_among(word, TOKENS) || ends_as(word, TOKEN_ENDINGS) => Some(CredentialNoun::Token),
        // Lower case hides where its words begin, as in `restuserkey`.
        _ if word.strip_suffix("key").is_some_and(ends_as_qualifier) => Some(CredentialNoun::Vague),
        _ => is_among(word, VAGUE).then_some(CredentialNoun::Vague),
    }
}

/// The words of a name in lower case, without digits and without the domain of `example.com/apiKey`.
fn words(name: &str) -> SmallVec<[CompactString; 6]> {
    let letters = name.rsplit('/').next().unwrap_or(name).as_bytes();
    let mut words = SmallVec::<[CompactString; 6]>::new();

    for (at, letter) in letters.iter().enumerate().filter(|(_, letter)| letter.is_ascii_alphabetic()) {
        let previous = at.checked_sub(1).map(|at| letters[at]).filter(u8::is_ascii_alphabetic);
        let ends_acronym = letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        let starts_word = previous
            .is_none_or(|previous| letter.is_ascii_uppercase() && (previous.is_ascii_lowercase() || ends_acronym));

        let letter = char::from(letter.to_ascii_lowercase());
        match words.last_mut().filter(|_| !starts_word) {
            Some(word) => word.push(letter),
            None => words.push(CompactString::from_iter([letter])),
        }
    }
    words
}

/// Whether `word` is one of the space-separated `words`.
pub fn is_among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|other| other == word)
}

fn ends_as(word: &str, endings: &str) -> bool {
    endings.split_ascii_whitespace().any(|ending| word.ends_with(ending))
}

/// Whether this field takes its meaning from a sibling, as in `{name: DB_PASSWORD, value: ...}`.
pub fn is_value_field(name: &str) -> bool {
    matches!(name, "value" | "Value" | "values" | "default" | "defaultValue" | "stringValue" | "inline" | "literal")
}

/// The fields that name such a value.
pub const NAME_FIELDS: [&str; 4] = ["name", "Name", "key", "header"];

pub fn is_flag(word: &str) -> bool {
    if !word.starts_with('-') {
        return false;
    }
    let name = word.split('=').next().unwrap_or(word);
    let has_flag_characters = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    has_flag_characters && (name.starts_with("--") || !name.contains(|c: char| c.is_ascii_digit()))
}

pub fn is_command_line(field: &str) -> bool {
    words(field).last().is_some_and(|word| is_among(word, "args arguments argv command cmd flags options opts"))
}

/// Whether the name is only letters, like the field of a Go struct. No rule finds a credential inside such a name.
pub fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.bytes().all(|byte| byte.is_ascii_alphabetic())
}
