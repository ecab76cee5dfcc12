//! The decisions behind a generated case.
//!
//! A generator draws every decision from a tape, where zero means the simplest. So any edit of the tape gives a valid
//! case, and one shrinker serves all generators (as in Hypothesis: MacIver and Donaldson, 2020).

use std::ops::Range;

/// Draws numbers from a seed or from a tape, and records them.
pub(crate) struct Choices {
    source: Source,
    tape: Vec<u32>,
    /// The parts of the tape that each made one statement or expression.
    spans: Vec<Range<usize>>,
}

enum Source {
    Seed(u64),
    Tape(std::vec::IntoIter<u32>),
}

impl Choices {
    pub(crate) fn seeded(seed: u64) -> Self {
        Self { source: Source::Seed(seed.wrapping_mul(0xd134_2543_de82_ef95)), tape: Vec::new(), spans: Vec::new() }
    }

    /// Past its end, a tape gives zeros.
    pub(crate) fn replaying(tape: Vec<u32>) -> Self {
        Self { source: Source::Tape(tape.into_iter()), tape: Vec::new(), spans: Vec::new() }
    }

    pub(crate) fn into_record(self) -> (Vec<u32>, Vec<Range<usize>>) {
        (self.tape, self.spans)
    }

    /// Records a number below `bound`. `shape` makes it from random bits.
    fn draw(&mut self, bound: usize, shape: impl FnOnce(usize) -> usize) -> usize {
        let choice = match &mut self.source {
            Source::Seed(state) => shape((split_mix(state) >> 32) as usize),
            Source::Tape(tape) => tape.next().unwrap_or(0) as usize % bound,
        };
        self.tape.push(choice as u32);
        choice
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.draw(bound, |bits| bits % bound)
    }

    pub(crate) fn between(&mut self, least: i64, most: i64) -> i64 {
        least + self.below((most - least + 1) as usize) as i64
    }

    pub(crate) fn chance(&mut self, percent: usize) -> bool {
        self.draw(2, |bits| usize::from(bits % 100 < percent)) == 1
    }

    pub(crate) fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Picks one of the last few more often than not, so that nearby code is about the same things.
    pub(crate) fn pick_recent<T: Clone>(&mut self, items: &[T]) -> T {
        let count = items.len();
        let age = self.draw(count, |bits| (bits >> 1) % if bits & 1 == 0 { count } else { count.min(3) });
        items[count - 1 - age].clone()
    }

    pub(crate) fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let total: usize = items.iter().map(|item| item.0).sum();
        let index = self.draw(items.len(), |bits| {
            let mut ends = items.iter().scan(0, |end, item| {
                *end += item.0;
                Some(*end)
            });
            ends.position(|end| bits % total < end).unwrap_or(0)
        });
        items[if items[index].0 == 0 { 0 } else { index }].1
    }

    /// An integer, mostly a small one or one at the edge of some width.
    pub(crate) fn integer(&mut self) -> i64 {
        let nudge = self.pick(&[0, 1, -1, 0, 2, -2]);
        let base = match self.weighted(&[(8, 0), (3, 1), (4, 2), (2, 3), (1, 4), (1, 5)]) {
            0 => self.between(0, 9),
            1 => self.pick(&[10, 16, 32, 63, 64, 100, 255, 1000, -8, -100]),
            2 => {
                self.pick(&[i64::MIN, 1 << 31, -1 << 31, 1 << 32, 1 << 7, -1 << 7, 1 << 8, 1 << 15, -1 << 15, 1 << 16])
            }
            3 => 1 << self.below(64),
            4 => -1 << self.below(64),
            _ => split_mix(&mut (self.below(1 << 30) as u64)) as i64 >> self.pick(&[0, 32]),
        };
        base.wrapping_add(nudge)
    }

    /// A float, often one that breaks an identity.
    pub(crate) fn float(&mut self) -> f64 {
        const ODD: &[f64] = &[-0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324, 1e308, 16_777_217.0, 1e-40];
        match self.weighted(&[(4, 0), (3, 1), (2, 2), (1, 3)]) {
            0 => self.pick(&[0.0, 1.0, -1.0, 2.0, 0.5, -0.0, 3.0, 0.1, -2.5, 1.5]),
            1 => self.between(-800, 800) as f64 / 7.0,
            2 => self.pick(ODD),
            _ => self.integer() as f64,
        }
    }

    /// Where a span starts.
    pub(crate) fn mark(&self) -> usize {
        self.tape.len()
    }

    /// Says that the choices since `mark` belong together.
    pub(crate) fn end_span(&mut self, mark: usize) {
        self.spans.push(mark..self.tape.len());
    }
}

pub(crate) fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
