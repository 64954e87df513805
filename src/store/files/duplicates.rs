//! Drops the copies of a saved object, since an input can have it several times. A Velero backup has every object twice.
//!
//! Copies that differ are all kept. Of equal copies the first is kept, even though batches are parsed on many threads:
//! after parsing, each batch waits until the one before it has been checked.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use foldhash::quality::FixedState;

use super::document::Document;
use super::stream::DocumentReceiver;
use crate::model::field_set::FieldSet;
use crate::model::object::Object;
use crate::model::problem::Problem;
use crate::store::cache::lock;

/// Parses all that `read` emits. Returns the objects without their copies, and the errors.
pub fn read_all(read: impl FnOnce(DocumentReceiver) -> ControlFlow<()>) -> (Vec<Object>, Vec<Problem>) {
    let mut seen = SeenObjects::default();
    read_where(read, |object| seen.is_first(object))
}

/// Like [`read_all`], but it keeps the copies of an object that no server has stored. Those were declared twice, and
/// not saved twice.
pub fn read_declared(read: impl FnOnce(DocumentReceiver) -> ControlFlow<()>) -> (Vec<Object>, Vec<Problem>) {
    let mut seen = SeenObjects::default();
    read_where(read, |object| object.metadata("uid").is_none() || seen.is_first(object))
}

fn read_where(
    read: impl FnOnce(DocumentReceiver) -> ControlFlow<()>,
    mut is_kept: impl FnMut(&Object) -> bool,
) -> (Vec<Object>, Vec<Problem>) {
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    _ = read(&mut |document| {
        for object in document.parse() {
            match object {
                Ok(object) if is_kept(&object) => objects.push(object),
                Ok(_copy) => {}
                Err(problem) => problems.push(problem),
            }
        }
        ControlFlow::Continue(())
    });
    (objects, problems)
}

/// Chains batches in the order of the input.
#[derive(Default)]
pub struct BatchQueue {
    seen: Arc<Mutex<SeenObjects>>,
    last: Option<Receiver<()>>,
}

impl BatchQueue {
    pub fn batch(&mut self, documents: Vec<Document>) -> DocumentBatch {
        let (done, receiver) = channel();
        DocumentBatch { documents, seen: self.seen.clone(), previous: self.last.replace(receiver), _done: done }
    }
}

/// Documents that one thread parses. Batches have to be started, or dropped, in their order.
pub struct DocumentBatch {
    documents: Vec<Document>,
    seen: Arc<Mutex<SeenObjects>>,
    /// Nothing is ever sent on these. Dropping a batch closes its channel, which wakes the next batch.
    previous: Option<Receiver<()>>,
    _done: Sender<()>,
}

impl DocumentBatch {
    /// The wanted objects that no earlier document has, and what cannot be read.
    pub fn parse(self, is_wanted: impl Fn(&Object) -> bool) -> Vec<Result<Object, Problem>> {
        let mut objects: Vec<_> = self.documents.into_iter().flat_map(Document::parse).collect();
        objects.retain(|object| object.as_ref().map_or(true, &is_wanted));
        let fingerprints: Vec<_> = objects.iter().map(|object| object.as_ref().ok().map(Fingerprint::of)).collect();

        self.previous.iter().for_each(|previous| _ = previous.recv());
        let mut seen = lock(&self.seen);
        let mut is_first = fingerprints.iter().map(|one| one.as_ref().is_none_or(|one| seen.insert(one)));
        objects.retain(|_| is_first.next().unwrap_or(true));
        objects
    }
}

/// Hashes of the objects that were seen. Each is paired with a hash of its name, so a false match needs both to collide.
#[derive(Default)]
struct SeenObjects {
    contents: HashSet<[u64; 2]>,
    /// The stored states, by uid and resourceVersion, and the same with the API version in which each was saved.
    states: HashSet<[u64; 2]>,
    states_in_version: HashSet<[u64; 2]>,
}

impl SeenObjects {
    /// False for a copy of an earlier object: one that is equal, or is the same stored state in another API version.
    fn is_first(&mut self, object: &Object) -> bool {
        self.insert(&Fingerprint::of(object))
    }

    fn insert(&mut self, &Fingerprint { name, content, state }: &Fingerprint) -> bool {
        if let Some([state, in_version]) = state {
            if !self.states.insert([name, state]) && !self.states_in_version.contains(&[name, in_version]) {
                return false;
            }
            self.states_in_version.insert([name, in_version]);
        }
        self.contents.insert([name, content])
    }
}

/// The hashes by which a copy of an object is recognised.
struct Fingerprint {
    name: u64,
    content: u64,
    /// The uid and resourceVersion, without and with the API version. `None` unless a server has stored the object.
    state: Option<[u64; 2]>,
}

impl Fingerprint {
    fn of(object: &Object) -> Self {
        let entries =
            object.entries.iter().map(|entry| (&entry.owner.manager, entry.owner.time, hash_of_fields(&entry.fields)));
        let state = object.metadata("uid").zip(object.metadata("resourceVersion"));
        Self {
            name: hash((object.id.group(), &object.id.kind, &object.id.namespace, &object.id.name)),
            content: hash((&object.body, entries.collect::<Vec<_>>(), object.decode_errors.len())),
            state: state.map(|state| [hash(state), hash((state, &object.id.api_version))]),
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn hash_of_fields(fields: &FieldSet) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    let (mut pending, mut step_text) = (vec![fields], String::new());
    while let Some(set) = pending.pop() {
        (set.is_member(), set.children().len()).hash(&mut hasher);
        for (step, child) in set.children() {
            if let Some(name) = step.name() {
                name.hash(&mut hasher);
            } else {
                step_text.clear();
                step.write(&mut step_text);
                step_text.hash(&mut hasher);
            }
            pending.push(child);
        }
    }
    hasher.finish()
}

#[test]
fn only_a_copy_that_says_nothing_new_is_dropped() {
    let saved = |api_version: &str, resource_version: &str| {
        let metadata = serde_json::json!({"name": "a", "uid": "u", "resourceVersion": resource_version});
        Object::new(serde_json::json!({"apiVersion": api_version, "kind": "A", "metadata": metadata}), None).unwrap()
    };
    let mut seen = SeenObjects::default();

    assert!(seen.is_first(&saved("a.test/v1", "1")));
    assert!(!seen.is_first(&saved("a.test/v1", "1")));
    assert!(!seen.is_first(&saved("a.test/v2", "1")));
    assert!(seen.is_first(&saved("a.test/v1", "2")));
}
