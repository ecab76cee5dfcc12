//! Which pass changed which function, so that a clean-up runs only where there is something to clean.

use crate::Pass;

/// A pass at its place in one run of a pipeline.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) pass: Pass,
    /// Its own name, if some step waits for that.
    name: Changes,
    causes: Changes,
}

/// The passes whose latest run changed a function, of those that some step waits for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes(u64);

/// Only the standard table names causes, and it has fewer than 64 names.
pub(crate) fn steps(passes: &[Pass]) -> Vec<Step> {
    let mut awaited: Vec<&str> = passes.iter().flat_map(|pass| pass.causes).copied().collect();
    awaited.sort_unstable();
    awaited.dedup();
    let set = |names: &[&str]| {
        Changes(names.iter().filter_map(|name| awaited.binary_search(name).ok()).fold(0, |set, index| set | 1 << index))
    };
    passes.iter().map(|pass| Step { pass: pass.clone(), name: set(&[pass.name()]), causes: set(pass.causes) }).collect()
}

impl Step {
    /// Whether it is to run on a function with this past.
    pub(crate) fn is_due(&self, changes: Changes) -> bool {
        self.causes.0 == 0 || self.causes.0 & changes.0 != 0
    }

    /// Notes its turn on a function, whether or not it ran.
    pub(crate) fn record(&self, changes: &mut Changes, has_changed: bool) {
        changes.0 = if has_changed { changes.0 | self.name.0 } else { changes.0 & !self.name.0 };
    }
}
