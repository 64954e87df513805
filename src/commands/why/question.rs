//! Works out which objects and which fields `why` is asked about, from the operands and from a pasted conflict error.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Mutex;

use super::conflict_error::{PastedObject, PastedPath};
use super::origin::{Variable, VariableSearch, find_variable};
use crate::model::object::{Identity, Object};
use crate::model::ownership::select::{self, NoMatch};
use crate::model::ownership::{Ownership, TypedObject};
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::selector::Selector;
use crate::output::notice::Notice;
use crate::report::ReportBuilder;
use crate::run::context::ObjectContext;
use crate::run::manifests::Manifests;
use crate::run::{ObjectResults, Run};
use crate::store::ReadError;
use crate::store::cache::lock;
use crate::store::selection::Target;

/// The manifests of `-f` or `-k`, by the identity of their live objects.
pub type ManifestsByObject = HashMap<Identity, Object>;

/// The selected objects, or else those that the error names. They are all held in memory, so that an audit log needs
/// to be read only once. `picked` narrows the manifests, if some have its type.
pub fn objects(
    run: &Run,
    pasted: &[PastedPath],
    picked: Option<&Target>,
) -> Result<(Vec<Object>, ManifestsByObject), Problem> {
    if run.selection.is_empty() {
        return Ok((fetch_pasted_objects(run, pasted)?, ManifestsByObject::new()));
    }

    let (sender, objects) = std::sync::mpsc::channel();
    let collect = |object| {
        let sender = sender.clone();
        let keep = Box::new(move || sender.send(object).map_or(ControlFlow::Break(()), ControlFlow::Continue));
        ObjectResults { reports: vec![keep], objects: 1, ..ObjectResults::default() }
    };

    let manifests = Mutex::new(ManifestsByObject::new());
    if run.selection.manifests.is_empty() {
        run.for_each_selected(&collect)?;
    } else {
        let mut all = Manifests::read(run)?;
        if let Some(target) = picked {
            all.pick(target)?;
        }
        all.for_each_live(&|live, manifest| {
            lock(&manifests).insert(live.id.clone(), manifest.clone());
            collect(live)
        })?;
    }
    Ok((objects.try_iter().collect(), std::mem::take(&mut *lock(&manifests))))
}

fn fetch_pasted_objects(run: &Run, pasted: &[PastedPath]) -> Result<Vec<Object>, Problem> {
    let named = pasted_objects(pasted);
    if named.is_empty() {
        return Err(Problem::new("the error names no object").hint("name it, as in `why deploy/web --error -`"));
    }

    let mut objects = Vec::new();
    for one in named {
        match fetch(run, one) {
            Ok(object) => objects.push(object),
            Err(problem) => run.problem(problem),
        }
    }
    Ok(objects)
}

fn pasted_objects(pasted: &[PastedPath]) -> BTreeSet<&PastedObject> {
    pasted.iter().filter_map(|one| one.object.as_ref()).collect()
}

fn fetch(run: &Run, named: &PastedObject) -> Result<Object, Problem> {
    let not_found = || Problem::new(format!("{named}, which the error names, was not found"));
    let live = run.store.live().ok_or_else(not_found)?;
    let resource = live.cluster.resolve(&named.term())?.into_iter().next().ok_or_else(not_found)?;

    let namespace = named.namespace.clone().or_else(|| live.query.namespace.clone());
    let id = Identity { api_version: resource.api_version, kind: resource.kind, namespace, name: named.name.clone() };
    run.store.get(&id).map_err(|error| match error {
        ReadError::Forbidden(problem) | ReadError::Failed(problem) => problem,
        ReadError::Absent | ReadError::Unavailable => not_found(),
    })
}

/// The paths that the user asks about. It remembers which of them have matched a field of some object.
pub struct Question {
    paths: Vec<AskedPath>,
}

/// What a question means in one object.
#[derive(Default)]
pub struct Meant {
    pub fields: Vec<Path>,
    pub variables: Vec<Variable>,
}

/// A path or a name, as it was typed or pasted.
struct AskedPath {
    selector: Selector,
    is_pasted: bool,
    /// The only object that it applies to.
    object: Option<PastedObject>,
    state: Mutex<MatchState>,
}

/// Whether a path has matched a field so far.
#[derive(Default)]
enum MatchState {
    #[default]
    Untried,
    /// With the reason why the first object lacked it.
    Unmatched(Problem),
    Matched,
}

impl Question {
    /// A pasted path applies to the object that its error names. But if the user has named objects and none of them
    /// is in the error, it applies to those.
    pub fn new(run: &Run, typed: &[String], pasted: Vec<PastedPath>, objects: &[Object]) -> Self {
        let is_present = |named: &&PastedObject| objects.iter().any(|object| named.is(&object.id));
        let (present, missing): (Vec<_>, Vec<_>) = pasted_objects(&pasted).into_iter().partition(is_present);

        let error_names_targets = run.selection.targets.is_empty() && run.selection.manifests.is_empty();
        if error_names_targets && run.selection.is_offline() {
            missing.iter().for_each(|named| run.problem(Problem::new(format!("{named} is not in the input"))));
        }
        let keeps_objects = error_names_targets || !present.is_empty();

        let mut paths: Vec<_> = typed.iter().map(|text| AskedPath::new(text)).collect();
        for PastedPath { object, path } in pasted {
            paths.push(AskedPath {
                is_pasted: true,
                object: object.filter(|_| keeps_objects),
                ..AskedPath::new(&path)
            });
        }
        Self { paths }
    }

    /// The fields that the question means in the live object. `None` if one of its paths matches none there.
    pub fn live_fields(&self, tree: &Ownership) -> Option<Vec<Path>> {
        let each: Vec<_> = self.paths_for(tree).map(|asked| asked.fields(tree, &[])).collect();
        each.iter().all(|fields| !fields.is_empty()).then(|| each.concat())
    }

    /// What the question means, among the object's fields and `others`, in order and without repeats.
    pub fn select(&self, context: &ObjectContext, tree: &Ownership, others: &[&Path]) -> Meant {
        let mut meant = Meant::default();
        for asked in self.paths_for(tree) {
            let search = asked.variables(context, tree);
            let fields = if search.found.is_empty() { asked.fields(tree, others) } else { Vec::new() };

            let mut state = lock(&asked.state);
            if !fields.is_empty() || !search.found.is_empty() {
                *state = MatchState::Matched;
            } else if matches!(*state, MatchState::Untried) {
                *state = MatchState::Unmatched(no_match(&context.builder(), tree, &asked.selector, &search.unread));
            }
            meant.fields.extend(fields);
            meant.variables.extend(search.found);
        }

        let mut seen = BTreeSet::new();
        meant.fields.retain(|path| seen.insert(path.clone()));
        meant
    }

    /// The ConfigMaps and Secrets from which the objects get a variable that is asked about, each with the question for
    /// its keys. The value was set and changed there.
    pub fn variable_holders(&self, run: &Run, objects: &[Object]) -> Vec<(Object, Self)> {
        let mut holders = BTreeMap::<_, (Object, BTreeSet<Path>)>::new();
        let may_have_variables = |object: &&Object| object.body.get("spec").is_some();

        for object in
            objects.iter().filter(may_have_variables).filter(|_| self.paths.iter().any(AskedPath::may_be_variable))
        {
            let context = ObjectContext::new(run, object.clone(), None);
            let typed = TypedObject::new(context.object.clone());
            let tree = Ownership::of(&typed);

            for Variable { holder, key, .. } in
                self.paths_for(&tree).flat_map(|asked| asked.variables(&context, &tree).found)
            {
                holders
                    .entry(holder.id.clone())
                    .or_insert_with(|| (Object::clone(&holder), BTreeSet::new()))
                    .1
                    .insert(key);
            }
        }

        holders.retain(|id, _| !objects.iter().any(|object| object.id == *id));
        let question =
            |keys: BTreeSet<Path>| Self { paths: keys.iter().map(|key| AskedPath::new(&key.to_string())).collect() };
        holders.into_values().map(|(holder, keys)| (holder, question(keys))).collect()
    }

    /// A path that no object has is an error. A pasted one is only a warning if another path has matched, since the
    /// pasted text can be about several objects.
    pub fn report_unmatched(&self, run: &Run) {
        let has_match = self.paths.iter().any(|asked| matches!(*lock(&asked.state), MatchState::Matched));

        for asked in &self.paths {
            let MatchState::Unmatched(problem) = &*lock(&asked.state) else { continue };
            if asked.is_pasted && has_match {
                run.reporter.notice(Notice::Warning(problem.message.clone()));
            } else {
                run.problem(problem.clone());
            }
        }
    }

    fn paths_for(&self, tree: &Ownership) -> impl Iterator<Item = &AskedPath> {
        self.paths.iter().filter(|asked| asked.object.as_ref().is_none_or(|named| named.is(&tree.object.id)))
    }
}

impl AskedPath {
    fn new(text: &str) -> Self {
        Self { selector: Selector::new(text), is_pasted: false, object: None, state: Mutex::default() }
    }

    fn may_be_variable(&self) -> bool {
        let text = self.selector.text();
        !self.is_pasted && !text.starts_with('.') && !text.contains('[')
    }

    /// A variable that has left `env` may still come through `envFrom`.
    fn variables(&self, context: &ObjectContext, tree: &Ownership) -> VariableSearch {
        let may_be_variable = self.may_be_variable() && self.fields(tree, &[]).is_empty();
        if may_be_variable { find_variable(context, tree, self.selector.text()) } else { VariableSearch::default() }
    }

    /// Text that matches no path is tried as the name of a list item, such as a variable.
    fn fields(&self, tree: &Ownership, others: &[&Path]) -> Vec<Path> {
        let paths = select::select(tree, &self.selector, others);
        if paths.is_empty() { select::select_by_name(tree, self.selector.text(), others) } else { paths }
    }
}

/// `unread` are the objects in `envFrom` that could not be searched for a variable of that name.
fn no_match(builder: &ReportBuilder, tree: &Ownership, selector: &Selector, unread: &[Identity]) -> Problem {
    let (id, typed) = (builder.id, selector.text());
    if !unread.is_empty() {
        let names: Vec<_> = unread.iter().map(Identity::reference).collect();
        return Problem::new(format!(
            "{id} has no field {typed}, but it may get a variable of that name through envFrom"
        ))
        .hint(format!("{} could not be read", names.join(" and ")));
    }
    let NoMatch::Absent { nearest } = select::no_match(tree, selector) else {
        return Problem::new(format!("{id}: {typed} has no owner: the server never tracks it"));
    };

    let problem = Problem::new(format!("{id} has no field {typed}: it is absent, and nobody owns it"));
    let nearest: Vec<_> = nearest.iter().map(|path| builder.path_text(path)).collect();
    match nearest.is_empty() {
        true => problem.hint("the command show lists its fields"),
        false => problem.hint(format!("did you mean {}?", nearest.join(" or "))),
    }
}
