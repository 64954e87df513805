//! Evaluates label selectors (`-l`) locally. The server does this for a cluster, but objects from files have no server.
//!
//! The syntax is that of kubernetes/apimachinery v0.34.0, `labels.Parse`. We do not support its `>` and `<`, and do not
//! validate values.

use serde_json::Value;

use super::problem::Problem;

/// Each operator, and whether it negates. They are tried in order, so `!=` and `==` must come before `=`.
const OPERATORS: [(&str, bool); 5] = [("!=", true), ("==", false), ("=", false), (" notin", true), (" in", false)];

/// Requirements that must all be met. An empty selector matches everything.
#[derive(Clone, Default)]
pub struct LabelSelector(Vec<LabelRequirement>);

#[derive(Clone)]
struct LabelRequirement {
    key: String,
    /// `None` asks only whether the label is there.
    values: Option<Vec<String>>,
    negated: bool,
}

impl LabelSelector {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let requirements: Vec<_> = terms(text).map(LabelRequirement::parse).collect();
        if requirements.iter().all(|requirement| is_key(&requirement.key)) {
            return Ok(Self(requirements));
        }

        let problem = Problem::new(format!("\"{text}\" is not a label selector"));
        Err(problem.hint("write app=web, tier!=db, env in (a,b) or !key"))
    }

    /// A label that every selected object must have, if there is one.
    pub fn required_key(&self) -> Option<&str> {
        self.0.iter().find(|requirement| !requirement.negated).map(|requirement| requirement.key.as_str())
    }

    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|requirement| requirement.is_met_by(labels))
    }
}

impl LabelRequirement {
    fn parse(term: &str) -> Self {
        for (operator, negated) in OPERATORS {
            if let Some((key, values)) = term.split_once(operator) {
                let values = values.trim().trim_matches(['(', ')']).split(',');
                let values = values.map(|value| value.trim().to_string()).collect();
                return Self { key: key.trim().into(), values: Some(values), negated };
            }
        }
        Self { key: term.trim_start_matches('!').trim().into(), values: None, negated: term.starts_with('!') }
    }

    fn is_met_by(&self, labels: &Value) -> bool {
        let fits = match (labels[&self.key].as_str(), &self.values) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(label), Some(values)) => values.iter().any(|value| value == label),
        };
        fits != self.negated
    }
}

/// Splits at the commas outside parentheses.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let terms = text.split(move |c| {
        match c {
            '(' => in_set = true,
            ')' => in_set = false,
            _ => {}
        }
        c == ',' && !in_set
    });
    terms.map(str::trim).filter(|term| !term.is_empty())
}

fn is_key(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
}

#[test]
fn selects_as_the_server_does() {
    let labels = serde_json::json!({"app": "web", "tier": "front"});

    for text in ["", "app", "!env", "app=web,tier!=db", "env!=x", "tier in (back, front),app==web", "env notin (a)"] {
        assert!(LabelSelector::parse(text).unwrap().matches(&labels), "{text}");
    }
    for text in ["env", "!app", "app=db", "app=web,tier=db", "tier notin (a,front)"] {
        assert!(!LabelSelector::parse(text).unwrap().matches(&labels), "{text}");
    }
    assert!(LabelSelector::parse("app web").is_err());
}
