//! Puts a rule of a Role or a ClusterRole into words, such as `create pods/exec`, and finds the rights by which two
//! rules differ.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

const FIELDS: [&str; 5] = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];

/// An item of a role's `rules`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PolicyRule<'v> {
    verbs: Vec<&'v str>,
    groups: Vec<&'v str>,
    resources: Vec<&'v str>,
    names: Vec<&'v str>,
    urls: Vec<&'v str>,
}

impl<'v> PolicyRule<'v> {
    /// `None` unless the value is a rule of which the words would leave nothing out.
    pub fn parse(value: &'v Value) -> Option<Self> {
        let fields = value.as_object().filter(|fields| fields.keys().all(|name| FIELDS.contains(&name.as_str())))?;
        let [verbs, groups, resources, names, urls] = FIELDS.map(|name| match fields.get(name) {
            None | Some(Value::Null) => Some(Vec::new()),
            Some(list) => list.as_array()?.iter().map(Value::as_str).collect(),
        });
        let rule = Self { verbs: verbs?, groups: groups?, resources: resources?, names: names?, urls: urls? };

        let is_for_resources = !rule.resources.is_empty() && !rule.groups.is_empty() && rule.urls.is_empty();
        let is_for_urls = rule.resources.is_empty() && rule.groups.is_empty() && !rule.urls.is_empty();
        (!rule.verbs.is_empty() && (is_for_resources || is_for_urls)).then_some(rule)
    }

    pub fn without_verbs(&self) -> Self {
        Self { verbs: Vec::new(), ..self.clone() }
    }

    pub fn without_resources(&self) -> Self {
        Self { resources: Vec::new(), ..self.clone() }
    }

    /// The rights that were removed, and those that were added. They are whole rules unless only the verbs or only the
    /// resources differ.
    pub fn difference(&self, later: &Self) -> [Option<Self>; 2] {
        match [self.rights_beyond(later), later.rights_beyond(self)] {
            [None, None] => [Some(self.clone()), Some(later.clone())],
            parts => parts,
        }
    }

    fn rights_beyond(&self, other: &Self) -> Option<Self> {
        if self.without_verbs() == other.without_verbs() {
            Some(Self { verbs: only_in(&self.verbs, &other.verbs)?, ..self.clone() })
        } else if self.without_resources() == other.without_resources() {
            Some(Self { resources: only_in(&self.resources, &other.resources)?, ..self.clone() })
        } else {
            None
        }
    }
}

fn only_in<'v>(words: &[&'v str], others: &[&str]) -> Option<Vec<&'v str>> {
    let others: HashSet<_> = others.iter().collect();
    let own: Vec<_> = words.iter().copied().filter(|word| !others.contains(word)).collect();
    (!own.is_empty()).then_some(own)
}

impl fmt::Display for PolicyRule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets = if self.urls.is_empty() { &self.resources } else { &self.urls };
        write!(f, "{} {}", joined(&self.verbs), joined(targets))?;

        if !self.names.is_empty() {
            write!(f, " named {}", joined(&self.names))?;
        }
        match self.groups[..] {
            [] | [""] => Ok(()),
            [_] => write!(f, " in group {}", joined(&self.groups)),
            _ => write!(f, " in groups {}", joined(&self.groups)),
        }
    }
}

fn joined(words: &[&str]) -> String {
    let needs_quotes = |word: &str| word.is_empty() || word.contains([' ', ',', '"']);
    let quoted = |word: &&str| if needs_quotes(word) { Value::from(*word).to_string() } else { word.to_string() };
    words.iter().map(quoted).collect::<Vec<_>>().join(",")
}
