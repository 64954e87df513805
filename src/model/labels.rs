//! Label selectors, for objects that come from files and so cannot be selected by the server.

use serde_json::Value;

use super::problem::Problem;

#[derive(Clone, Default)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone)]
struct Requirement {
    key: String,
    /// `None` asks only whether the label is there.
    values: Option<Vec<String>>,
    negated: bool,
}

impl LabelSelector {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let requirements = terms.map(str::trim).filter(|term| !term.is_empty()).map(requirement).collect::<Option<_>>();
        requirements.map(Self).ok_or_else(|| {
            Problem::new(format!("\"{text}\" is not a label selector"))
                .hint("write app=web, tier!=db, env in (a,b) or !key")
        })
    }

    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let label = labels[key].as_str();
            label.is_some_and(|label| values.as_ref().is_none_or(|values| values.iter().any(|v| v == label)))
                != *negated
        })
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let operators = [("!=", true), ("==", false), ("=", false), (" notin", true), (" in", false)];
    let split = operators.iter().find_map(|&(operator, negated)| Some((term.split_once(operator)?, negated)));
    let (key, values, negated) = match split {
        Some(((key, values), negated)) => {
            let values = values.trim().trim_matches(['(', ')']).split(',').map(|value| value.trim().to_string());
            (key.trim(), Some(values.collect()), negated)
        }
        None => (term.trim_start_matches('!').trim(), None, term.starts_with('!')),
    };
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    is_key.then(|| Requirement { key: key.into(), values, negated })
}

#[test]
fn selects_as_the_server_does() {
    let labels = serde_json::json!({"app": "web", "tier": "front"});
    let matches = |text| LabelSelector::parse(text).unwrap().matches(&labels);
    assert!(
        ["", "app", "!env", "app=web,tier!=db", "env!=x", "tier in (back, front),app==web", "env notin (a)"]
            .into_iter()
            .all(matches)
    );
    assert!(!["env", "!app", "app=db", "app=web,tier=db", "tier notin (a,front)"].into_iter().any(matches));
    assert!(LabelSelector::parse("app web").is_err());
}
