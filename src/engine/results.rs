//! What came of some objects, while it waits for its turn to be printed.

use super::audience::Delivery;
use crate::analysis::surroundings::Gap;
use crate::model::problem::Problem;

#[derive(Default)]
pub(super) struct Results<'r> {
    pub problems: Vec<Problem>,
    pub gaps: Vec<Gap>,
    pub deliveries: Vec<Delivery<'r>>,
    pub objects: usize,
}

impl Results<'_> {
    pub fn failed(problem: Problem) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub fn absorb(&mut self, more: Self) {
        self.problems.extend(more.problems);
        self.gaps.extend(more.gaps);
        self.deliveries.extend(more.deliveries);
        self.objects += more.objects;
    }
}
