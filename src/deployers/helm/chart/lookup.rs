//! Finds the objects that a chart may render from the cluster itself. With `lookup`, a template can print an object's
//! live values, as charts do to keep a password. The last manifest then does not say what the next upgrade sends.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::syntax::{self, Definitions, Expression, Operand, Statement};
use crate::model::object::Object;

const LOOKUP: &str = "lookup";

/// The templates of one revision.
pub struct LookupSearch {
    /// By path in the chart.
    templates: BTreeMap<String, String>,
    mentions_lookup: bool,
    /// They are parsed when first needed.
    definitions: Option<Definitions>,
    by_template: BTreeMap<String, Lookup>,
}

/// Whether a template, or a helper that it includes, calls `lookup`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Lookup {
    NotCalled,
    /// It runs text that we do not have, such as a library's helper. Helm stores no template of a subchart either.
    Unknown,
    Called,
}

impl LookupSearch {
    pub fn new(templates: BTreeMap<String, String>) -> Self {
        let mentions_lookup = templates.values().any(|text| text.contains(LOOKUP));
        Self { templates, mentions_lookup, definitions: None, by_template: BTreeMap::new() }
    }

    /// Where we cannot tell, only a Secret is suspected, since nearly every `lookup` is for one.
    pub fn may_render_live_values(&mut self, rendered: &Object) -> bool {
        let is_secret = rendered.id.is_core("Secret");
        let Some(file) = rendered.chart_file.as_ref().filter(|_| is_secret || self.mentions_lookup) else {
            return false;
        };

        if !self.by_template.contains_key(&*file.path) {
            let lookup = self.search(&file.path);
            self.by_template.insert(file.path.to_string(), lookup);
        }
        match self.by_template[&*file.path] {
            Lookup::NotCalled => false,
            Lookup::Unknown => is_secret,
            Lookup::Called => true,
        }
    }

    fn search(&mut self, path: &str) -> Lookup {
        let Some(text) = self.templates.get(path) else { return Lookup::Unknown };
        let Some(statements) = syntax::parse(text, &mut Definitions::new()) else {
            return if text.contains(LOOKUP) { Lookup::Called } else { Lookup::Unknown };
        };
        let definitions = self.definitions.get_or_insert_with(|| syntax::definitions_in(self.templates.values()));

        let mut calls = Calls::default();
        calls.add_statements(&statements);

        let mut searched = HashSet::new();
        while let Some(helper) = calls.helpers.pop() {
            match definitions.get(helper) {
                Some(body) if searched.insert(helper) => calls.add_statements(body),
                Some(_) => {}
                None => calls.runs_unknown_text = true,
            }
        }

        match calls {
            Calls { has_lookup: true, .. } => Lookup::Called,
            Calls { runs_unknown_text: true, .. } => Lookup::Unknown,
            _ => Lookup::NotCalled,
        }
    }
}

/// What some statements call, in any of their branches.
#[derive(Default)]
struct Calls<'t> {
    has_lookup: bool,
    runs_unknown_text: bool,
    /// The named templates that have yet to be searched.
    helpers: Vec<&'t str>,
}

impl<'t> Calls<'t> {
    fn add_statements(&mut self, statements: &'t [Statement]) {
        for statement in statements {
            match statement {
                Statement::Text(_) => {}
                Statement::Print(expression) | Statement::Set(expression) => self.add_expression(expression),
                Statement::Block(block) => {
                    self.add_expression(&block.subject);
                    self.add_statements(&block.body);
                    self.add_statements(&block.otherwise);
                }
            }
        }
    }

    fn add_expression(&mut self, expression: &'t Expression) {
        for stage in &expression.stages {
            if let [Operand::Function(function), arguments @ ..] = &stage[..] {
                match (function.as_str(), arguments) {
                    (LOOKUP, _) => self.has_lookup = true,
                    ("include" | "template", [Operand::Constant(Value::String(name)), ..]) => self.helpers.push(name),
                    ("include" | "template" | "tpl", _) => self.runs_unknown_text = true,
                    _ => {}
                }
            }
            for operand in stage {
                if let Operand::Group { inner, .. } = operand {
                    self.add_expression(inner);
                }
            }
        }
    }
}

#[test]
fn a_lookup_is_found_through_helpers_and_branches() {
    let helpers = r#"{{ define "a" }}{{ include "a" . }}{{ include "b" . }}{{ end }}
        {{ define "b" }}{{ if .x }}{{ else }}{{ (lookup "v1" "Secret" "" "db").data }}{{ end }}{{ end }}
        {{ define "labels" }}app: lookup{{ end }}"#;
    let table = [
        (r#"{{ include "labels" . }} {{/* lookup */}}"#, Lookup::NotCalled),
        (r#"{{ include "a" . | quote }}"#, Lookup::Called),
        (r#"{{ include "common.secrets.passwords.manage" . }}"#, Lookup::Unknown),
        (r#"{{ tpl .Values.text . }}"#, Lookup::Unknown),
    ];
    for (text, expected) in table {
        let templates = [("templates/_helpers.tpl", helpers), ("templates/db.yaml", text)];
        let mut search = LookupSearch::new(templates.map(|(path, text)| (path.into(), text.into())).into());
        assert_eq!(search.search("templates/db.yaml"), expected, "{text}");
        assert_eq!(search.search("charts/redis/templates/secret.yaml"), Lookup::Unknown);
    }
}
