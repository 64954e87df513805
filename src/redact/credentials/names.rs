//! What the name of a field, a variable or a flag says about its value.
//!
//! Whether a value with a suspect name is a credential, or only points at one.

use std::ops::Range;

use super::text::has_clue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    #[default]
    None,
    /// Such a name as often holds the name of something, so the value must also look random.
    Doubtful,
    Certain,
}

#[derive(Clone, Copy, PartialEq)]
enum CredentialNoun {
    Password,
    Token,
    Secret,
    Key,
    Keys,
    /// It may or may not stand for a credential, as `auth` does.
    Vague,
    /// It seldom does, as `pin`.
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

/// Before `key`, these make a column or a place in some programs, and a credential in others.
const TWO_WAY_KEYS: &str = "primary secondary unique routing redis s log path tag id source event hash";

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

pub fn is_among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|other| other == word)
}

fn ends_as(word: &str, endings: &str) -> bool {
    endings.split_ascii_whitespace().any(|ending| word.ends_with(ending))
}

/// For `Name value`, with only a space between. Log shippers name many a record's field that way, as in `Level_Key`.
pub fn suspicion_of_directive(name: &str) -> Suspicion {
    match &words(name)[..] {
        [.., qualifier, last] if last == "key" && !is_among(qualifier, SECRET_KEYS) => {
            suspicion(name).min(Suspicion::Doubtful)
        }
        _ => suspicion(name),
    }
}

/// Whether the name is that of a fact or a setting, whatever map it is in.
pub fn describes(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_among(word, ATTRIBUTES) || is_among(word, SETTINGS))
}

pub fn suspicion(name: &str) -> Suspicion {
    if name.eq_ignore_ascii_case("cookie") || matches!(name, "KEY" | "userlist.txt" | "ETCDCTL_USER") {
        return Suspicion::Certain;
    }
    if !has_clue(name) {
        return Suspicion::None;
    }

    let words = words(name);
    let nouns = words.iter().enumerate().filter_map(|(at, word)| Some((at, noun(word)?)));
    // A rare noun must not take the place of a clear one, as in `SECRET_SEED`.
    let last_noun = nouns.max_by_key(|(at, noun)| (*noun != CredentialNoun::Rare, *at));
    let Some((at, noun)) = last_noun else { return Suspicion::None };
    let (before, after) = (&words[..at], &words[at + 1..]);

    // Vault's secret ID is the secret itself.
    let is_secret_id = noun == CredentialNoun::Secret && after == ["id"];
    if !is_secret_id && after.iter().any(|word| is_among(word, ATTRIBUTES)) {
        return Suspicion::None;
    }

    let qualifier = before.last().map(String::as_str);
    let settles = |(vague, qualifiers): &(&str, &str)| {
        words[at] == *vague && qualifier.is_some_and(|qualifier| is_among(qualifier, qualifiers))
    };
    let of_noun = match words[at].as_str() {
        // nginx has `proxy_pass`, and a shell the password `PROXY_PASS`.
        "pass" if !name.ends_with("PROXY_PASS") && qualifier.is_some_and(|word| is_among(word, OTHER_PASSES)) => {
            Suspicion::Doubtful
        }
        _ if QUALIFIED.iter().any(settles) => Suspicion::Certain,
        _ => qualified(noun, qualifier, name),
    };
    let is_switch = before.first().is_some_and(|word| is_among(word, SWITCHES));
    let is_subject = after.iter().all(|word| is_among(word, NEUTRAL_ENDINGS)) || ends_as(&words[at], PASSWORD_ENDINGS);
    if is_subject && !is_switch { of_noun } else { of_noun.min(Suspicion::Doubtful) }
}

fn qualified(noun: CredentialNoun, qualifier: Option<&str>, name: &str) -> Suspicion {
    let follows = |words| qualifier.is_some_and(|word| is_among(word, words));
    match noun {
        CredentialNoun::Key | CredentialNoun::Keys if follows(LOOKUP_KEYS) => Suspicion::None,
        CredentialNoun::Key if qualifier.is_none() || follows(ENTRY_KEYS) || follows(TWO_WAY_KEYS) => {
            Suspicion::Doubtful
        }
        CredentialNoun::Token if follows(OTHER_TOKENS) => Suspicion::Doubtful,
        CredentialNoun::Keys if !follows("api access secret private encryption signing") => Suspicion::Doubtful,
        // An annotation such as `example.com/auth-secret` names a Secret, and `TOKEN_SECRET` does not.
        CredentialNoun::Secret if name.contains('/') && follows("auth") => Suspicion::Doubtful,
        CredentialNoun::Secret if follows(SECRET_OBJECTS) && !name.ends_with("TOKEN_SECRET") => Suspicion::Doubtful,
        CredentialNoun::Vague => Suspicion::Doubtful,
        CredentialNoun::Rare => Suspicion::None,
        _ => Suspicion::Certain,
    }
}

/// Sentences mention tokens, secrets and keys too often for the loosest rules, which apply only to passwords.
pub fn says_password(name: &str) -> bool {
    has_clue(name) && words(name).last().is_some_and(|word| noun(word) == Some(CredentialNoun::Password))
}

fn noun(word: &str) -> Option<CredentialNoun> {
    match word {
        "key" => Some(CredentialNoun::Key),
        "keys" => Some(CredentialNoun::Keys),
        _ if word.ends_with("secret") => Some(CredentialNoun::Secret),
        _ if is_among(word, PASSWORDS) || ends_as(word, PASSWORD_ENDINGS) => Some(CredentialNoun::Password),
        _ if ends_as(word, "pass pwd") && !is_among(word, NOT_PASSWORDS) => Some(CredentialNoun::Password),
        _ if is_among(word, RARE) => Some(CredentialNoun::Rare),
        _ if is_among(word, TOKENS) || ends_as(word, TOKEN_ENDINGS) => Some(CredentialNoun::Token),
        _ => is_among(word, VAGUE).then_some(CredentialNoun::Vague),
    }
}

/// In lower case, without digits and without the domain of `example.com/apiKey`.
fn words(name: &str) -> Vec<String> {
    let letters = name.rsplit('/').next().unwrap_or(name).as_bytes();
    let mut words: Vec<String> = Vec::new();

    for (at, letter) in letters.iter().enumerate().filter(|(_, letter)| letter.is_ascii_alphabetic()) {
        let previous = at.checked_sub(1).map(|at| letters[at]).filter(u8::is_ascii_alphabetic);
        let ends_acronym = letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        let starts_word = previous
            .is_none_or(|previous| letter.is_ascii_uppercase() && (previous.is_ascii_lowercase() || ends_acronym));

        let letter = char::from(letter.to_ascii_lowercase());
        match words.last_mut().filter(|_| !starts_word) {
            Some(word) => word.push(letter),
            None => words.push(letter.into()),
        }
    }
    words
}

/// A field whose own name says nothing, as in `{name: DB_PASSWORD, value: ...}`.
pub fn is_value_field(name: &str) -> bool {
    matches!(name, "value" | "Value" | "values" | "default" | "defaultValue" | "stringValue" | "inline" | "literal")
}

/// The fields that name such a value.
pub const NAME_FIELDS: [&str; 4] = ["name", "Name", "key", "header"];

pub fn is_flag(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    let is_spelled_so = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_spelled_so && (name.starts_with("--") || (name.starts_with('-') && !name.contains(|c: char| c.is_ascii_digit())))
}

pub fn is_command_line(field: &str) -> bool {
    words(field).last().is_some_and(|word| is_among(word, "args arguments argv command cmd flags options opts"))
}

const SETTING_VALUES: &str =
    "true false yes no on off null nil none ~ enabled disabled required optional auto - ... {} [] 0 1 { \\";
const FILE_ENDINGS: &str = "key pem crt json yaml yml txt csv conf p12 jks";
/// How a value starts that names an entry of a store of secrets, or reads a variable.
const LOOKUPS: &str = "vault: op:// ref+ sm:// arn:aws $__env{ $__file{ $__vault{ <%= %{ %env( #{ENV ENV[ process.env. \
    os.environ os.getenv( getenv( env( System.getenv( $_ENV[";
const SCHEMES: [&str; 4] = ["Bearer ", "bearer ", "Basic ", "token "];

/// The part of `value` to hide. White space around it and a scheme such as `Bearer` stay.
pub fn credential_in(value: &str, suspicion: Suspicion) -> Option<Range<usize>> {
    if suspicion == Suspicion::None {
        return None;
    }
    let start = value.trim_start();
    let start = SCHEMES.iter().find_map(|scheme| start.strip_prefix(scheme)).unwrap_or(start);
    let core = start.trim_end();

    let is_credential = !is_harmless(core) && (suspicion == Suspicion::Certain || looks_random(core));
    let offset = value.len() - start.len();
    is_credential.then_some(offset..offset + core.len())
}

pub fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

fn is_harmless(value: &str) -> bool {
    let is_setting = value.len() <= 8 && is_among(&value.to_ascii_lowercase(), SETTING_VALUES);
    value.is_empty() || is_setting || is_reference(value) || is_lookup(value) || is_file(value)
}

/// `${VAR:-fallback}` is none, as the fallback is a credential.
fn is_reference(value: &str) -> bool {
    let between = |open: &str, close: &str| value.strip_prefix(open)?.strip_suffix(close);

    if let Some(inner) = between("${", "}") {
        return !inner.contains([':', '=', '}']) || inner.contains(":?") || inner.starts_with("env:");
    }
    if let Some(inner) = between("$(", ")") {
        return !inner.starts_with("echo ");
    }
    let is_template = between("{{", "}}").is_some_and(|inner| !inner.contains("default "));
    is_template || value.starts_with("<hidden") || value.strip_prefix('$').is_some_and(is_variable)
}

/// One with a second argument or an alternative has a fallback, which is a credential.
fn is_lookup(value: &str) -> bool {
    let has_fallback = || value.contains([',', '|', '?', '\n']) || value.contains(" or ");
    LOOKUPS.split_ascii_whitespace().any(|start| value.starts_with(start)) && !has_fallback()
}

/// `$ecret1` is likelier a password than a variable.
fn is_variable(name: &str) -> bool {
    let is_upper = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.-".contains(&byte));
    (is_upper && (name.contains('_') || !looks_random(name))) || (is_word && suspicion(name) != Suspicion::None)
}

/// Base64 can start with a slash too, but seldom goes on in lower case.
fn is_file(value: &str) -> bool {
    let value = value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value);
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte)) {
        return false;
    }

    let first_folder = value.strip_prefix('/').and_then(|rest| rest.split_once('/')).map(|(first, _)| first);
    let is_top_folder = value.strip_prefix('/').is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_lowercase()));
    is_top_folder
        || first_folder.is_some_and(|folder| !folder.contains(|c: char| c.is_ascii_uppercase()))
        || ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.rsplit_once('.').is_some_and(|(_, ending)| is_among(ending, FILE_ENDINGS))
}

/// One word, with a stretch that mixes letters and digits or keeps changing case.
pub fn looks_random(value: &str) -> bool {
    let is_mixed = |run: &str| {
        let has_both = run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic());
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        (run.len() >= 8 && has_both) || (run.len() >= 16 && (run.len() / 4..run.len()).contains(&capitals))
    };
    let is_one_word = !value.contains(char::is_whitespace) && !value.contains("://");
    is_one_word && value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_mixed)
}
