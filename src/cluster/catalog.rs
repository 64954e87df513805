//! The types that a server offers, and kubectl's ways of naming them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::model::object::{ItemType, split_api_version};
use crate::model::problem::Problem;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub verbs: Vec<String>,
    pub namespaced: bool,
}

impl Resource {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// `deployments.apps`.
    pub fn name(&self) -> String {
        if self.group().is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group()) }
    }

    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }

    pub fn item_type(&self) -> ItemType {
        ItemType { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }

    pub(super) fn path(&self, namespace: Option<&str>, name: Option<&str>) -> Result<String, Problem> {
        let segment = |text: &str| match text {
            _ if matches!(text, "" | "." | "..") || text.contains(['/', '%']) => {
                Err(Problem::new(format!("\"{text}\" cannot be the name of an object or a namespace")))
            }
            _ => Ok(utf8_percent_encode(text, SEGMENT).to_string()),
        };
        let mut path = vec![version_path(&self.api_version)];
        if let Some(namespace) = namespace.filter(|_| self.namespaced) {
            path.extend(["namespaces".into(), segment(namespace)?]);
        }
        path.push(segment(&self.plural)?);
        path.extend(name.map(segment).transpose()?);
        Ok(path.join("/"))
    }

    fn has_name(&self, name: &str) -> bool {
        self.plural == name || self.singular == name || self.kind.eq_ignore_ascii_case(name)
    }
}

pub fn version_path(api_version: &str) -> String {
    let (group, version) = split_api_version(api_version);
    let [group, version] = [group, version].map(|part| utf8_percent_encode(part, SEGMENT).to_string());
    if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    /// In the server's order of preference, for groups and for each group's versions.
    pub resources: Vec<Resource>,
    /// Group versions that are registered but did not answer.
    pub unavailable: Vec<String>,
    /// Whether the server said so just now, and not a cache.
    #[serde(skip)]
    pub is_fresh: bool,
}

impl Catalog {
    /// Each type once, in its preferred version.
    pub fn preferred(&self) -> Vec<&Resource> {
        let mut seen = std::collections::HashSet::new();
        self.resources.iter().filter(|resource| seen.insert((resource.group(), &resource.plural))).collect()
    }

    pub fn by_kind(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.api_version == api_version && resource.kind == kind)
    }

    pub fn versions_of(&self, group: &str, kind: &str) -> Vec<&str> {
        let same = self.resources.iter().filter(|resource| resource.group() == group && resource.kind == kind);
        same.map(|resource| resource.api_version.as_str()).collect()
    }

    /// A category, or `NAME[.VERSION][.GROUP]` where the name is a plural, singular, kind or short name.
    pub fn resolve(&self, term: &str) -> Result<Vec<Resource>, Problem> {
        let typed = term.to_lowercase();
        let in_category: Vec<_> =
            self.preferred().into_iter().filter(|r| r.categories.contains(&typed)).cloned().collect();
        if !in_category.is_empty() {
            return Ok(in_category);
        }
        let (name, qualifier) = typed.split_once('.').unwrap_or((&typed, ""));
        let scopes: [&dyn Fn(&Resource) -> bool; 3] = [
            &|r| {
                qualifier
                    .split_once('.')
                    .is_some_and(|(version, group)| split_api_version(&r.api_version) == (group, version))
            },
            &|r| qualifier.is_empty() || r.group() == qualifier,
            &|r| r.group().starts_with(qualifier),
        ];
        let found = scopes.iter().find_map(|in_scope| {
            let candidates = || self.resources.iter().filter(|resource| in_scope(resource));
            candidates()
                .find(|r| r.has_name(name))
                .or_else(|| candidates().find(|r| r.short_names.iter().any(|s| s == name)))
        });
        found.map(|resource| vec![resource.clone()]).ok_or_else(|| self.unknown(term, name))
    }

    fn unknown(&self, term: &str, name: &str) -> Problem {
        let distance = |resource: &Resource| {
            let kind = resource.kind.to_lowercase();
            let names = [&resource.plural, &kind].into_iter().chain(&resource.short_names);
            names.map(|other| strsim::damerau_levenshtein(name, other)).min().unwrap_or(usize::MAX)
        };
        let mut near: Vec<_> =
            self.preferred().into_iter().map(|resource| (distance(resource), resource.name())).collect();
        near.retain(|(distance, _)| *distance <= (name.len() / 3).max(1));
        near.sort();
        let near: Vec<_> = near.into_iter().take(3).map(|(_, name)| name).collect();
        let mut hints = vec![match near.is_empty() {
            true => "`kubectl api-resources` lists the types".into(),
            false => format!("did you mean {}?", near.join(", ")),
        }];
        if !self.unavailable.is_empty() {
            hints.push(format!("(it may be in an API that is down: {})", self.unavailable.join(", ")));
        }
        Problem::new(format!("the server doesn't have a resource type \"{term}\"")).hint(hints.join(" "))
    }
}
