//! The release, the carrier and the sources that one object is deployed from.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::neighbours::Neighbours;
use super::{ReleaseStep, Supply};
use crate::deployers::carrier::Carrier;
use crate::deployers::flux::sources::values_holders;
use crate::deployers::helm::chart::{ChartIndex, TracedObject};
use crate::deployers::source::SourceChain;
use crate::model::object::Object;
use crate::model::path::Path;
use crate::store::ReadResult;

/// What has been read anyway to find the deployer.
pub struct Suppliers {
    chart: Option<(String, ReadResult<Arc<ChartIndex>>)>,
    carrier: Option<Carrier>,
}

/// Answers for each field of one object.
pub struct SupplyLine<'a> {
    object: &'a Object,
    suppliers: &'a Suppliers,
    neighbours: &'a dyn Neighbours,
    traced: OnceCell<Option<TracedObject<'a>>>,
    whole_chains: OnceCell<[Rc<SourceChain>; 2]>,
}

impl Suppliers {
    pub fn of(neighbours: &dyn Neighbours) -> Self {
        Self { chart: neighbours.chart(), carrier: neighbours.carrier() }
    }
}

impl<'a> SupplyLine<'a> {
    pub fn new(object: &'a Object, suppliers: &'a Suppliers, neighbours: &'a dyn Neighbours) -> Self {
        Self { object, suppliers, neighbours, traced: OnceCell::new(), whole_chains: OnceCell::new() }
    }

    pub fn is_known(&self) -> bool {
        self.suppliers.chart.is_some() || self.suppliers.carrier.is_some()
    }

    /// Enough to name the place, at no further request.
    pub fn near(&self, path: &Path) -> Supply {
        let carrier = self.suppliers.carrier.as_ref().map(|carrier| carrier.chain(self.object));
        Supply { release: self.release(path), carrier: carrier.unwrap_or_default().into(), ..Supply::default() }
    }

    pub fn whole(&self, path: &Path) -> Supply {
        let [carrier, carrier_of_values] = self.whole_chains.get_or_init(|| self.read_chains().map(Rc::new)).clone();
        Supply { release: self.release(path), carrier, carrier_of_values, ..Supply::default() }
    }

    fn read_chains(&self) -> [SourceChain; 2] {
        let Some(carrier) = &self.suppliers.carrier else { return Default::default() };
        let fetch = |id: &_| self.neighbours.get(id);

        let of_values = |holder: &Arc<Object>| Some(self.neighbours.carrier_of(holder)?.whole_chain(holder, &fetch));
        [carrier.whole_chain(self.object, &fetch), carrier.holder_of_values().and_then(of_values).unwrap_or_default()]
    }

    fn release(&self, path: &Path) -> Option<ReleaseStep> {
        let (name, reading) = self.suppliers.chart.as_ref()?;
        let index = reading.as_ref().ok();
        let traced = self.traced.get_or_init(|| index?.trace(&self.object.id)).as_ref();
        let keys = traced.map(|traced| traced.keys(path)).unwrap_or_default();

        let holder = self.suppliers.carrier.as_ref().and_then(Carrier::holder_of_values);
        let given = keys.iter().rfind(|key| key.is_given);
        Some(ReleaseStep {
            name: name.clone(),
            revision: reading.as_ref().map(|index| index.chart.revision).map_err(Clone::clone),
            lacks_object: index.is_some() && traced.is_none(),
            chart: index.map(|index| format!("{}-{}", index.chart.name, index.chart.version)),
            template: traced.and_then(|traced| traced.rendered.template.clone()),
            values_holders: holder
                .zip(given)
                .map(|(holder, key)| values_holders(holder, &key.path))
                .unwrap_or_default(),
            keys,
        })
    }
}
