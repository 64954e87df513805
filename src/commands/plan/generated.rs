//! Compares a new generated ConfigMap or Secret with the one that it replaces. Otherwise a reviewer would see only two
//! hashes, and not the change of configuration behind them.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::apply::defaults::string_data;
use crate::apply::typed;
use crate::deployers::kubectl::generated::{by_generator, unhashed};
use crate::model::change::Change;
use crate::model::object::{Identity, Object};
use crate::model::references::configuration_of;
use crate::model::schema::Type;
use crate::run::context::ObjectContext;
use crate::run::manifests::Manifests;

/// For each generated object that a workload of the input begins to read, the one that it stops reading.
pub struct Predecessors(HashMap<Identity, Identity>);

/// The live object that a new one replaces, and how their data differs.
pub struct Replaced {
    pub object: Object,
    pub changes: Vec<Change>,
}

impl Predecessors {
    pub fn of(manifests: &Manifests) -> Self {
        let mut predecessors = HashMap::new();
        for pair in manifests.pairs() {
            let Some(live) = &pair.live else { continue };
            let (before, after) = (configuration_of(live), configuration_of(&pair.manifest));

            let dropped = by_generator(before.difference(&after).cloned());
            for new in after.difference(&before) {
                let old = dropped.get(&unhashed(new)).and_then(|generations| generations.first());
                predecessors.extend(old.map(|old| (new.clone(), old.clone())));
            }
        }
        Self(predecessors)
    }

    /// The context's object is the new manifest. A read that fails is reported with the workload, which makes it too.
    pub fn replaced_by(&self, context: &ObjectContext) -> Option<Replaced> {
        let manifest = &context.object;
        let object = context.run.store.get_batched(self.0.get(&manifest.id)?).ok()?;

        let ty = Type::built_in(&manifest.id.api_version, &manifest.id.kind);
        let changes = typed::leaf_changes(&data_of(&object), &data_of(manifest), ty).collect();
        Some(Replaced { object, changes })
    }
}

fn data_of(object: &Object) -> Value {
    let body = string_data::folded(&object.id, &object.body);
    let map = |name: &str| body[name].as_object().cloned().unwrap_or_default();
    json!({"data": map("data"), "binaryData": map("binaryData")})
}
