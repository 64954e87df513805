//! Scores a history against the writes that were really made. All that it says must be true of some write, and the writes
//! that its records must show have to be in it.

use std::fmt;

use jiff::Timestamp;

use super::values::{below, is_stored_as, value_at};
use super::world::{Deployer, TrueObject, TrueWrite, World, fields_of};
use crate::commands::history::live::*;

/// The account under which Argo CD writes, for whoever started the sync.
const ARGO_ACCOUNT: &str = "system:serviceaccount:argocd:argocd-application-controller";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    NoLog,
    Metadata,
    Full,
}

#[derive(Default)]
pub struct Score {
    /// The times that a command changed an object.
    writes: usize,
    events: usize,
    with_user: usize,
    pub values: usize,
    /// The changes that must be in the history.
    pub expected: usize,
    pub faults: Vec<String>,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { writes, events, with_user, values, expected, faults } = self;
        let count = |kind: &str| faults.iter().filter(|fault| fault.starts_with(kind)).count();
        write!(f, "{writes} writes, {events} events, {with_user} with a user, {values} values, {expected} expected; ")?;
        write!(
            f,
            "{} wrong users, {} wrong values, {} missed",
            count("wrong user"),
            count("wrong value"),
            count("missed")
        )
    }
}

impl Score {
    pub fn judge(&mut self, world: &World, history: &Value, mode: Mode) {
        for app in &world.apps {
            for object in &app.objects {
                let events = events_of(object, history);
                events.iter().for_each(|event| self.judge_event(object, event));
                self.writes += object.writes.iter().filter(|write| is_a_change(write, object)).count();

                match mode {
                    Mode::NoLog => self.expect_standing_edits(object, app.deployer, &events),
                    Mode::Metadata => {}
                    Mode::Full => object.writes.iter().for_each(|write| self.expect_write(object, write, &events)),
                }
            }
        }
    }

    /// For the history of one user. Only its faults count.
    pub fn judge_user(&mut self, world: &World, history: &Value, mode: Mode, user: &str) {
        let mut own = Self::default();
        for object in world.apps.iter().flat_map(|app| &app.objects) {
            let events = events_of(object, history);
            events.iter().for_each(|event| own.judge_event(object, event));

            let expected = object
                .writes
                .iter()
                .filter(|write| mode == Mode::Full && write.user == user && has_known_user(write, object));
            expected.for_each(|write| own.expect_write(object, write, &events));
        }
        self.faults.extend(own.faults.iter().map(|fault| fault.replacen(':', &format!(" under --by {user}:"), 1)));
    }

    fn judge_event(&mut self, object: &TrueObject, event: &Value) {
        self.events += 1;
        self.with_user += usize::from(event["user"].is_string());

        let is_deletion = event["deleted"] == true || event["markedForDeletion"] == true;
        let in_time = object.writes.iter().filter(|write| fits_time(write, event));
        let mut writes: Vec<_> = in_time.flat_map(|write| write.steps().into_iter().chain([write.clone()])).collect();
        writes.retain(|write| event["created"] != true || (write.before.is_none() && write.after.is_some()));
        writes.retain(|write| !is_deletion || (write.before.is_some() && write.after.is_none()));
        if writes.is_empty() && (is_deletion || event["created"] == true) {
            return self.fault("wrong value", object, ".", event);
        }
        if event["user"].is_string() && !writes.iter().any(|write| is_by(write, event)) {
            return self.fault("wrong user", object, ".", event);
        }

        for change in items(&event["changes"]) {
            let path = text(&change["path"]);
            let makers: Vec<_> = writes.iter().filter(|write| has_made(write, change, event, object)).collect();
            self.values += 1;

            if makers.is_empty() {
                self.fault("wrong value", object, &path, event);
            } else if event["user"].is_string() && !makers.iter().any(|write| is_by(write, event)) {
                self.fault("wrong user", object, &path, event);
            }
        }
    }

    /// With its user, and both values of each field.
    fn expect_write(&mut self, object: &TrueObject, write: &TrueWrite, events: &[&Value]) {
        write.steps().iter().for_each(|step| self.expect_step(object, step, events));
    }

    fn expect_step(&mut self, object: &TrueObject, write: &TrueWrite, events: &[&Value]) {
        let is_named = |event: &Value| {
            if has_known_user(write, object) { event["user"] == write.user } else { is_by(write, event) }
        };
        let own: Vec<_> = events.iter().filter(|event| fits_time(write, event) && is_named(event)).collect();

        for field in fields_of(&object.kind()).iter().filter(|field| write.changes(field)) {
            let [before, after] = [&write.before, &write.after].map(|state| value_at(state.as_ref(), field));
            // A default is no change.
            if *field == ".spec.replicas" && before.xor(after).is_some_and(|count| count == 1) {
                continue;
            }

            self.expected += 1;
            let shows_it = |event: &&&Value| printed(event, field).any(|values| values == [before, after]);
            if !own.iter().any(shows_it) {
                self.fault(&format!("missed `{}`", write.command), object, field, &json!(own));
            }
        }
    }

    /// A value that was set by hand has an owner. A removal leaves a trace only if a deploy had set the field, and
    /// the cluster has that deploy's manifest. A server-side sync leaves none.
    fn expect_standing_edits(&mut self, object: &TrueObject, deployer: Deployer, events: &[&Value]) {
        let last_change = |field: &str| object.writes.iter().rposition(|write| write.changes(field));
        let is_since_last_deploy = |position: usize| object.writes[position..].iter().all(|write| write.is_by_hand);
        let last_deploy = object.writes.iter().rfind(|write| !write.is_by_hand).unwrap();

        if object.now().is_none() {
            let is_by_hand = last_change(".metadata.uid").is_some_and(is_since_last_deploy);
            if is_by_hand && deployer != Deployer::Kubectl && !object.name().ends_with("-optional") {
                self.expected += 1;
                if !events.first().is_some_and(|event| event["deleted"] == true) {
                    self.fault("missed the deletion", object, ".", &json!(events.first()));
                }
            }
            return;
        }

        let last_applied = r#".metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]"#;
        let has_manifest = deployer != Deployer::ArgoCd || value_at(object.now(), last_applied).is_some();

        for field in fields_of(&object.kind()) {
            let Some(position) = last_change(field).filter(|position| object.writes[*position].is_by_hand) else {
                continue;
            };
            let (now, deployed) = (value_at(object.now(), field), value_at(last_deploy.after.as_ref(), field));

            let is_declared = deployed.is_some_and(|value| !text(value).starts_with('h'));
            let has_trace = match now {
                Some(_) if *field == ".spec.replicas" => now != deployed,
                Some(_) => true,
                None => has_manifest && is_declared && is_since_last_deploy(position),
            };
            if has_trace {
                self.expected += 1;
                let is_own = |event: &&&Value| fits_time(&object.writes[position], event);
                if !events.iter().filter(is_own).any(|event| printed(event, field).any(|[_, after]| after == now)) {
                    let what = format!("missed `{}`", object.writes[position].command);
                    self.fault(&what, object, field, &json!(events.iter().take(3).collect::<Vec<_>>()));
                }
            }
        }
    }

    fn fault(&mut self, what: &str, object: &TrueObject, path: &str, told: &Value) {
        let path = if path == "." { ".metadata.uid" } else { path };
        let line = |write: &TrueWrite| {
            let value = value_at(write.after.as_ref(), path).map_or("absent".into(), Value::to_string);
            format!("\n    {:.2} to {:.2} {} `{}`: {value}", write.started, write.finished, write.user, write.command)
        };
        let truth: String = object.writes.iter().map(line).collect();
        self.faults.push(format!("{what}: {} {} {path}\n  told {told}{truth}", object.kind(), object.name()));
    }
}

/// Newest first.
fn events_of<'h>(object: &TrueObject, history: &'h Value) -> Vec<&'h Value> {
    // The garbage collector only finishes Argo CD's deletions.
    let is_judged = |event: &&Value| event["user"] != "controllers";
    let is_it = |listed: &&Value| listed["kind"] == *object.kind() && listed["name"] == *object.name();
    items(&history["objects"])
        .iter()
        .filter(is_it)
        .flat_map(|listed| items(&listed["history"]))
        .filter(is_judged)
        .collect()
}

fn is_a_change(write: &TrueWrite, object: &TrueObject) -> bool {
    fields_of(&object.kind()).iter().any(|field| write.changes(field))
}

fn is_by(write: &TrueWrite, event: &Value) -> bool {
    event["user"] == write.user || (event["user"] == ARGO_ACCOUNT && write.is_sync())
}

/// Argo CD forgets who started a failed sync, and nothing leads from an object that is gone to its Application.
fn has_known_user(write: &TrueWrite, object: &TrueObject) -> bool {
    !write.is_sync() || (write.command == "sync" && object.now().is_some())
}

fn has_caveat(event: &Value, words: &str) -> bool {
    event["caveats"].to_string().contains(words)
}

/// The cluster's records have whole seconds, and an Event can come a second after its cause.
fn fits_time(write: &TrueWrite, event: &Value) -> bool {
    let second = |key: &str| event[key].as_str().map(|time| time.parse::<Timestamp>().unwrap().as_second());
    let earliest = second("time").filter(|_| !has_caveat(event, "may be later than the change")).or(second("earliest"));
    let latest = second("time").or(second("latest"));

    earliest.is_none_or(|earliest| earliest <= write.finished.as_second() + 1)
        && latest.is_none_or(|latest| write.started.as_second() <= latest)
}

/// An old value that is marked as the declared one is not claimed to have stood just before the write.
fn has_made(write: &TrueWrite, change: &Value, event: &Value, object: &TrueObject) -> bool {
    let path = text(&change["path"]);
    let [before, after] = [&write.before, &write.after].map(|state| value_at(state.as_ref(), &path));

    let is_declared = event["beforeIsDeclared"].as_array().is_some_and(|paths| paths.contains(&change["path"]));
    let spans_lost_revisions = event["sources"].to_string().contains("comparedWith");
    let is_before_right = match change.get("before") {
        _ if is_declared => true,
        Some(old) if spans_lost_revisions => {
            object.writes.iter().any(|earlier| is_stored_as(Some(old), value_at(earlier.after.as_ref(), &path)))
        }
        None if change["change"] != "added" => before.is_some() || change["change"] != "removed",
        printed => is_stored_as(printed, before),
    };
    is_before_right && is_stored_as(change.get("after"), after) && (before != after || is_declared)
}

/// The values that an event gives a field, before and after.
fn printed<'e>(event: &'e Value, field: &'e str) -> impl Iterator<Item = [Option<&'e Value>; 2]> {
    items(&event["changes"]).iter().filter_map(move |change| {
        let inside = below(field, change["path"].as_str()?)?;
        Some(["before", "after"].map(|side| value_at(change.get(side), inside)))
    })
}
