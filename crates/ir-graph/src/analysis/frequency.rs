//! The one static guess at how often each block runs.

use super::{Cfg, Loops};
use crate::{BlockId, Cond, Graph, Hint, Op, Type};

/// How many times a loop is taken to run.
const TRIPS: f32 = 8.0;
/// The same for one whose header ends in an even test.
const FEW_TRIPS: f32 = 2.0;
/// The odds of an arm that is hinted against, or must end in a trap.
const RARELY: f32 = 1.0 / 1024.0;
/// The odds of an arm that needs two addresses to be equal. That is mostly a null test, and mostly fails.
const SELDOM: f32 = 1.0 / 3.0;
/// The odds of an arm that makes a call where the other makes none, and of one that needs an integer to be negative.
/// Both are mostly slow paths and errors (Ball and Larus, 1993).
const LESS_OFTEN: f32 = 0.5;
/// These two keep long chains of tests, and deep nests of loops, within the range of a float.
const LEAST_CHANCE: f32 = 1e-5;
const GREATEST_FREQUENCY: f32 = 1e25;

/// How often each block is likely to run, judged by loops, hints, traps, calls, and tests of addresses and signs.
#[derive(Clone, Debug)]
pub struct Frequencies {
    loops: Loops,
    estimates: Vec<Estimate>,
}

#[derive(Clone, Copy, Debug)]
struct Estimate {
    frequency: f32,
    is_cold: bool,
}

impl Frequencies {
    /// Takes O(edges of `cfg`).
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let mut estimates = vec![Estimate { frequency: 0.0, is_cold: true }; cfg.block_count()];
        estimates[0] = Estimate { frequency: 1.0, is_cold: false };
        let (mut found, mut arms) = (Self { loops: cfg.loops(), estimates }, Vec::new());
        for block in cfg.blocks() {
            found.settle(graph, cfg, block);
            found.spread(graph, cfg, block, &mut arms);
        }
        found
    }

    /// How many times `block` runs in one call of its function.
    #[inline]
    pub fn frequency(&self, block: BlockId) -> f32 {
        self.estimates[block.index()].frequency
    }

    /// The chance that `block` runs in one trip of its innermost loop, or in one call if it is in none.
    #[inline]
    pub fn chance(&self, block: BlockId) -> f32 {
        let trips = self.loops.innermost(block).map_or(1.0, |id| self.frequency(self.loops.header(id)));
        self.frequency(block) / trips
    }

    /// Whether every way to `block` goes against a hint, or into code that must trap.
    #[inline]
    pub fn is_cold(&self, block: BlockId) -> bool {
        self.estimates[block.index()].is_cold
    }

    /// Turns the sum over the forward edges into `block` into its frequency.
    fn settle(&mut self, graph: &Graph, cfg: &Cfg, block: BlockId) {
        let loops = &self.loops;
        let (around, trips) = match loops.headed_by(block) {
            Some(id) if is_even(graph, cfg, block) => (loops.parent(id), FEW_TRIPS),
            Some(id) => (loops.parent(id), TRIPS),
            None => (loops.innermost(block), 1.0),
        };
        // Several exits from a loop would otherwise add up to more than its entries.
        let ceiling = around.map_or(1.0, |id| self.frequency(loops.header(id)));
        let entries = self.frequency(block).max(ceiling * LEAST_CHANCE).min(ceiling);
        self.estimates[block.index()].frequency = (entries * trips).min(GREATEST_FREQUENCY);
    }

    /// Shares the frequency of `block` among its successors. `arms` is room for the odds of each, and whether it is unlikely.
    fn spread(&mut self, graph: &Graph, cfg: &Cfg, block: BlockId, arms: &mut Vec<(f32, bool)>) {
        let (loops, here, successors) = (&self.loops, self.estimates[block.index()], cfg.successors(block));
        if let &[next] = successors {
            if next > block {
                self.estimates[next.index()].frequency += here.frequency;
                self.estimates[next.index()].is_cold &= here.is_cold;
            }
            return;
        }
        let home = loops.innermost(block);
        let leaves_loop = |next: BlockId| home.is_some_and(|id| !loops.contains(id, next));
        let is_even_header = home.is_some_and(|id| loops.header(id) == block) && is_even(graph, cfg, block);
        let stays_level = successors.iter().all(|&next| loops.innermost(next) == home);
        let doubtful = if stays_level { doubtful_arm(graph, cfg, block) } else { None };
        let mut total = 0.0;
        arms.clear();
        for &next in successors {
            let is_unlikely = cfg.is_unlikely(graph, block, next);
            let odds = match doubtful {
                _ if is_unlikely => RARELY,
                _ if is_even_header => 1.0,
                _ if !stays_level && leaves_loop(next) => 1.0 / (TRIPS - 1.0),
                Some((arm, odds)) if arm == next => odds,
                _ => 1.0,
            };
            total += odds;
            arms.push((odds, is_unlikely));
        }
        for (&next, &(odds, is_unlikely)) in successors.iter().zip(&*arms).filter(|&(&next, _)| next > block) {
            let estimate = &mut self.estimates[next.index()];
            // However unlikely a loop's exit is in each trip, it is taken in the end.
            if is_unlikely && leaves_loop(next) && !cfg.must_trap(next) {
                estimate.frequency = here.frequency / TRIPS;
                estimate.is_cold &= here.is_cold;
            } else {
                estimate.frequency += here.frequency * odds / total;
                estimate.is_cold &= here.is_cold || is_unlikely;
            }
        }
    }
}

impl Cfg {
    /// Whether the edge from `block` to `next` goes against a hint, or is the step into code that must trap.
    #[inline(always)]
    pub fn is_unlikely(&self, graph: &Graph, block: BlockId, next: BlockId) -> bool {
        let is_hinted_against = match graph.op(self.tail(block)) {
            Op::Branch(Hint::Likely) => self.successors(block)[1] == next,
            Op::Branch(Hint::Unlikely) => self.successors(block)[0] == next,
            _ => false,
        };
        is_hinted_against || self.must_trap(next) && !self.must_trap(block)
    }
}

fn is_even(graph: &Graph, cfg: &Cfg, block: BlockId) -> bool {
    matches!(graph.op(cfg.tail(block)), Op::Branch(Hint::Even))
}

/// The arm that is less likely, with its odds, if `block` ends in a branch without a hint and there is a sign of one.
fn doubtful_arm(graph: &Graph, cfg: &Cfg, block: BlockId) -> Option<(BlockId, f32)> {
    let (Op::Branch(Hint::Unknown), &[holds, fails]) = (graph.op(cfg.tail(block)), cfg.successors(block)) else {
        return None;
    };
    let by_test = graph.as_comparison(graph.tested(cfg.tail(block))).and_then(|test| {
        match (test.cond, graph.as_const(test.left), graph.as_const(test.right)) {
            (Cond::Eq, ..) if graph.ty(test.left) == Type::Ptr => Some((holds, SELDOM)),
            (Cond::Ne, ..) if graph.ty(test.left) == Type::Ptr => Some((fails, SELDOM)),
            (Cond::Slt, _, Some(0)) | (Cond::Sle, _, Some(-1)) => Some((holds, LESS_OFTEN)),
            (Cond::Sle, Some(0), _) | (Cond::Slt, Some(-1), _) => Some((fails, LESS_OFTEN)),
            _ => None,
        }
    });
    let calls = |arm: BlockId| cfg.chain(arm).iter().any(|&node| graph.op(node).is_call());
    by_test.or_else(|| match (calls(holds), calls(fails)) {
        (true, false) => Some((holds, LESS_OFTEN)),
        (false, true) => Some((fails, LESS_OFTEN)),
        _ => None,
    })
}
