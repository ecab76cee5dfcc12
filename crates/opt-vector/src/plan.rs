//! All that is decided about a loop before anything is built.

use shoal_ir_graph::analysis::{Counted, Counter, Loop};
use shoal_ir_graph::{Graph, NodeId, Op, Symbols, Target};
use smallvec::SmallVec;

use crate::access::Accesses;
use crate::dependence::Dependences;
use crate::expression::{Expressions, Id};
use crate::read::Reader;
use crate::reduction::Accumulation;
use crate::refusal::Refusal;
use crate::widths::Widths;
use crate::{cost, registers};

/// The most control nodes that a loop may have.
const MAX_CONTROL: usize = 240;
/// A loop that cannot make this many trips does not repay the tests before it.
const LEAST_TRIPS: u64 = 8;

pub(crate) struct Plan {
    pub(crate) counted: Counted,
    pub(crate) counters: Vec<(NodeId, Counter)>,
    pub(crate) expressions: Expressions,
    pub(crate) accesses: Accesses,
    pub(crate) accumulations: Vec<Accumulation>,
    pub(crate) widths: Widths,
    pub(crate) dependences: Dependences,
    pub(crate) register_bytes: u32,
    /// The lanes of each new loop, most first.
    pub(crate) stages: SmallVec<[u32; 2]>,
}

/// The count of a loop that only computes, branches and stores, and has no other way out.
pub(crate) fn check_control(graph: &Graph, shape: &Loop<'_>) -> Result<Counted, Refusal> {
    if !shape.is_innermost() {
        return Err(Refusal::Nest);
    }
    for (count, node) in shape.control().enumerate() {
        match graph.op(node) {
            _ if count == MAX_CONTROL => return Err(Refusal::Large),
            Op::Switch(_) => return Err(Refusal::Branches),
            op if op.is_effect() && !matches!(op, Op::Store(_)) => return Err(Refusal::Calls),
            _ => {}
        }
    }
    if shape.ways_out().nth(1).is_some() {
        let goes_on = |&arm: &NodeId| graph.arm_trap(arm).is_none();
        return Err(if shape.ways_out().filter(goes_on).count() > 1 { Refusal::LeavesEarly } else { Refusal::Checks });
    }
    let counted = shape.counted(graph).ok_or(Refusal::Uncounted)?;
    if counted.is_brief(graph) || counted.likely_passes(graph) < LEAST_TRIPS {
        Err(Refusal::Short)
    } else {
        Ok(counted)
    }
}

impl Plan {
    pub(crate) fn new(
        graph: &Graph,
        shape: &Loop<'_>,
        counted: Counted,
        symbols: &Symbols,
        target: &Target,
    ) -> Result<Self, Refusal> {
        let (mut counters, mut carried) = (Vec::new(), Vec::new());
        for phi in graph.phis(shape.header()) {
            match shape.counter(graph, phi) {
                Some(counter) => counters.push((phi, counter)),
                None => carried.push(phi),
            }
        }
        let mut reader = Reader::new(graph, shape, &counters);
        let accumulations: Vec<Accumulation> =
            carried.into_iter().map(|phi| Accumulation::of(&mut reader, phi)).collect::<Result<_, _>>()?;
        reader.read_accesses()?;
        let (expressions, mut accesses) = (reader.expressions, reader.accesses);
        accesses.settle(symbols)?;

        let stored = accesses.in_order().flat_map(|access| access.stored.into_iter().chain(access.mask));
        let roots: Vec<Id> = stored.chain(accumulations.iter().map(|each| each.term)).collect();
        if roots.iter().any(|&root| expressions[root].is_carried) {
            return Err(Refusal::Carried);
        }
        let widths = Widths::new(&expressions, &roots);
        if accesses.in_order().any(|access| access.may_fault() && access.loaded.is_some_and(|id| !widths.is_needed(id)))
        {
            return Err(Refusal::Faults);
        }
        let dependences = Dependences::new(graph, symbols, &accesses)?;
        let (register_bytes, stages) = (registers::bytes(target), SmallVec::new());
        let mut plan = Self {
            counted,
            counters,
            expressions,
            accesses,
            accumulations,
            widths,
            dependences,
            register_bytes,
            stages,
        };
        plan.stages = cost::choose_stages(graph, shape, &plan, target)?;
        Ok(plan)
    }

    /// Whether making a trip twice may do no harm, so that the last vector can overlap the one before.
    pub(crate) fn may_repeat_trips(&self, lanes: u32) -> bool {
        self.accumulations.iter().all(Accumulation::may_repeat) && self.dependences.may_repeat_trips(lanes)
    }
}
