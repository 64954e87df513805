//! One entry of `metadata.managedFields`. An [`Entry`] is an [`Owner`], which says who wrote and how, and the set of
//! fields that this owner has.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::Named;
use super::field_set::FieldSet;
use super::path::Element;

/// How a manager wrote: with server-side apply, or with any other create, update or patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray, Serialize)]
pub enum Operation {
    Apply,
    Update,
}

/// What sort of writer a manager is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Manual,
    Deployer,
    Controller,
    Placeholder,
    Unknown,
}

/// A class that the user assigned to a manager. It overrides our own classification.
#[derive(Debug, PartialEq)]
pub struct DeclaredClass {
    pub class: Class,
    pub description: Option<String>,
    /// The flag that assigned it.
    pub flag: &'static str,
}

/// Everything in a managedFields entry but its fields. One manager can be several owners of an object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    /// Empty if someone added the entry by hand, without a name.
    pub manager: String,
    pub operation: Operation,
    pub api_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    /// When the manager last changed any of its fields. This is not the time of any particular field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The class that the user assigned to this manager, if any.
    #[serde(skip)]
    pub declared_class: Option<Arc<DeclaredClass>>,
    /// It is an Update that holds only finalizers or status, as a controller leaves on what it reconciles.
    #[serde(skip)]
    pub only_reconciles: bool,
}

pub type Owners = Vec<Arc<Owner>>;

impl Owner {
    pub fn new(manager: &str, operation: Operation, api_version: &str) -> Self {
        Self {
            manager: manager.into(),
            operation,
            api_version: api_version.into(),
            subresource: None,
            time: None,
            declared_class: None,
            only_reconciles: false,
        }
    }

    /// The name that tables show, such as `kubectl/scale`.
    pub fn label(&self) -> String {
        let name = if self.manager.is_empty() { "<unnamed>" } else { &self.manager };
        match &self.subresource {
            Some(subresource) => format!("{name}/{subresource}"),
            None => name.into(),
        }
    }

    /// Whether the two have the same manager, operation and subresource. Ignores the API version.
    pub fn is_same_writer(&self, other: &Owner) -> bool {
        self.manager == other.manager && self.operation == other.operation && self.subresource == other.subresource
    }

    /// Whether the server treats the two as one entry.
    pub fn is_same_entry(&self, other: &Owner) -> bool {
        self.entry_identity() == other.entry_identity()
    }

    /// The manager, the subresource and, for an Update, the API version. An Apply has one entry for all versions.
    ///
    /// Mirrors kubernetes/apimachinery v0.34.0, `BuildManagerIdentifier` in `pkg/util/managedfields/internal`.
    pub fn entry_identity(&self) -> (&str, Option<&str>, Option<&str>) {
        (&self.manager, self.subresource.as_deref(), (!self.applies()).then_some(&*self.api_version))
    }

    /// Whether this is an entry of `manager` on the main resource.
    pub fn is_named(&self, manager: &str) -> bool {
        self.manager == manager && self.subresource.is_none()
    }

    pub fn is(&self, manager: &str, operation: Operation) -> bool {
        self.is_named(manager) && self.operation == operation
    }

    pub fn applies(&self) -> bool {
        self.operation == Operation::Apply
    }

    pub fn writes(&self, subresource: &str) -> bool {
        self.subresource.as_deref() == Some(subresource)
    }
}

/// The distinct labels of `owners`, for a sentence.
pub fn labels<'a>(owners: impl IntoIterator<Item = &'a Arc<Owner>>) -> String {
    let mut labels = Vec::new();
    for label in owners.into_iter().map(|owner| owner.label()) {
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
    labels.join(", ")
}

/// One decoded entry of `metadata.managedFields`.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub owner: Arc<Owner>,
    pub fields: FieldSet,
    /// Keys that we do not know, kept so that a rewritten entry loses nothing.
    extra: Map<String, Value>,
}

pub fn owners_of<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Owners {
    entries.into_iter().map(|entry| entry.owner.clone()).collect()
}

pub fn fields_of<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> FieldSet {
    FieldSet::union_of(entries.into_iter().map(|entry| &entry.fields))
}

impl Entry {
    pub fn new(owner: Owner, fields: FieldSet) -> Self {
        Self { owner: Arc::new(owner), fields, extra: Map::new() }
    }

    /// An entry that was read from an object.
    pub(super) fn recorded(mut owner: Owner, fields: FieldSet) -> Self {
        owner.only_reconciles = !owner.applies() && holds_only_finalizers_or_status(&fields);
        Self::new(owner, fields)
    }

    /// A fault in another key is reported first, as it can explain one in the fields.
    pub fn decode(entry: Value) -> Result<Self, String> {
        let Value::Object(mut keys) = entry else {
            return Err("it is not an object".into());
        };
        let owner = take_owner(&mut keys)?;
        if take_text(&mut keys, "fieldsType")?.is_some_and(|encoding| encoding != "FieldsV1") {
            return Err("its fieldsType is not FieldsV1".into());
        }

        let fields = match keys.remove("fieldsV1") {
            None | Some(Value::Null) => FieldSet::default(),
            Some(fields) => FieldSet::decode(fields)?,
        };
        Ok(Self { extra: keys, ..Self::recorded(owner, fields) })
    }

    pub fn encode(&self) -> Value {
        let owner = &self.owner;
        let texts = [
            ("manager", Some(owner.manager.clone()).filter(|name| !name.is_empty())),
            ("operation", Some(owner.operation.name().into())),
            ("apiVersion", Some(owner.api_version.clone())),
            ("subresource", owner.subresource.clone()),
            ("time", owner.time.map(|time| time.to_string())),
            ("fieldsType", Some("FieldsV1".into())),
        ];

        let mut entry = self.extra.clone();
        entry.extend(texts.into_iter().filter_map(|(key, text)| Some((key.into(), text?.into()))));
        entry.insert("fieldsV1".into(), self.fields.encode());
        entry.into()
    }
}

fn holds_only_finalizers_or_status(fields: &FieldSet) -> bool {
    let is_finalizers = |(field, _): &(Element, FieldSet)| field.name() == Some("finalizers");
    let is_such = |(field, below): &(Element, FieldSet)| match field.name() {
        Some("metadata") => below.children().iter().all(is_finalizers),
        // Argo CD's controller asks itself for an automated sync in an Application's `operation`.
        name => matches!(name, Some("status" | "operation")),
    };
    !fields.is_empty() && fields.children().iter().all(is_such)
}

fn take_owner(keys: &mut Map<String, Value>) -> Result<Owner, String> {
    let manager = take_text(keys, "manager")?.unwrap_or_default();
    let operation = take_text(keys, "operation")?.and_then(|name| name.parse().ok());
    let operation = operation.ok_or("its operation is neither Apply nor Update")?;
    let api_version = take_text(keys, "apiVersion")?.ok_or("it has no apiVersion")?;
    let subresource = take_text(keys, "subresource")?;

    let time = take_text(keys, "time")?.map(|time| time.parse());
    let time = time.transpose().map_err(|_| "its time is not a timestamp")?;

    Ok(Owner { manager, operation, api_version, subresource, time, declared_class: None, only_reconciles: false })
}

fn take_text(keys: &mut Map<String, Value>, key: &str) -> Result<Option<String>, String> {
    match keys.remove(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
        Some(_) => Err(format!("its {key} is not a string")),
    }
}
