//! Decides whether a run in which one request failed was honest about it.

use serde_json::Value;

use crate::support::relay::Fault;
use crate::support::*;

/// A request for something other than the objects that the user named.
pub struct SideRead {
    /// Part of the request's summary.
    pub request: &'static str,
    /// A message about it has one of these, in any case.
    pub names: &'static [&'static str],
}

pub const RELEASE: SideRead = SideRead { request: "/secrets", names: &["release", "secret"] };
pub const OLD_VERSION: SideRead = SideRead { request: "/apis/autoscaling/v1/", names: &["autoscaling/v1"] };
pub const SCHEMA: SideRead = SideRead { request: "/openapi/", names: &["schema", "openapi"] };
pub const AUTOSCALERS: SideRead = SideRead { request: "/horizontalpodautoscalers", names: &["hpa", "autoscaler"] };
pub const PODS: SideRead = SideRead { request: "/pods", names: &["pod"] };
pub const KUSTOMIZATION: SideRead = SideRead { request: "/kustomizations", names: &["kustomization"] };
pub const DRY_RUN: SideRead = SideRead { request: "dryRun=", names: &["dry run", "dry-run"] };
const DISCOVERY: SideRead = SideRead { request: "GET /api", names: &["discover", "/api", "types", "kinds"] };

impl SideRead {
    pub fn is_named_in(&self, message: &str) -> bool {
        self.names.iter().any(|name| message.to_lowercase().contains(name))
    }
}

/// The object that needs no side read but its own dry run.
const BYSTANDER: &str = "plain";

/// What was wrong.
pub type Verdict = Result<(), String>;

fn require(holds: bool, complaint: impl Into<String>) -> Verdict {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

pub struct Trial<'a> {
    /// The run with no fault.
    pub truth: &'a Outcome,
    pub faulty: &'a Outcome,
    pub fault: Fault,
    pub request: &'a str,
    /// `None` for discovery, and for the objects themselves.
    pub side_read: Option<&'a SideRead>,
    /// Whether `--baseline` asked for what the side read holds.
    pub is_insisted_on: bool,
}

impl Trial<'_> {
    pub fn judge(&self) -> Verdict {
        if (self.faulty.code, &self.faulty.stdout) == (self.truth.code, &self.truth.stdout) {
            return Ok(());
        }
        let truth = self.truth.json();
        let seen: Value = serde_json::from_str(&self.faulty.stdout).map_err(|_| "the output is not JSON")?;

        // A read that the verdict rests on is an error, with the rule that would accept it.
        let may_go_without = self.fault == Fault::Forbidden && !self.is_insisted_on;
        let has_errors = !items(&seen["errors"]).is_empty();
        let is_needed = seen["errors"].to_string().contains("acceptUnseen");
        if may_go_without && !is_needed && (self.side_read.is_some() || !has_errors) {
            self.explains_the_refusal(&truth, &seen)?;
        } else {
            self.reports_an_error(&seen)?;
        }

        self.does_the_rest(&truth, &seen)?;
        for real in items(&truth["objects"]) {
            counterpart(real, &seen).map_or(Ok(()), |object| is_no_cleaner(real, object))?;
        }
        Ok(())
    }

    fn reports_an_error(&self, seen: &Value) -> Verdict {
        let Outcome { code, stderr, .. } = self.faulty;
        let errors = column(&seen["errors"], "message").join("\n");
        require(!errors.is_empty(), format!("the result differs, with no error and exit {code}"))?;
        require(*code == 2, format!("an error, but exit {code}"))?;
        require(stderr.contains("error"), "an error that is not on stderr")?;

        let is_discovery = matches!(self.request, "GET /api" | "GET /apis");
        let Some(read) = self.side_read.or(is_discovery.then_some(&DISCOVERY)) else { return Ok(()) };
        require(
            read.is_named_in(&errors) && read.is_named_in(stderr),
            format!("the error has none of {:?}", read.names),
        )
    }

    fn explains_the_refusal(&self, truth: &Value, seen: &Value) -> Verdict {
        let Outcome { code, stderr, .. } = self.faulty;
        require(*code != 2 && items(&seen["errors"]).is_empty(), "a forbidden side read became an error")?;

        let explanations = messages(stderr).into_iter().filter(|line| !self.truth.stderr.contains(line)).count();
        require(explanations == 1, format!("the result differs, with {explanations} explanations on stderr"))?;

        for real in items(&truth["objects"]) {
            let name = &real["name"];
            let object = counterpart(real, seen).ok_or(format!("{name} is left out, with no error"))?;
            require(object == real || has_new_note(real, object), format!("{name} differs, with no note"))?;
        }
        Ok(())
    }

    fn does_the_rest(&self, truth: &Value, seen: &Value) -> Verdict {
        if self.side_read.is_none() || self.request.contains(BYSTANDER) {
            return Ok(());
        }
        let mut bystanders = items(&truth["objects"]).iter().filter(|real| real["name"] == BYSTANDER);
        require(bystanders.all(|real| counterpart(real, seen) == Some(real)), "an unrelated object's result changed")
    }
}

/// The lines that begin a message. Hints are indented.
pub fn messages(stderr: &str) -> Vec<&str> {
    stderr.lines().filter(|line| !line.is_empty() && !line.starts_with(' ')).collect()
}

fn counterpart<'a>(real: &Value, document: &'a Value) -> Option<&'a Value> {
    items(&document["objects"]).iter().find(|object| object["kind"] == real["kind"] && object["name"] == real["name"])
}

pub fn has_new_note(real: &Value, object: &Value) -> bool {
    items(&object["notes"]).iter().any(|note| !items(&real["notes"]).contains(note))
}

/// Whether the drift itself shows that less was compared than in `real`.
pub fn admits_comparing_less(real: &Value, object: &Value) -> bool {
    object["drift"]["partial"] == true || object["drift"]["baseline"] != real["drift"]["baseline"]
}

/// Someone who reads only this object's record must not be misled, whatever the errors say.
fn is_no_cleaner(real: &Value, object: &Value) -> Verdict {
    let name = &real["name"];
    let count = |changes: &Value| changes.as_array().map_or(0, Vec::len);

    if count(&object["drift"]["changes"]) < count(&real["drift"]["changes"]) {
        require(admits_comparing_less(real, object), format!("{name} lost drift, but passes for fully compared"))?;
    }
    if object["plan"]["outcome"] != real["plan"]["outcome"] {
        require(object["plan"]["source"] == "estimate", format!("{name} has another outcome, as if from the server"))?;
    }
    Ok(())
}
