//! Walks the trails of some fields from object to object, and reads each step once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::neighbours::Neighbours;
use super::step::{Onward, Station};
use super::{Link, Origin, OriginStep};
use crate::audit::write::MutatingWebhook;
use crate::commands::drift::{self, Comparison, DriftOptions};
use crate::deployers::Records;
use crate::deployers::carrier::Carrier;
use crate::deployers::helm;
use crate::deployers::helm::ReleaseName;
use crate::deployers::helm::chart::ChartIndex;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::report::unread::SideRead;
use crate::run::context::ObjectContext;
use crate::run::related_objects::RelatedObjects;
use crate::store::cache::Memo;
use crate::store::cluster::Query;
use crate::store::{ReadError, ReadResult};

type KindInNamespace = (String, Option<String>);

/// What the trails of one run have read.
#[derive(Default)]
pub struct Origins {
    objects: Memo<Identity, ReadResult<Arc<Object>>>,
    lists: Memo<KindInNamespace, ReadResult<Arc<Vec<Object>>>>,
    charts: Memo<ReleaseName, ReadResult<Arc<ChartIndex>>>,
}

/// The fields whose trails lead to one object.
struct Party {
    object: Arc<Object>,
    link: Link,
    paths: Vec<Path>,
    /// For each, its position among the fields that were asked about, and its steps so far.
    travellers: Vec<(usize, Vec<OriginStep>)>,
}

/// How the trails came to an object.
struct Arrival<'a> {
    link: Option<Link>,
    passed: &'a [Identity],
    webhooks: &'a [MutatingWebhook],
}

impl Origins {
    /// One for each path, in order.
    pub fn of(
        &self,
        context: &ObjectContext,
        study: &Comparison,
        paths: &[Path],
        webhooks: &[MutatingWebhook],
    ) -> Vec<Origin> {
        if paths.is_empty() {
            return Vec::new();
        }
        self.follow(context, study, paths, &Arrival { link: None, passed: &[], webhooks })
    }

    fn follow(&self, context: &ObjectContext, study: &Comparison, paths: &[Path], arrival: &Arrival) -> Vec<Origin> {
        let Arrival { link, passed, webhooks } = *arrival;
        let station = Station {
            tree: study.tree,
            baseline: study.baseline,
            drift: &study.drift,
            webhooks,
            link,
            passed,
            related_objects: context,
            neighbours: &Neighbourhood { context, origins: self },
        };

        let (mut origins, mut parties) = (BTreeMap::new(), BTreeMap::new());
        for (position, onward) in station.onward(paths).into_iter().enumerate() {
            match onward {
                Onward::Ends(origin) => _ = origins.insert(position, *origin),
                Onward::Leads { steps, link, object, path } => {
                    let empty = Party { object, link, paths: Vec::new(), travellers: Vec::new() };
                    let party = parties.entry(empty.object.id.clone()).or_insert(empty);
                    party.paths.push(path);
                    party.travellers.push((position, steps));
                }
            }
        }

        let passed = [passed, std::slice::from_ref(&context.object.id)].concat();
        for party in parties.into_values() {
            origins.extend(self.send_on(party, context, &passed));
        }
        origins.into_values().collect()
    }

    fn send_on(&self, party: Party, from: &ObjectContext, passed: &[Identity]) -> Vec<(usize, Origin)> {
        let context = ObjectContext::new(from.run, Object::clone(&party.object), None);
        let arrival = Arrival { link: Some(party.link), passed, webhooks: &[] };
        let origins = drift::compare(&context, &DriftOptions::default(), |study| {
            self.follow(&context, &study, &party.paths, &arrival)
        });
        from.adopt_failed_reads(&context);

        let mut arrived = Vec::new();
        for ((position, earlier_steps), mut origin) in party.travellers.into_iter().zip(origins) {
            origin.steps.splice(..0, earlier_steps);
            arrived.push((position, origin));
        }
        arrived
    }
}

struct Neighbourhood<'a> {
    context: &'a ObjectContext<'a>,
    origins: &'a Origins,
}

impl Neighbourhood<'_> {
    /// A reference can name a version that is not served, or was not the one saved.
    fn in_any_version(&self, id: &Identity) -> ReadResult<Object> {
        let source = &self.context.run.store;
        match source.get(id) {
            Err(ReadError::Unavailable) if source.live().is_some() => {
                source.get(&Identity { api_version: source.version_of(id.group(), &id.kind)?, ..id.clone() })
            }
            Err(ReadError::Unavailable) => {
                let query = Query { namespace: id.namespace.clone(), ..Query::default() }.named(&id.name);
                source.list(&id.api_version, &id.kind, &query)?.pop().ok_or(ReadError::Unavailable)
            }
            reading => reading,
        }
    }

    fn read_chart(&self, name: &ReleaseName) -> ReadResult<Arc<ChartIndex>> {
        let unreadable =
            || ReadError::Failed(Problem::new(format!("the chart of release {} cannot be read", name.name)));
        let chart = helm::read_chart(&*self.context.release(name)?).ok_or_else(unreadable)?;
        Ok(Arc::new(ChartIndex::new(chart)))
    }
}

impl Neighbours for Neighbourhood<'_> {
    fn get(&self, id: &Identity) -> ReadResult<Arc<Object>> {
        let reading = self.origins.objects.get(id.clone(), || self.in_any_version(id).map(Arc::new));
        self.context.track_read(|| SideRead::Step(id.clone()), reading)
    }

    fn list(&self, api_version: &str, kind: &str) -> ReadResult<Arc<Vec<Object>>> {
        let query = Query { namespace: self.context.object.id.namespace.clone(), ..Query::default() };
        let list = || self.context.run.store.list(api_version, kind, &query).map(Arc::new);

        let reading = self.origins.lists.get((kind.into(), query.namespace.clone()), list);
        self.context.track_read(|| SideRead::StepAmong(kind.into()), reading)
    }

    fn horizontal_autoscaler(&self) -> Option<Object> {
        self.context.horizontal_autoscaler()
    }

    fn chart(&self) -> Option<(String, ReadResult<Arc<ChartIndex>>)> {
        let name = self.context.deployer()?.release()?;
        Some((name.name.clone(), self.origins.charts.get(name.clone(), || self.read_chart(name))))
    }

    fn carrier(&self) -> Option<Carrier> {
        Carrier::of(self.context.deployer()?, self.context)
    }

    fn carrier_of(&self, other: &Object) -> Option<Carrier> {
        let context = ObjectContext::new(self.context.run, other.clone(), None);
        let carrier = context.deployer().and_then(|deployer| Carrier::of(deployer, &context));
        self.context.adopt_failed_reads(&context);
        carrier
    }
}
