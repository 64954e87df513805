//! A set of paths, as a trie, and its FieldsV1 encoding.

use std::cmp::Ordering;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::path::{Element, Literal, Path};

/// Membership is not inherited: a node with children may be only a prefix.
///
/// Invariant: `children` is sorted, and every child holds at least one member.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldSet {
    member: bool,
    children: Vec<(Element, FieldSet)>,
}

impl FieldSet {
    pub const EMPTY: &FieldSet = &FieldSet { member: false, children: Vec::new() };

    /// Builds a node from children in any order. Equal elements are united.
    pub fn new(member: bool, mut children: Vec<(Element, FieldSet)>) -> Self {
        children.retain(|(_, child)| !child.is_empty());
        if !children.is_sorted_by(|a, b| a.0 < b.0) {
            children.sort_by(|a, b| a.0.cmp(&b.0));
            children.dedup_by(|later, kept| {
                let equal = later.0 == kept.0;
                if equal {
                    kept.1 = kept.1.union(&later.1);
                }
                equal
            });
        }
        Self { member, children }
    }

    pub fn from_paths<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        fn build(sorted: &[&Path], depth: usize) -> FieldSet {
            let (here, below) = sorted.split_at(sorted.partition_point(|path| path.len() == depth));
            let groups = below.chunk_by(|a, b| a[depth] == b[depth]);
            FieldSet::new(
                !here.is_empty(),
                groups.map(|group| (group[0][depth].clone(), build(group, depth + 1))).collect(),
            )
        }
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.sort();
        build(&paths, 0)
    }

    /// The same set with this node itself as a member.
    pub fn with_root(self) -> Self {
        Self { member: true, ..self }
    }

    pub fn decode(fields_v1: Value) -> Result<Self, String> {
        Ok(Self { member: false, ..Self::decode_node(fields_v1)? })
    }

    fn decode_node(node: Value) -> Result<Self, String> {
        let Value::Object(steps) = node else {
            return Err("a step holds something other than an object".into());
        };
        let mut member = steps.is_empty();
        let mut children = Vec::with_capacity(steps.len());
        for (step, below) in steps {
            if step == "." {
                member = true;
            } else if let Some(element) = decode_step(&step)? {
                children.push((element, Self::decode_node(below)?));
            } else {
                children.push((Element::Unknown(Arc::new((step, Literal(below)))), Self::new(true, Vec::new())));
            }
        }
        Ok(Self::new(member, children))
    }

    pub fn encode(&self) -> Value {
        let mut steps = Map::new();
        if self.member && !self.children.is_empty() {
            steps.insert(".".into(), Map::new().into());
        }
        for (element, child) in &self.children {
            let step = match element {
                Element::Field(name) => format!("f:{name}"),
                Element::Key(key) => {
                    format!("k:{}", Value::from_iter(key.iter().map(|(name, value)| (name.as_str(), value.0.clone()))))
                }
                Element::Value(member) => format!("v:{}", member.0),
                Element::Index(index) => format!("i:{index}"),
                Element::Unknown(unknown) => {
                    steps.insert(unknown.0.clone(), unknown.1.0.clone());
                    continue;
                }
            };
            steps.insert(step, child.encode());
        }
        steps.into()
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

    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let mut children = Vec::new();
        let (mut left, mut right) = (self.children.iter().peekable(), other.children.iter().peekable());
        loop {
            let order = match (left.peek(), right.peek()) {
                (Some(a), Some(b)) => a.0.cmp(&b.0),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => break,
            };
            children.extend(match (left.next_if(|_| order.is_le()), right.next_if(|_| order.is_ge())) {
                (Some(a), Some(b)) => Some((a.0.clone(), a.1.combine(&b.1, keep))),
                (Some(only), None) if keep(true, false) => Some(only.clone()),
                (None, Some(only)) if keep(false, true) => Some(only.clone()),
                _ => None,
            });
        }
        Self::new(keep(self.member, other.member), children)
    }

    /// The members that `keep` accepts. It is also given the node, to tell leaves from parents.
    pub fn filter(&self, mut keep: impl FnMut(&Path, &FieldSet) -> bool) -> Self {
        fn walk(set: &FieldSet, path: &mut Path, keep: &mut dyn FnMut(&Path, &FieldSet) -> bool) -> FieldSet {
            let member = set.member && keep(path, set);
            let mut children = Vec::new();
            for (element, child) in &set.children {
                path.push(element.clone());
                children.push((element.clone(), walk(child, path, keep)));
                path.pop();
            }
            FieldSet::new(member, children)
        }
        walk(self, &mut Path::default(), &mut keep)
    }

    pub fn members(&self) -> Vec<Path> {
        self.collect(|_| true)
    }

    /// The members that have no member below them.
    pub fn leaves(&self) -> Vec<Path> {
        self.collect(|node| node.children.is_empty())
    }

    pub fn leaf_count(&self) -> usize {
        match &self.children[..] {
            [] => usize::from(self.member),
            children => children.iter().map(|(_, child)| child.leaf_count()).sum(),
        }
    }

    fn collect(&self, wanted: fn(&FieldSet) -> bool) -> Vec<Path> {
        let mut paths = Vec::new();
        self.filter(|path, node| {
            if wanted(node) {
                paths.push(path.clone());
            }
            false
        });
        paths
    }

    /// The set as the server reads it, which skips the steps that it does not know.
    pub fn understood(&self) -> Self {
        self.filter(|path, _| !matches!(path.last(), Some(Element::Unknown(_))))
    }
}

/// `None` for a well-formed step with a prefix that we do not know.
fn decode_step(step: &str) -> Result<Option<Element>, String> {
    let damaged = |what| format!("the step {} {what}", Value::from(step));
    let (Some(b':'), Some(rest)) = (step.as_bytes().get(1), step.get(2..)) else {
        return Err(damaged("has no prefix"));
    };
    Ok(Some(match step.as_bytes()[0] {
        b'f' => Element::field(rest),
        b'k' => {
            let key: Map<_, _> = serde_json::from_str(rest).map_err(|_| damaged("is not a JSON object"))?;
            Element::key(key.into_iter().map(|(name, value)| (name.into(), value)))
        }
        b'v' => Element::value(serde_json::from_str(rest).map_err(|_| damaged("is not JSON"))?),
        b'i' => Element::Index(rest.parse().map_err(|_| damaged("is not an integer"))?),
        _ => return Ok(None),
    }))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::model::arbitrary;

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
        assert_eq!(set.understood().encode(), json!({"f:a": {"f:b": {}}}));
        for damaged in
            [json!({"spec": {}}), json!({"k:[1]": {}}), json!({"i:x": {}}), json!({"f:a": 1}), json!({"é": {}})]
        {
            assert!(FieldSet::decode(damaged).is_err());
        }
    }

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
