//! The resource types that a server offers, as `kubectl api-resources` lists them. A catalog resolves what the user
//! types, such as `deploy` or `all`, to those types. The cluster code fills it from discovery.

mod built_in;
mod resource;
mod term;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub use self::built_in::{built_in_resource, is_built_in_term, term_means};
pub use self::resource::Resource;
use self::term::{TypeTerm, VersionRule};
use super::problem::Problem;

const MAX_SUGGESTIONS: usize = 3;

/// The result of API discovery.
#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    /// In the server's order of preference, for groups and for each group's versions.
    pub resources: Vec<Resource>,
    /// Group versions that are registered but did not answer.
    pub unavailable: Vec<String>,
    /// Whether the catalog came from the server during this run, and not from a cache.
    #[serde(skip)]
    pub is_fresh: bool,
}

impl Catalog {
    /// Each type once, in its preferred version.
    pub fn preferred(&self) -> Vec<&Resource> {
        let mut seen = HashSet::new();
        self.resources.iter().filter(|resource| seen.insert((resource.group(), &resource.plural))).collect()
    }

    pub fn by_kind(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.api_version == api_version && resource.kind == kind)
    }

    pub fn versions_of(&self, group: &str, kind: &str) -> Vec<&str> {
        let same = self.resources.iter().filter(|resource| resource.group() == group && resource.kind == kind);
        same.map(|resource| resource.api_version.as_str()).collect()
    }

    /// Resolves a category, or `NAME[.VERSION][.GROUP]` where the name is a plural, singular, kind or short name.
    pub fn resolve(&self, typed: &str) -> Result<Vec<Resource>, Problem> {
        let term = TypeTerm::new(typed);
        let matches = term.pick(self.resources.iter(), VersionRule::Served);
        if matches.is_empty() {
            return Err(self.unknown_type_error(typed, term.name()));
        }
        Ok(matches.into_iter().cloned().collect())
    }

    fn unknown_type_error(&self, typed: &str, name: &str) -> Problem {
        let problem = Problem::new(format!("the server doesn't have a resource type \"{typed}\""));
        let caveat = match &self.unavailable[..] {
            [] => String::new(),
            down => format!(" (it may be in an API that is down: {})", down.join(", ")),
        };

        match &self.similar_names(name)[..] {
            [] => problem.hint_to_run("kubectl api-resources", format!("lists the types{caveat}")),
            near => problem.hint(format!("did you mean {}?{caveat}", near.join(", "))),
        }
    }

    /// The types of which `name` may be a misspelling, nearest first.
    fn similar_names(&self, name: &str) -> Vec<String> {
        let tolerance = (name.len() / 3).max(1);
        let distances = self.preferred().into_iter().map(|resource| (distance(name, resource), resource.name()));

        let mut near: Vec<_> = distances.filter(|(distance, _)| *distance <= tolerance).collect();
        near.sort();
        near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
    }
}

fn distance(name: &str, resource: &Resource) -> usize {
    let kind = resource.kind.to_lowercase();
    let names = [&resource.plural, &kind].into_iter().chain(&resource.short_names);
    names.map(|other| strsim::damerau_levenshtein(name, other)).min().unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resource(api_version: &str, kind: &str, short_name: &str, category: &str) -> Resource {
        Resource {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: format!("{}s", kind.to_lowercase()),
            short_names: vec![short_name.into()],
            categories: vec![category.into()],
            ..Resource::default()
        }
    }

    fn catalog() -> Catalog {
        let resources = vec![
            resource("v1", "Service", "svc", "all"),
            resource("example.com/v2", "Widget", "w", "all"),
            resource("example.com/v1", "Widget", "w", "all"),
            resource("serving.test/v1", "Service", "widget", "serving"),
        ];
        Catalog { resources, ..Catalog::default() }
    }

    #[test]
    fn a_term_means_the_first_type_that_fits_it() {
        let table: [(&str, &[&str]); 8] = [
            ("Services", &["v1"]),
            ("service.serving.test", &["serving.test/v1"]),
            ("service.serv", &["serving.test/v1"]),
            ("widget", &["example.com/v2"]),
            ("w.v1.example.com", &["example.com/v1"]),
            ("all", &["v1", "example.com/v2"]),
            ("w.v3.example.com", &[]),
            (".example.com", &[]),
        ];
        for (term, expected) in table {
            let matches = catalog().resolve(term).unwrap_or_default();
            let versions: Vec<_> = matches.iter().map(|resource| &resource.api_version).collect();
            assert_eq!(versions, expected, "{term}");
        }
    }

    #[test]
    fn an_unknown_term_gets_a_suggestion_or_a_command() {
        let misspelled = catalog().resolve("srevices").unwrap_err();
        assert_eq!(misspelled.whole_hint().unwrap(), "did you mean services, services.serving.test?");

        let unknown = catalog().resolve("zebras").unwrap_err();
        assert_eq!(unknown.command.unwrap(), "kubectl api-resources");
    }
}
