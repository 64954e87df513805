//! The error for a `--field` that no object has, with the names that may have been meant.

use crate::analysis::history::AskedFields;
use crate::model::problem::{Problem, counted};
use crate::model::selector::Selector;
use crate::report::Wording;

const MOST_SUGGESTIONS: usize = 3;

pub struct FieldSearch<'s> {
    selectors: &'s [Selector],
    /// For each selector, the most similar names so far, best first. `None` once it is found.
    misses: Vec<Option<Vec<(f64, String)>>>,
    objects: usize,
    first_object: String,
}

impl<'s> FieldSearch<'s> {
    pub fn new(selectors: &'s [Selector]) -> Self {
        Self { selectors, misses: vec![Some(Vec::new()); selectors.len()], objects: 0, first_object: String::new() }
    }

    pub fn add(&mut self, asked: &AskedFields, wording: &Wording) {
        self.objects += 1;
        if self.objects == 1 {
            self.first_object = wording.id.to_string();
        }

        for (position, miss) in self.misses.iter_mut().enumerate() {
            miss.take_if(|_| asked.is_found(position));
            let Some(names) = miss else { continue };

            // A key can itself be hidden.
            let similar = asked.names_like(&self.selectors[position]);
            let shown = similar.filter(|one| wording.redactor.path(one.path) == *one.path);
            names.extend(shown.map(|one| (one.resemblance, one.name.to_string())));

            names.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
            names.dedup();
            names.truncate(MOST_SUGGESTIONS);
        }
    }

    /// Whether fields were asked for, and the objects so far have none of them.
    pub fn has_found_nothing(&self) -> bool {
        self.objects > 0 && !self.misses.is_empty() && self.misses.iter().all(Option::is_some)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let missed = self.selectors.iter().zip(&self.misses).filter(|_| self.objects > 0);
        missed.filter_map(|(selector, miss)| Some(self.problem(selector.text(), miss.as_ref()?))).collect()
    }

    fn problem(&self, typed: &str, similar: &[(f64, String)]) -> Problem {
        let problem = Problem::new(match self.objects {
            1 => format!("{} has no field {typed}, now or in the history that is kept", self.first_object),
            count => {
                format!("none of {} has a field {typed}, now or in the history that is kept", counted(count, "object"))
            }
        });

        let names: Vec<_> = similar.iter().map(|(_, name)| name.as_str()).collect();
        if names.is_empty() { problem } else { problem.hint(format!("did you mean {}?", names.join(" or "))) }
    }
}
