//! Walks the trails of some fields from object to object, and reads each step once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::case::Case;
use super::memo::Memo;
use super::study::Study;
use crate::analysis::drift::DriftOptions;
use crate::analysis::origin::{Link, Neighbours, Onward, Origin, OriginStep, Station};
use crate::analysis::surroundings::{Sought, Surroundings};
use crate::cluster::Query;
use crate::input::chart;
use crate::model::audit::MutatingWebhook;
use crate::model::object::{Identity, Object};
use crate::model::path::Path;
use crate::model::problem::Problem;
use crate::model::reading::{Miss, Reading};
use crate::model::release::ReleaseName;
use crate::tools::Records;
use crate::tools::chart::ChartIndex;
use crate::tools::sources::Carrier;

type KindInNamespace = (String, Option<String>);

/// What the trails of one run have read.
#[derive(Default)]
pub struct Origins {
    objects: Memo<Identity, Reading<Arc<Object>>>,
    lists: Memo<KindInNamespace, Reading<Arc<Vec<Object>>>>,
    charts: Memo<ReleaseName, Reading<Arc<ChartIndex>>>,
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
    pub fn of(&self, case: &Case, study: &Study, paths: &[Path], webhooks: &[MutatingWebhook]) -> Vec<Origin> {
        if paths.is_empty() {
            return Vec::new();
        }
        self.follow(case, study, paths, &Arrival { link: None, passed: &[], webhooks })
    }

    fn follow(&self, case: &Case, study: &Study, paths: &[Path], arrival: &Arrival) -> Vec<Origin> {
        let Arrival { link, passed, webhooks } = *arrival;
        let station = Station {
            tree: study.tree,
            baseline: study.baseline,
            drift: &study.drift,
            webhooks,
            link,
            passed,
            surroundings: case,
            neighbours: &Neighbourhood { case, origins: self },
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

        let passed = [passed, std::slice::from_ref(&case.object.id)].concat();
        for party in parties.into_values() {
            origins.extend(self.send_on(party, case, &passed));
        }
        origins.into_values().collect()
    }

    fn send_on(&self, party: Party, from: &Case, passed: &[Identity]) -> Vec<(usize, Origin)> {
        let case = Case::new(from.run, Object::clone(&party.object), None);
        let arrival = Arrival { link: Some(party.link), passed, webhooks: &[] };
        let origins = case.study(&DriftOptions::default(), |study| self.follow(&case, &study, &party.paths, &arrival));
        from.adopt_gaps(&case);

        let mut arrived = Vec::new();
        for ((position, earlier_steps), mut origin) in party.travellers.into_iter().zip(origins) {
            origin.steps.splice(..0, earlier_steps);
            arrived.push((position, origin));
        }
        arrived
    }
}

struct Neighbourhood<'a> {
    case: &'a Case<'a>,
    origins: &'a Origins,
}

impl Neighbourhood<'_> {
    /// A reference can name a version that is not served, or was not the one saved.
    fn in_any_version(&self, id: &Identity) -> Reading<Object> {
        let source = &self.case.run.source;
        match source.get(id) {
            Err(Miss::OutOfReach) if source.live().is_some() => {
                source.get(&Identity { api_version: source.version_of(id.group(), &id.kind)?, ..id.clone() })
            }
            Err(Miss::OutOfReach) => {
                let query = Query { namespace: id.namespace.clone(), ..Query::default() }.named(&id.name);
                source.list(&id.api_version, &id.kind, &query)?.pop().ok_or(Miss::OutOfReach)
            }
            reading => reading,
        }
    }

    fn read_chart(&self, name: &ReleaseName) -> Reading<Arc<ChartIndex>> {
        let unreadable = || Miss::Failed(Problem::new(format!("the chart of release {} cannot be read", name.name)));
        let chart = chart::read(&self.case.release(name)?.base).ok_or_else(unreadable)?;
        Ok(Arc::new(ChartIndex::new(chart)))
    }
}

impl Neighbours for Neighbourhood<'_> {
    fn get(&self, id: &Identity) -> Reading<Arc<Object>> {
        let reading = self.origins.objects.get(id.clone(), || self.in_any_version(id).map(Arc::new));
        self.case.noting(|| Sought::Step(id.clone()), reading)
    }

    fn list(&self, api_version: &str, kind: &str) -> Reading<Arc<Vec<Object>>> {
        let query = Query { namespace: self.case.object.id.namespace.clone(), ..Query::default() };
        let list = || self.case.run.source.list(api_version, kind, &query).map(Arc::new);

        let reading = self.origins.lists.get((kind.into(), query.namespace.clone()), list);
        self.case.noting(|| Sought::StepAmong(kind.into()), reading)
    }

    fn horizontal_autoscaler(&self) -> Option<Object> {
        self.case.horizontal_autoscaler()
    }

    fn chart(&self) -> Option<(String, Reading<Arc<ChartIndex>>)> {
        let name = self.case.deployer()?.release()?;
        Some((name.name.clone(), self.origins.charts.get(name.clone(), || self.read_chart(name))))
    }

    fn carrier(&self) -> Option<Carrier> {
        Carrier::of(self.case.deployer()?, self.case)
    }

    fn carrier_of(&self, other: &Object) -> Option<Carrier> {
        let case = Case::new(self.case.run, other.clone(), None);
        let carrier = case.deployer().and_then(|deployer| Carrier::of(deployer, &case));
        self.case.adopt_gaps(&case);
        carrier
    }
}
