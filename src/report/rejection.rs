//! Says why a write is refused, in the words of the server or, for a refusal that we predict, in our own.

use serde::de::IgnoredAny;

use super::builder::ReportBuilder;
use crate::apply::rejection::Rejection;
use crate::apply::validation::{ForbiddenDirection, Rule, ValidationError};
use crate::model::problem::abridged;

impl ReportBuilder<'_> {
    pub fn rejection(&self, rejection: &Rejection) -> String {
        match rejection {
            Rejection::Server(rejection) => {
                self.redactor.hide_quoted_values(&without_dumps(&rejection.message)).replace('\n', " ")
            }
            Rejection::Predicted(errors) => {
                abridged(&errors.iter().map(|error| self.validation_error(error)).collect::<Vec<_>>(), 2)
            }
            Rejection::HasManagedFields => "metadata.managedFields must be nil".into(),
            Rejection::AlreadyExists => {
                "its earlier run leaves it in place, and Helm cannot create it again without before-hook-creation"
                    .into()
            }
            Rejection::ForcedServerSide => "the sync option Force=true cannot be used with ServerSideApply=true".into(),
            Rejection::WrittenLater(id) => {
                format!("it needs {}, which is new, and which this deploy does not write first", id.reference())
            }
            Rejection::NodePortTaken { port, by } => format!("this deploy first gives node port {port} to {by}"),
            Rejection::LeftNull(path) => format!(
                "{} loses all its contents and is left null, which its schema does not allow",
                self.path_text(path)
            ),
        }
    }

    fn validation_error(&self, ValidationError { path, rule }: &ValidationError) -> String {
        let place = self.path_text(path);
        match rule {
            Rule::NotAField => format!("{place} is not a field of this kind"),
            Rule::DuplicateKey => format!("{place} is in its list twice"),
            Rule::MissingMergeKey { key } => format!("an item of {place} lacks {key}, by which a patch merges it"),
            Rule::AmbiguousOrder => format!("{place} has items with one merge key that stand apart"),
            Rule::StrayDirective => format!("the patch removes something from {place}, which is no longer there"),
            Rule::OneOf { fields } => format!("{place} may have only one of {}", fields.join(" and ")),
            Rule::Required { fields } => format!("{place} needs {}", fields.join(" or ")),
            Rule::RuledOut { field, by } => {
                format!("{} is not allowed with the value of {}", self.path_text(field), self.path_text(by))
            }
            Rule::DuplicateName { name, .. } => {
                format!("{place} has two items named {}", self.redactor.hide_quoted_values(name))
            }
            Rule::DuplicateValue { fields } => format!("{} have the same value", self.abridged_paths(fields, 2)),
            Rule::UnnamedPorts { ports } => {
                format!("{} needs a name beside other ports", self.abridged_paths(ports, 2))
            }
            Rule::MissingVolume { volume, .. } => format!("{place} needs {}", self.path_text(volume)),
            Rule::SelectorMismatch { labels } => {
                format!("the selector does not match {}", self.abridged_paths(labels, 2))
            }
            Rule::AboveLimit { field, limit } => {
                format!("{} is above {}", self.path_text(field), self.path_text(limit))
            }
            Rule::Immutable => format!("{place} is immutable"),
            Rule::OneWay(ForbiddenDirection::Decrease) => format!("{place} cannot shrink"),
            Rule::OneWay(ForbiddenDirection::Increase) => format!("{place} cannot grow"),
            Rule::OneWay(ForbiddenDirection::Addition) => format!("nothing can be added to {place} any more"),
            Rule::OneWay(ForbiddenDirection::Removal) => format!("{place} loses something that cannot be removed"),
        }
    }
}

/// The server quotes a refused value whole, even a Pod template, and gives the cause only after it.
fn without_dumps(message: &str) -> String {
    const BEFORE_VALUE: &str = "Invalid value: ";
    const LONGEST_VALUE: usize = 200;

    // A diff of Go structs follows some refusals, and the plan's own rows show that better.
    let message = message.split_once("\n@@ ").map_or(message, |(sentence, _)| sentence);

    let (mut short, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once(BEFORE_VALUE) {
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<IgnoredAny>();
        let is_dump = after.starts_with(['{', '[', '"']) && values.next().is_some_and(|value| value.is_ok());
        // However short, a whole object is cut from a message about a Secret, and the cause with it.
        let is_object = after.starts_with("\"map[") || after.starts_with("\"{");
        let is_long = is_dump && (is_object || values.byte_offset() > LONGEST_VALUE);

        short.extend([before, BEFORE_VALUE, if is_long { "…" } else { "" }]);
        rest = if is_long { &after[values.byte_offset()..] } else { after };
    }
    short + rest
}

#[test]
fn only_a_long_value_or_a_diff_is_left_out_of_a_refusal() {
    let long = serde_json::json!({"a": "}: ".repeat(100)});
    let message = format!("[a: Invalid value: {long}: field is immutable, b: Invalid value: [1]: too few]");
    assert_eq!(without_dumps(&message), "[a: Invalid value: …: field is immutable, b: Invalid value: [1]: too few]");

    let quoted = format!("Invalid value: {:?}: unknown field\n@@ -6,7 +6,7 @@", long.to_string());
    assert_eq!(without_dumps(&quoted), "Invalid value: …: unknown field");
}
