//! Checks the managers and fields that the user typed against the objects of the run, to ask "did you mean".

use std::sync::OnceLock;

use serde_json::Value;

use crate::model::globs::Globs;
use crate::model::object::Object;
use crate::model::selector::Selector;
use crate::model::spelling::TypedWords;
use crate::output::notice::Notice;

/// What stands between the names in a path.
const SEPARATORS: [char; 7] = ['.', '[', ']', '=', '"', ',', '/'];

/// It does nothing until a command says what to [expect](Self::expect).
#[derive(Default)]
pub struct Typos(OnceLock<TypedNames>);

struct TypedNames {
    managers: TypedWords,
    paths: Vec<String>,
    /// The names in `paths`.
    words: TypedWords,
}

impl Typos {
    /// Call it before the first object.
    pub fn expect(&self, managers: &Globs, fields: &[Selector]) {
        let paths: Vec<_> = fields.iter().map(|field| field.text().to_string()).collect();
        let is_name = |word: &&str| word.starts_with(char::is_alphabetic);
        let words =
            TypedWords::new(paths.iter().flat_map(|path| path.split(SEPARATORS)).filter(is_name).map(String::from));
        _ = self.0.set(TypedNames { managers: TypedWords::new(managers.patterns()), paths, words });
    }

    pub fn look_at(&self, object: &Object) {
        let Some(TypedNames { managers, words, .. }) = self.0.get() else { return };
        if !managers.are_all_known() {
            for entry in &object.entries {
                managers.see(&entry.owner.manager);
                managers.see(&entry.owner.label());
            }
        }
        if !words.are_all_known() {
            see_names(&object.body, words);
        }
    }

    pub fn meant_manager(&self, typed: &str) -> Option<String> {
        self.0.get()?.managers.misspelled().into_iter().find(|(word, _)| *word == typed).map(|(_, meant)| meant)
    }

    /// The path with each misspelled name mended. `None` if it has none.
    pub fn meant_field(&self, typed: &str) -> Option<String> {
        let misspelled = self.0.get()?.words.misspelled();
        let mend = |piece: &str| {
            let word = piece.trim_end_matches(SEPARATORS);
            let meant = misspelled.iter().find(|(typed, _)| *typed == word).map_or(word, |(_, meant)| meant);
            format!("{meant}{}", &piece[word.len()..])
        };
        Some(typed.split_inclusive(SEPARATORS).map(mend).collect()).filter(|meant| meant != typed)
    }

    /// The hint for an error that says that nothing matches.
    pub fn question(&self) -> Option<String> {
        self.all().first().map(|(_, _, meant)| format!("did you mean {meant}?"))
    }

    pub fn warnings(&self) -> Vec<Notice> {
        self.all()
            .into_iter()
            .map(|(noun, typed, meant)| Notice::Misspelled { noun, typed: typed.into(), meant })
            .collect()
    }

    /// What each is, what was typed, and what was meant.
    fn all(&self) -> Vec<(&'static str, &str, String)> {
        let Some(names) = self.0.get() else { return Vec::new() };
        let managers = names.managers.misspelled().into_iter().map(|(typed, meant)| ("manager", typed, meant));
        let fields = names.paths.iter().filter_map(|path| Some(("field", path.as_str(), self.meant_field(path)?)));
        managers.chain(fields).collect()
    }
}

/// A path is made of the names of fields, and of the values by which it picks list items.
fn see_names(value: &Value, words: &TypedWords) {
    let see = |text: &str| text.split(SEPARATORS).for_each(|word| words.see(word));
    match value {
        Value::Object(fields) => {
            for (name, child) in fields {
                see(name);
                see_names(child, words);
            }
        }
        Value::Array(items) => {
            for item in items {
                ["name", "type", "mountPath", "protocol"].iter().filter_map(|key| item[key].as_str()).for_each(see);
                see_names(item, words);
            }
        }
        _ => {}
    }
}
