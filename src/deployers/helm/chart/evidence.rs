//! Finds a field's values key with no template to run, as for a subchart or an Argo CD Application.
//!
//! An equal value alone is no evidence: many keys are `true` or `8080`, and templates hard-code such values too. So the
//! more common a value is, the more else has to fit. See [`Rarity`].

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::datum::scalar_text;
use super::occurrence::{keys_in, leaves, places_of};
use crate::model::object::Object;
use crate::model::path::{Element, Path};
use crate::model::value::from_base64;

/// A shorter text can be anywhere by chance.
const MIN_RARE_LENGTH: usize = 6;

/// How many dotted parts make a flag's name unmistakable without its first.
const MIN_LONG_FLAG: usize = 3;

const VAGUE_NAMES: [&str; 8] = ["name", "namespace", "key", "value", "type", "kind", "path", "port"];

/// The values that one chart sees, and the objects that it rendered.
pub struct Evidence {
    values: Vec<Candidate>,
    /// The positions in `values` of each text.
    by_text: HashMap<String, Vec<usize>>,
    /// For each text that was set, the names of every field that has it.
    fields_with: HashMap<String, Vec<Vec<String>>>,
}

/// One scalar of the values.
pub struct Candidate {
    key: Path,
    /// The names in its key below the chart's own, in lower case.
    names: Vec<String>,
    text: String,
    setting: Setting,
    rarity: Rarity,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// The user set it to something other than the chart's default.
    Given,
    Default,
    /// It is beside or below `enabled: false`, and so seldom printed. It is never the answer, but it can be a rival.
    SwitchedOff,
}

/// How unlikely a value is to be in a manifest by chance.
#[derive(Clone, Copy, PartialEq)]
enum Rarity {
    /// Such as `8080`, `true`, `2Gi` or `Always`. The key's name must fit the field, and no other field.
    Common,
    /// Such as `shop`. The key's name must fit the field.
    Word,
    /// Such as `shop.example.com`. It counts wherever it stands, if no other key has it.
    Rare,
}

/// How well a key's name fits a field's.
enum Fit {
    /// Such as `pullPolicy` for `imagePullPolicy`, or `serviceAccount.name` for `serviceAccountName`.
    Close,
    /// The same name, but one of [`VAGUE_NAMES`].
    Vague,
    /// Such as `portName` for `name`. That is enough to be a rival, and not to be the answer.
    Loose,
}

/// A scalar of a rendered object.
pub struct Field<'o> {
    pub object: &'o Object,
    /// The names on the way to it, as [`name_of`] gives them.
    pub names: &'o [String],
    /// The `name` of each list item that it is in.
    pub items: &'o [String],
    pub value: &'o Value,
    /// Objects that we have not seen may have the same field.
    pub has_unseen_twins: bool,
}

impl Candidate {
    /// `depth` is how many steps of `key` only select the subchart. `context` has what any template may print, such as
    /// the release's name.
    pub fn new(key: Path, value: &Value, depth: usize, setting: Setting, context: &str) -> Self {
        let text = scalar_text(value);
        let is_api_word = text.starts_with(|first: char| first.is_ascii_digit() || first.is_uppercase())
            && text.chars().all(|character| character.is_alphanumeric() || character == '%');

        let rarity = if !value.is_string() || is_api_word || matches!(&*text, "true" | "false") {
            Rarity::Common
        } else if text.len() < MIN_RARE_LENGTH || text.chars().all(char::is_alphabetic) {
            Rarity::Word
        } else {
            Rarity::Rare
        };
        let is_anywhere = setting == Setting::Given && !places_of(&text, context).is_empty();
        let setting = if is_anywhere { Setting::Default } else { setting };
        Self { names: key[depth..].iter().filter_map(name_of).collect(), key, text, setting, rarity }
    }

    fn is_set(&self) -> bool {
        self.setting == Setting::Given
    }

    /// For how many names, from the last one back, the key and the field agree.
    fn agreement(&self, field_names: &[String]) -> usize {
        let pairs = self.names.iter().rev().zip(field_names.iter().rev());
        pairs.take_while(|(of_key, of_field)| mean_the_same(of_key, of_field)).count()
    }

    fn fit(&self, field_names: &[String]) -> Fit {
        let (Some(of_key), Some(of_field)) = (self.names.last(), field_names.last()) else { return Fit::Loose };
        let is_vague = VAGUE_NAMES.contains(&of_key.as_str());
        let is_spelled_out = self.names[self.names.len().saturating_sub(2)..].concat() == *of_field;

        if is_vague && of_key == of_field && self.agreement(field_names) == 1 {
            Fit::Vague
        } else if of_key == of_field || is_spelled_out || (!is_vague && is_short_for(of_key, of_field)) {
            Fit::Close
        } else {
            Fit::Loose
        }
    }

    /// As `debug.enabled` is of `--debug.enabled` and of `--debug`. Of a long name, the first part may be the chart's own
    /// word: `ports.web.tls.insecure` for `--entryPoints.web.tls.insecure`.
    fn is_switch_of(&self, flag: &[String]) -> bool {
        let fits =
            |names: &[String]| names == flag || (names.len() >= MIN_LONG_FLAG && flag.get(1..) == Some(&names[1..]));
        fits(&self.names) || self.names.split_last().is_some_and(|(last, section)| last == "enabled" && fits(section))
    }

    /// How many names at the start of the key, such as `replica` or `metrics`, say nothing of this field.
    fn foreign_names(&self, field: &Field) -> usize {
        let id = &field.object.id;
        let surroundings = [&id.kind, &id.name].into_iter().chain(field.names).chain(field.items);
        let surroundings: Vec<_> = surroundings.map(|name| simplified(name)).collect();

        let sections = &self.names[..self.names.len().saturating_sub(self.agreement(field.names).max(1))];
        let is_known = |name: &String| name == "global" || surroundings.iter().any(|around| around.contains(name));
        sections.iter().filter(|name| !is_known(name)).count()
    }
}

impl Evidence {
    pub fn new<'o>(values: Vec<Candidate>, objects: impl Iterator<Item = &'o Object>) -> Self {
        let mut by_text = HashMap::<_, Vec<_>>::new();
        for (position, candidate) in values.iter().enumerate() {
            by_text.entry(candidate.text.clone()).or_default().push(position);
        }

        let set = values.iter().filter(|candidate| candidate.is_set());
        let mut fields_with: HashMap<_, _> = set.map(|candidate| (candidate.text.clone(), Vec::new())).collect();
        for (path, value) in objects.flat_map(|object| leaves(&Path::default(), &object.body)) {
            let (text, names) = (scalar_text(value), Vec::from_iter(path.iter().filter_map(name_of)));
            for (names, text) in assignments(&text).chain([(names, &*text)]) {
                fields_with.get_mut(text).into_iter().for_each(|fields| fields.push(names.clone()));
            }
        }
        Self { values, by_text, fields_with }
    }

    pub fn keys(&self, field: &Field) -> Vec<Path> {
        let text = text_of(field);
        if field.names.last().is_some_and(|name| name == "image") {
            return self.keys_of_image(&text, field);
        }
        if let Some(candidate) = self.by_name(&text, field) {
            return vec![candidate.key.clone()];
        }

        let assigned =
            assignments(&text).filter_map(|(names, value)| self.by_name(value, &Field { names: &names, ..*field }));
        let mut keys: Vec<_> = assigned.map(|candidate| candidate.key.clone()).collect();
        keys.extend(self.keys_of_flag(field));

        let rare = self.values.iter().filter(|candidate| candidate.is_set() && candidate.rarity == Rarity::Rare);
        let equals = rare.flat_map(|candidate| self.with_text(&candidate.text));
        keys.extend(keys_in(&text, equals.map(|candidate| (candidate.key.clone(), candidate.text.clone())).collect()));
        keys
    }

    /// For a text that the template spells out. A flag that is on has been switched on by the key of its own name.
    pub fn keys_of_flag(&self, field: &Field) -> Vec<Path> {
        let of_flag = |flag: Vec<String>| {
            let mut switches = self.with_text("true").filter(|candidate| candidate.is_switch_of(&flag));
            let only = switches.next().filter(|only| only.is_set() && switches.next().is_none())?;
            Some(only.key.clone())
        };
        flags_that_are_on(field.value.as_str().unwrap_or_default()).filter_map(of_flag).collect()
    }

    fn with_text(&self, text: &str) -> impl Iterator<Item = &Candidate> {
        self.by_text.get(text).into_iter().flatten().map(|position| &self.values[*position])
    }

    /// The one key that has the field's whole value, and a name that fits.
    fn by_name(&self, text: &str, field: &Field) -> Option<&Candidate> {
        // A variable's value goes by the variable's name.
        let variable = field.items.last().filter(|_| field.names.ends_with(&["env".into(), "value".into()]));
        let is_named_like_variable =
            |candidate: &Candidate| variable.is_some_and(|name| candidate.names.last() == Some(&simplified(name)));
        let fits = |candidate: &&Candidate| candidate.agreement(field.names) > 0 || is_named_like_variable(candidate);

        let fitting: Vec<_> = self.with_text(text).filter(fits).collect();
        let best = fitting
            .iter()
            .find(|one| fitting.iter().all(|other| std::ptr::eq(**one, *other) || outranks(one, other, field)))?;
        let is_alone = || {
            let fields = self.fields_with.get(text).into_iter().flatten();
            let alike = fields.filter(|names| best.agreement(names) >= best.agreement(field.names));
            alike.count() == 1 && !field.has_unseen_twins && best.foreign_names(field) <= 1
        };
        let is_sole_choice = || {
            let has_rival = self.with_text(text).any(|other| other.is_set() && other.key != best.key);
            !has_rival && best.foreign_names(field) == 0
        };
        let fits_well = match best.fit(field.names) {
            Fit::Close => true,
            _ if is_named_like_variable(best) => true,
            Fit::Vague => is_sole_choice(),
            Fit::Loose => false,
        };
        let is_evident = best.is_set() && fits_well && (best.rarity != Rarity::Common || is_alone());
        (is_evident && !self.has_better_namesake(best, field)).then_some(*best)
    }

    /// A template can compute a field, as in `add1 .timeout`, and so hit the value of a twin section's key by chance.
    fn has_better_namesake(&self, candidate: &Candidate, field: &Field) -> bool {
        let mut namesakes = self.values.iter().filter(|other| other.names.last() == candidate.names.last());
        candidate.foreign_names(field) > 0 && namesakes.any(|other| outranks(other, candidate, field))
    }

    /// An image is put together from the keys of one map, and from `global`. Its defaults are rare enough to count.
    fn keys_of_image(&self, image: &str, field: &Field) -> Vec<Path> {
        let parent = |candidate: &Candidate| Path(candidate.key[..candidate.key.len().saturating_sub(1)].to_vec());
        let is_about_images = |candidate: &&Candidate| {
            let is_part = |name: &String| {
                ["image", "registry", "repository", "tag", "digest"].iter().any(|part| name.contains(part))
            };
            candidate.names.iter().rev().take(2).any(is_part) && is_part_of_image(&candidate.text, image)
        };
        let (global, own): (Vec<_>, Vec<_>) = self.values.iter().filter(is_about_images).partition(|candidate| {
            candidate.names.len() == 1 || candidate.names.len() == 2 && candidate.names[0] == "global"
        });

        let mut maps = BTreeMap::<_, Vec<_>>::new();
        own.into_iter().for_each(|candidate| maps.entry(parent(candidate)).or_default().push(candidate));
        let score = |parts: &[&Candidate]| {
            let length: usize = parts.iter().map(|part| part.text.len()).sum();
            (length, std::cmp::Reverse(parts[0].foreign_names(field)))
        };
        let best_score = maps.values().map(|parts| score(parts)).max();
        let best: Vec<_> = maps.values().filter(|parts| Some(score(parts)) == best_score).collect();

        let parts = match best[..] {
            [only] if only[0].setting != Setting::SwitchedOff => &only[..],
            _ => &[],
        };
        keys_in(image, parts.iter().chain(&global).map(|part| (part.key.clone(), part.text.clone())).collect())
    }
}

/// Whether `text` is one or more whole parts of an image: its registry, a step of its path, its tag or its digest.
fn is_part_of_image(text: &str, image: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_none_or(|character| "/:@".contains(character));
    let mut places = places_of(text, image).into_iter();
    places.any(|place| is_edge(image[..place.start].chars().last()) && is_edge(image[place.end..].chars().next()))
}

/// Whether the field is rather from `one` than from `other`, which has the same value. It must fit better in one way,
/// and no worse in the other.
fn outranks(one: &Candidate, other: &Candidate, field: &Field) -> bool {
    let [agrees, other_agrees] = [one, other].map(|candidate| candidate.agreement(field.names));
    let [foreign, other_foreign] = [one, other].map(|candidate| candidate.foreign_names(field));
    (agrees > other_agrees && foreign <= other_foreign) || (agrees == other_agrees && foreign == 0 && other_foreign > 0)
}

/// The names and the value of each line such as `--log.level=info`, `level = info` or `level: info`.
fn assignments(text: &str) -> impl Iterator<Item = (Vec<String>, &str)> {
    text.lines().filter_map(|line| {
        let (name, value) = line.split_once('=').or_else(|| line.split_once(": "))?;
        let is_name = name.trim().chars().all(|character| character.is_alphanumeric() || "-_.".contains(character));
        let names = name.split('.').map(simplified).filter(|name| !name.is_empty()).collect();
        is_name.then(|| (names, value.trim().trim_matches('"')))
    })
}

/// The names of each line such as `--log.color=true`, or of a text that is only `--log.color`.
fn flags_that_are_on(text: &str) -> impl Iterator<Item = Vec<String>> {
    let bare = text.strip_prefix("--").filter(|name| !name.contains(['=', ' ', '\n']));
    let assigned = assignments(text).filter(|(_, value)| *value == "true").map(|(names, _)| names);
    assigned.chain(bare.map(|name| name.split('.').map(simplified).collect()))
}

/// Charts call `imagePullPolicy` `pullPolicy`, `annotations` `podAnnotations`, and `replicas` `replicaCount`.
fn mean_the_same(of_key: &str, of_field: &str) -> bool {
    of_key.ends_with(of_field) || is_short_for(of_key, of_field)
}

fn is_short_for(of_key: &str, of_field: &str) -> bool {
    of_field.ends_with(of_key) || (of_key, of_field) == ("replicacount", "replicas")
}

/// The name of a step, in the form in which names are compared. `None` for a list item.
pub fn name_of(element: &Element) -> Option<String> {
    element.name().map(simplified).filter(|name| !name.is_empty())
}

fn simplified(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn text_of(field: &Field) -> String {
    let text = scalar_text(field.value);
    let is_encoded = field.object.id.is_core("Secret") && field.names.first().is_some_and(|name| name == "data");
    from_base64(&text).filter(|_| is_encoded).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(text)
}
