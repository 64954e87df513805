//! One entry of `metadata.managedFields`: an owner and its fields.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::field_set::FieldSet;
use super::manager::{Class, LAST_APPLIED_KEEPER, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Apply,
    Update,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "Apply",
            Self::Update => "Update",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    /// Empty where an entry was edited in without a name.
    pub manager: String,
    pub operation: Operation,
    pub api_version: String,
    pub subresource: Option<String>,
    /// When the manager last changed any value: never the time of one field.
    pub time: Option<Timestamp>,
    pub role: Role,
}

pub type Owners = Vec<Arc<Owner>>;

impl Owner {
    pub fn new(manager: &str, operation: Operation, api_version: &str) -> Self {
        let role = Role::of(manager, operation, None);
        Self {
            manager: manager.into(),
            operation,
            api_version: api_version.into(),
            subresource: None,
            time: None,
            role,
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

    /// Whether the server takes the two for one entry. Only an Update's version is part of that.
    pub fn is_same_entry(&self, other: &Owner) -> bool {
        (&self.manager, self.operation, &self.subresource) == (&other.manager, other.operation, &other.subresource)
            && (self.operation == Operation::Apply || self.api_version == other.api_version)
    }

    /// Whether this is `manager`'s entry for that operation on the main resource.
    pub fn is(&self, manager: &str, operation: Operation) -> bool {
        self.manager == manager && self.operation == operation && self.subresource.is_none()
    }

    pub fn writes(&self, subresource: &str) -> bool {
        self.subresource.as_deref() == Some(subresource)
    }

    /// Whether this is a kubectl command that only ever makes new objects.
    pub fn creates(&self) -> bool {
        matches!(self.manager.as_str(), "kubectl-create" | "kubectl-run" | "kubectl-expose" | "kubectl-autoscale")
    }

    /// Whether this owner keeps the object to a manifest: a deployment tool, or any other applier.
    pub fn deploys(&self) -> bool {
        self.subresource.is_none()
            && self.manager != LAST_APPLIED_KEEPER
            && match self.role.class {
                Class::Deployer => true,
                Class::Unknown => self.operation == Operation::Apply,
                Class::Manual | Class::Controller | Class::Placeholder => false,
            }
    }

    /// The tool behind the name where we know one, else the name.
    pub fn tool(&self) -> &str {
        self.role.tool.unwrap_or(&self.manager)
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

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub owner: Arc<Owner>,
    pub fields: FieldSet,
    /// Keys that we do not know, kept so that a rewritten entry loses nothing.
    extra: Map<String, Value>,
}

impl Entry {
    pub fn new(owner: Owner, fields: FieldSet) -> Self {
        Self { owner: Arc::new(owner), fields, extra: Map::new() }
    }

    pub fn decode(entry: Value) -> Result<Self, String> {
        let Value::Object(mut extra) = entry else {
            return Err("it is not an object".into());
        };
        let mut text = |key| match extra.remove(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
            Some(_) => Err(format!("its {key} is not a string")),
        };
        let manager = text("manager")?.unwrap_or_default();
        let operation = match text("operation")?.as_deref() {
            Some("Apply") => Operation::Apply,
            Some("Update") => Operation::Update,
            _ => return Err("its operation is neither Apply nor Update".into()),
        };
        let api_version = text("apiVersion")?.ok_or("it has no apiVersion")?;
        let subresource = text("subresource")?;
        let time = text("time")?.map(|time| time.parse()).transpose().map_err(|_| "its time is not a timestamp")?;
        if text("fieldsType")?.is_some_and(|encoding| encoding != "FieldsV1") {
            return Err("its fieldsType is not FieldsV1".into());
        }
        let fields = match extra.remove("fieldsV1") {
            None | Some(Value::Null) => FieldSet::default(),
            Some(fields) => FieldSet::decode(fields)?,
        };
        let role = Role::of(&manager, operation, subresource.as_deref());
        let owner = Arc::new(Owner { manager, operation, api_version, subresource, time, role });
        Ok(Self { owner, fields, extra })
    }

    pub fn encode(&self) -> Value {
        let owner = &self.owner;
        let mut entry = self.extra.clone();
        let texts = [
            ("manager", Some(owner.manager.clone()).filter(|name| !name.is_empty())),
            ("operation", Some(owner.operation.name().into())),
            ("apiVersion", Some(owner.api_version.clone())),
            ("subresource", owner.subresource.clone()),
            ("time", owner.time.map(|time| time.to_string())),
            ("fieldsType", Some("FieldsV1".into())),
        ];
        entry.extend(texts.into_iter().filter_map(|(key, text)| Some((key.into(), text?.into()))));
        entry.insert("fieldsV1".into(), self.fields.encode());
        entry.into()
    }
}
