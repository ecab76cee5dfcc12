//! Switches: a search tree whose leaves are jump tables, bit tests or a few comparisons.

use std::ops::RangeInclusive;

use regalloc2::Allocation;
use shoal_ir_graph::SwitchTable;

use super::{Encoder, Label};

/// Up to this many runs of keys are tested one by one.
const MAX_COMPARED: usize = 4;
/// Keys that fit one word and lead to no more places than this are tested with a mask for each place.
const MAX_MASKS: usize = 3;
/// A jump table has at most this many entries for each run of keys.
const MAX_SPARSENESS: u64 = 12;

/// Consecutive keys that lead to one place.
#[derive(Clone, Copy)]
struct Run {
    first: i64,
    last: i64,
    label: Label,
}

/// One test of a switch's key, which is signed.
pub enum SwitchStep {
    /// Jumps if the key is this one or greater.
    AtLeast(i64, Label),
    /// Jumps if the key is in the range.
    Within(RangeInclusive<i64>, Label),
    /// Jumps to the label whose mask has the bit `key - keys.start()`.
    Masks {
        /// At most 64 keys.
        keys: RangeInclusive<i64>,
        /// Each place, with its keys.
        masks: Vec<(Label, i64)>,
        /// Where any other key leads.
        default: Label,
    },
    /// Jumps through a table.
    Table {
        /// The keys of the table.
        keys: RangeInclusive<i64>,
        /// Where each leads.
        labels: Vec<Label>,
        /// Where any other key leads.
        default: Label,
    },
}

/// Whether the code of a switch is short however many arms it has.
pub(super) fn is_one_table(table: &SwitchTable) -> bool {
    let (arms, cases) = (table.arm_count() as usize, table.cases());
    arms > MAX_COMPARED + 1 && cases.len() > MAX_COMPARED && is_dense(cases[0].0, cases[cases.len() - 1].0, arms - 1)
}

fn is_dense(least: i64, greatest: i64, runs: usize) -> bool {
    greatest.abs_diff(least) < MAX_SPARSENESS * runs as u64
}

/// Emits a switch, whose operands are at `places`. `arm` gives the label of each arm.
pub(super) fn emit(
    encoder: &mut impl Encoder,
    table: &SwitchTable,
    places: &[Allocation],
    arm: impl Fn(usize) -> Label,
) {
    let default = arm(0);
    let mut runs: Vec<Run> = Vec::new();
    for &(key, number) in table.cases() {
        let label = arm(number as usize);
        match runs.last_mut() {
            _ if label == default => {}
            Some(run) if run.label == label && run.last + 1 == key => run.last = key,
            _ => runs.push(Run { first: key, last: key, label }),
        }
    }
    search(encoder, places, &runs, default);
}

/// Each part holds at most three quarters of the runs, so the recursion is logarithmic.
fn search(encoder: &mut impl Encoder, places: &[Allocation], runs: &[Run], default: Label) {
    let count = runs.len();
    if count > MAX_MASKS
        && let Some(step) = masks(runs, default)
    {
        return encoder.switch_step(step, places);
    }
    if count <= MAX_COMPARED {
        runs.iter().for_each(|run| encoder.switch_step(SwitchStep::Within(run.first..=run.last, run.label), places));
        return encoder.buffer().jump(default);
    }
    if is_dense(runs[0].first, runs[count - 1].last, count) {
        return encoder.switch_step(table(runs, default), places);
    }
    // Cutting at a wide gap keeps dense parts whole.
    let gap = |&at: &usize| (runs[at].first.abs_diff(runs[at - 1].last).ilog2() / 3, count - at.abs_diff(count / 2));
    let (low, high) = runs.split_at((count / 4..=3 * count / 4).max_by_key(gap).unwrap_or(count / 2));
    let upper = encoder.buffer().label();
    encoder.switch_step(SwitchStep::AtLeast(high[0].first, upper), places);
    search(encoder, places, low, default);
    encoder.buffer().bind(upper);
    search(encoder, places, high, default);
}

/// The test by masks, if the runs suit one.
fn masks(runs: &[Run], default: Label) -> Option<SwitchStep> {
    let (least, last) = (runs[0].first, runs[runs.len() - 1].last);
    let first = if least >= 0 && last < 64 { 0 } else { least };
    if last.abs_diff(first) >= 64 {
        return None;
    }
    let mut masks: Vec<(Label, i64)> = Vec::new();
    for run in runs {
        let bits = (run.first..=run.last).fold(0, |bits, key| bits | 1 << (key - first));
        match masks.iter_mut().find(|(label, _)| *label == run.label) {
            Some((_, mask)) => *mask |= bits,
            None => masks.push((run.label, bits)),
        }
    }
    let suits = masks.len() <= MAX_MASKS && 2 * masks.len() <= runs.len();
    suits.then_some(SwitchStep::Masks { keys: first..=last, masks, default })
}

fn table(runs: &[Run], default: Label) -> SwitchStep {
    // A few more entries save the subtraction.
    let first = if (0..8).contains(&runs[0].first) { 0 } else { runs[0].first };
    let last = runs[runs.len() - 1].last;
    let mut labels = vec![default; last.abs_diff(first) as usize + 1];
    for run in runs {
        labels[run.first.abs_diff(first) as usize..=run.last.abs_diff(first) as usize].fill(run.label);
    }
    SwitchStep::Table { keys: first..=last, labels, default }
}
