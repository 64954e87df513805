//! Seeded generators for the property tests.

use fastrand::Rng;
use serde_json::{Value, json};

use super::field_set::FieldSet;
use super::path::{Element, Path};

/// Runs `property` once per seed. A failure's output ends with its seed.
pub fn check(cases: u64, property: impl Fn(&mut Rng)) {
    for seed in 0..cases {
        println!("seed {seed}");
        property(&mut Rng::with_seed(seed));
    }
}

pub fn text(rng: &mut Rng) -> String {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "a", "b", "name", ".", "f:", "[", "]", "=", ",", "\"", "'", "\\", "\n", " ",
        "\t", "\x1b[31m", "é日", "\u{202e}", "\u{85}", "<", "#", ": ", "- ", "1", "0644", "1e3", "yes", "null",
        "~", "*", "&", "{", "---", "<<", "2024-01-01", "\u{feff}", "😀", "\r", "_", "|",
    ];
    (0..rng.usize(..4)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

pub fn scalar(rng: &mut Rng) -> Value {
    match rng.u8(..8) {
        0 => json!(rng.bool()),
        1 => json!(rng.i64(-3..100)),
        2 => json!([0.5, 1e21, 1e-7, -2.25][rng.usize(..4)]),
        _ => json!(text(rng)),
    }
}

pub fn path(rng: &mut Rng) -> Path {
    let mut path = Path::of(&[["spec", "data"][rng.usize(..2)]]);
    for _ in 0..rng.usize(..4) {
        path.push(match rng.u8(..8) {
            0 => Element::key([("name".into(), scalar(rng))]),
            1 => Element::key([("a b".into(), scalar(rng)), ("port".into(), scalar(rng))]),
            2 => Element::value(scalar(rng)),
            3 => Element::field(&text(rng)),
            _ => Element::field(["a", "b", "c"][rng.usize(..3)]),
        });
    }
    path
}

pub fn field_set(rng: &mut Rng) -> FieldSet {
    FieldSet::from_paths(&(0..rng.usize(..12)).map(|_| path(rng)).collect::<Vec<_>>())
}

/// `sample` with a few bytes changed, dropped, repeated or cut off.
pub fn damaged(rng: &mut Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let end = rng.usize(at..=bytes.len().min(at + 12));
        match rng.u8(..5) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => bytes.insert(at, rng.u8(..)),
            3 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            _ => drop(bytes.splice(at..at, text(rng).into_bytes())),
        }
    }
    bytes
}

/// Gives one value somewhere inside `value` another type, or repeats it in its list.
pub fn reshape(rng: &mut Rng, value: &mut Value) {
    let descends = rng.u8(..8) > 0;
    if descends && let Some(child) = any_child(rng, value) {
        return reshape(rng, child);
    }

    *value = match rng.u8(..6) {
        0 => Value::Null,
        1 => json!({}),
        2 => json!([value, value]),
        3 => value.as_array().map_or(json!([]), |items| items.iter().chain(items).cloned().collect()),
        4 => json!({text(rng): value}),
        _ => scalar(rng),
    };
}

fn any_child<'v>(rng: &mut Rng, value: &'v mut Value) -> Option<&'v mut Value> {
    match value {
        Value::Object(fields) => rng.choice(fields.values_mut()),
        Value::Array(items) => rng.choice(items),
        _ => None,
    }
}
