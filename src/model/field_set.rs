//! [`FieldSet`], the set of paths that one managedFields entry owns. Ownership is computed with the union, difference
//! and intersection of these sets. In JSON a set is written as FieldsV1, where each key is one path element: `f:` for a
//! field, `k:` for a keyed item, `v:` for a member of a set, and `i:` for an index.
//!
//! Mirrors kubernetes-sigs/structured-merge-diff v6.3.0, `fieldpath.Set` with `FromJSON` and `DeserializePathElement`.
//! Upstream drops a key with an unknown prefix. We keep it, so that encoding the set again loses nothing.

use std::cmp::Ordering;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::path::{Element, Literal, Path};

/// A set of paths, stored as a trie. Each node is itself a set, of the paths below it. Membership is not inherited:
/// `.a.b` can be a member while `.a` is not, and the reverse.
///
/// Invariant: `children` is sorted, and every child holds at least one member.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldSet {
    member: bool,
    children: Vec<(Element, FieldSet)>,
}

impl FieldSet {
    pub const EMPTY: &FieldSet = &FieldSet { member: false, children: Vec::new() };

    /// Builds a node from children in any order. Children with the same element are merged.
    pub fn new(member: bool, mut children: Vec<(Element, FieldSet)>) -> Self {
        children.retain(|(_, child)| !child.is_empty());
        if !children.is_sorted_by(|a, b| a.0 < b.0) {
            children.sort_by(|a, b| a.0.cmp(&b.0));
            merge_equal_children(&mut children);
        }
        Self { member, children }
    }

    pub fn from_paths<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.sort();
        Self::from_sorted(&paths, 0)
    }

    /// Builds the node at `depth`. `paths` must be sorted, and have their first `depth` elements in common.
    fn from_sorted(paths: &[&Path], depth: usize) -> Self {
        let (here, below) = paths.split_at(paths.partition_point(|path| path.len() == depth));

        let groups = below.chunk_by(|a, b| a[depth] == b[depth]);
        let children = groups.map(|group| (group[0][depth].clone(), Self::from_sorted(group, depth + 1)));
        Self::new(!here.is_empty(), children.collect())
    }

    /// The same set with this node itself as a member.
    pub fn with_root(self) -> Self {
        Self { member: true, ..self }
    }

    pub fn without_root(self) -> Self {
        Self { member: false, ..self }
    }

    pub fn is_member(&self) -> bool {
        self.member
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub fn children(&self) -> &[(Element, FieldSet)] {
        &self.children
    }

    pub fn child(&self, element: &Element) -> &FieldSet {
        match self.children.binary_search_by(|(other, _)| other.cmp(element)) {
            Ok(index) => &self.children[index].1,
            Err(_) => Self::EMPTY,
        }
    }

    pub fn at(&self, path: &[Element]) -> &FieldSet {
        path.iter().fold(self, Self::child)
    }

    pub fn contains(&self, path: &[Element]) -> bool {
        self.at(path).member
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a || b)
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && !b)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && b)
    }

    pub fn union_of<'a>(sets: impl IntoIterator<Item = &'a FieldSet>) -> Self {
        sets.into_iter().fold(Self::default(), |all, set| all.union(set))
    }

    /// `keep` says whether a path stays, given whether each side has it.
    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let mut left = self.children.iter().peekable();
        let mut right = other.children.iter().peekable();
        let mut children = Vec::new();
        loop {
            let order = match (left.peek(), right.peek()) {
                (Some(a), Some(b)) => a.0.cmp(&b.0),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => break,
            };

            match (left.next_if(|_| order.is_le()), right.next_if(|_| order.is_ge())) {
                (Some((element, a)), Some((_, b))) => children.push((element.clone(), a.combine(b, keep))),
                (Some(only), None) if keep(true, false) => children.push(only.clone()),
                (None, Some(only)) if keep(false, true) => children.push(only.clone()),
                _ => {}
            }
        }
        Self::new(keep(self.member, other.member), children)
    }

    /// The members that `keep` accepts. `keep` also gets the member's node, so that it can tell leaves from parents.
    pub fn filter(&self, mut keep: impl FnMut(&Path, &FieldSet) -> bool) -> Self {
        self.filter_at(&mut Path::default(), &mut keep)
    }

    fn filter_at(&self, path: &mut Path, keep: &mut dyn FnMut(&Path, &FieldSet) -> bool) -> Self {
        let member = self.member && keep(path, self);

        let mut children = Vec::new();
        for (element, child) in &self.children {
            path.push(element.clone());
            children.push((element.clone(), child.filter_at(path, keep)));
            path.pop();
        }
        Self::new(member, children)
    }

    pub fn members(&self) -> Vec<Path> {
        self.members_where(|_| true)
    }

    /// The members that have no member below them.
    pub fn leaves(&self) -> Vec<Path> {
        self.members_where(|node| node.children.is_empty())
    }

    pub fn leaf_count(&self) -> usize {
        match &self.children[..] {
            [] => usize::from(self.member),
            children => children.iter().map(|(_, child)| child.leaf_count()).sum(),
        }
    }

    fn members_where(&self, wanted: fn(&FieldSet) -> bool) -> Vec<Path> {
        let mut paths = Vec::new();
        self.filter(|path, node| {
            if wanted(node) {
                paths.push(path.clone());
            }
            false
        });
        paths
    }

    /// The set without its unknown path elements. The server skips those when it reads an entry.
    pub fn without_unknown_elements(&self) -> Self {
        self.filter(|path, _| !matches!(path.last(), Some(Element::Unknown(_))))
    }
}

fn merge_equal_children(children: &mut Vec<(Element, FieldSet)>) {
    children.dedup_by(|(element, later), (kept_element, kept)| {
        let is_equal = element == kept_element;
        if is_equal {
            *kept = kept.union(later);
        }
        is_equal
    });
}

/// The key that marks a node with children as a member itself.
pub(super) const SELF_KEY: &str = ".";

impl FieldSet {
    pub fn decode(fields_v1: Value) -> Result<Self, String> {
        Self::decode_node(fields_v1).map(Self::without_root)
    }

    fn decode_node(node: Value) -> Result<Self, String> {
        let Value::Object(steps) = node else {
            return Err("a step holds something other than an object".into());
        };

        let mut member = steps.is_empty();
        let mut children = Vec::with_capacity(steps.len());
        for (step, below) in steps {
            if step == SELF_KEY {
                member = true;
            } else if let Some(element) = decode_step(&step)? {
                children.push((element, Self::decode_node(below)?));
            } else {
                let unknown = Element::Unknown(Arc::new((step, Literal(below))));
                children.push((unknown, Self::default().with_root()));
            }
        }
        Ok(Self::new(member, children))
    }

    pub fn encode(&self) -> Value {
        let mut steps = Map::new();
        if self.member && !self.children.is_empty() {
            steps.insert(SELF_KEY.into(), Map::new().into());
        }

        for (element, child) in &self.children {
            let below = match element {
                Element::Unknown(unknown) => unknown.1.0.clone(),
                _ => child.encode(),
            };
            steps.insert(encode_step(element), below);
        }
        steps.into()
    }
}

fn encode_step(element: &Element) -> String {
    match element {
        Element::Field(name) => format!("f:{name}"),
        Element::Key(key) => {
            let fields: Value = key.iter().map(|(name, value)| (name.as_str(), value.0.clone())).collect();
            format!("k:{fields}")
        }
        Element::Value(member) => format!("v:{}", member.0),
        Element::Index(index) => format!("i:{index}"),
        Element::Unknown(unknown) => unknown.0.clone(),
    }
}

/// `None` for a well-formed step with a prefix that we do not know.
pub(super) fn decode_step(step: &str) -> Result<Option<Element>, String> {
    if let Some(name) = step.strip_prefix("f:") {
        return Ok(Some(Element::field(name)));
    }
    let Some((prefix, rest)) = step.split_at_checked(2).filter(|(prefix, _)| prefix.ends_with(':')) else {
        return Err(damaged(step, "has no prefix"));
    };

    let element = match prefix {
        "k:" => {
            let key: Map<_, _> = serde_json::from_str(rest).map_err(|_| damaged(step, "is not a JSON object"))?;
            Element::key(key.into_iter().map(|(name, value)| (name.into(), value)))
        }
        "v:" => Element::value(serde_json::from_str(rest).map_err(|_| damaged(step, "is not JSON"))?),
        "i:" => Element::Index(rest.parse().map_err(|_| damaged(step, "is not an integer"))?),
        _ => return Ok(None),
    };
    Ok(Some(element))
}

fn damaged(step: &str, what: &str) -> String {
    format!("the step {} {what}", Value::from(step))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::arbitrary;

    #[test]
    fn sets_round_trip_and_obey_set_algebra() {
        arbitrary::check(500, |rng| {
            let (a, b) = (arbitrary::field_set(rng), arbitrary::field_set(rng));
            assert_eq!(FieldSet::decode(a.encode()).unwrap(), a);
            let plain = |set: &FieldSet| set.members().into_iter().collect::<BTreeSet<_>>();
            assert_eq!(plain(&a.union(&b)), &plain(&a) | &plain(&b));
            assert_eq!(plain(&a.difference(&b)), &plain(&a) - &plain(&b));
            assert_eq!(plain(&a.intersection(&b)), &plain(&a) & &plain(&b));
            // A leftover prefix would read back as a member.
            assert_eq!(FieldSet::decode(a.difference(&b).encode()).unwrap(), a.difference(&b));
        });
    }
}

#[cfg(test)]
mod fields_v1_tests {
    use serde_json::json;

    use super::*;
    use crate::model::path::Path;

    fn members(fields_v1: Value) -> Vec<String> {
        FieldSet::decode(fields_v1).unwrap().members().iter().map(Path::to_string).collect()
    }

    #[test]
    fn only_dots_and_leaves_are_members() {
        let set =
            json!({"f:a": {"f:b": {}}, "f:c": {".": {}, "k:{\"z\":1,\"a\":\"\\u003c\"}": {"f:.": {}}, "v:1e-07": {}}});
        assert_eq!(members(set), [".a.b", ".c", r#".c[a="<",z=1]["."]"#, ".c[=1e-7]"]);
        assert!(members(json!({})).is_empty());
    }

    #[test]
    fn two_spellings_of_a_key_are_one_item() {
        let set = json!({"k:{\"id\":1}": {"f:a": {}}, "k:{\"id\":1.0}": {"f:b": {}}, "k:{\"id\":\"1\"}": {}});
        assert_eq!(FieldSet::decode(set).unwrap().children().len(), 2);
    }

    #[test]
    fn unknown_steps_pass_through_and_malformed_ones_void_the_set() {
        let unknown = json!({"f:a": {"x:new": {"anything": [1]}, "f:b": {}}});
        let set = FieldSet::decode(unknown.clone()).unwrap();
        assert_eq!(set.encode(), unknown);
        assert_eq!(set.without_unknown_elements().encode(), json!({"f:a": {"f:b": {}}}));
        for damaged in
            [json!({"spec": {}}), json!({"k:[1]": {}}), json!({"i:x": {}}), json!({"f:a": 1}), json!({"é": {}})]
        {
            assert!(FieldSet::decode(damaged).is_err());
        }
    }
}
