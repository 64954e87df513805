//! An object together with what is needed to read its entries right.

use std::rc::Rc;

use crate::model::object::Object;
use crate::model::schema::Type;

/// The object in another API version. Entries are never converted, so their paths only fit there.
pub struct Version {
    pub api_version: String,
    /// `None` if it was not, or could not be, read in that version.
    pub object: Option<Rc<Object>>,
    pub ty: Type<'static>,
}

pub struct Subject {
    pub object: Rc<Object>,
    pub ty: Type<'static>,
    /// One for each other version that an entry names.
    pub versions: Vec<Version>,
}

impl Subject {
    /// With the built-in schemas, and no other version read.
    pub fn new(object: Rc<Object>) -> Self {
        let mut versions: Vec<Version> = Vec::new();
        for entry in &object.entries {
            let api_version = &entry.owner.api_version;
            if *api_version != object.id.api_version && versions.iter().all(|v| v.api_version != *api_version) {
                let ty = Type::built_in(api_version, &object.id.kind);
                versions.push(Version { api_version: api_version.clone(), object: None, ty });
            }
        }

        Self { ty: Type::built_in(&object.id.api_version, &object.id.kind), object, versions }
    }
}
