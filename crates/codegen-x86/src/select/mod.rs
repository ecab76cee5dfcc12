//! Instruction selection: covers a scheduled graph with machine instructions.
//!
//! Nodes are visited last to first. An instruction absorbs what it can of its operands and asks for the rest in
//! registers; a value that nobody has asked for by its turn needs no code.

mod address;
mod atomic;
mod bulk;
mod call;
mod condition;
mod control;
mod division;
mod float;
mod integer;
mod operands;
mod pairs;
mod roots;
mod v3;
mod vector;
mod widths;

use regalloc2::VReg;
use shoal_codegen::machine::{Function, Span};
use shoal_codegen::{Cpu, Task};
use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BlockId, FuncId, Graph, Kinds, NodeId, Op, Symbols};

use crate::machine::{Form, Instructions};
use crate::x86::Size;
use pairs::Pair;
use widths::Facts;

/// Whether a node was covered, or else why the function cannot be compiled.
type Covered = Result<(), &'static str>;

const UNKNOWN: Covered = Err("it has an operation that the selector does not know");

/// The most that a function's stack slots may hold, so that every offset in a frame fits an instruction.
const MAX_LOCAL_BYTES: u64 = 1 << 30;

struct Selector<'a> {
    symbols: &'a Symbols,
    id: FuncId,
    graph: &'a Graph,
    schedule: &'a Schedule,
    task: &'a Task<'a>,
    facts: Vec<Facts>,
    /// By block, if there are stack slots.
    may_have_used_slots: Vec<bool>,
    kept_bases: Vec<(NodeId, NodeId)>,
    /// The register of each node that has been asked for.
    vregs: Vec<VReg>,
    /// The parameters and thread-local addresses that have been asked for.
    defined_on_entry: Vec<NodeId>,
    pairs: HashMap<NodeId, Pair>,
    /// For a division that is yet to be covered, the register in which a later node wants its other result.
    other_halves: HashMap<NodeId, VReg>,
    vectors: vector::Places,
    /// Whether the allocator rebuilds constants and commutes operands itself. Ion does neither.
    allocator_is_ours: bool,
    fast: bool,
    /// The node being covered.
    node: NodeId,
    /// The first epoch of the machine block that holds it.
    block_epoch: u32,
    /// How many calls that block has so far.
    calls: u32,
    /// The condition and epoch of the last select or branch, and how many instructions there were after it.
    last_test: Option<(NodeId, u32, usize)>,
    /// The access that may fault whose address has just been asked for.
    faulting_access: Option<NodeId>,
    out: &'a mut Function,
    instructions: &'a mut Instructions,
}

/// Fills `out` with instructions, whose details go to `instructions`.
pub(crate) fn select(task: &Task<'_>, out: &mut Function, instructions: &mut Instructions) -> Covered {
    let &Task { symbols, id, graph, schedule, flow, fast, allocator_is_ours, .. } = task;
    instructions.details.clear();
    instructions.built_constants.clear();
    out.shows_its_frame = roots::shows_its_frame(symbols, graph, schedule);
    out.slot_offsets = place_slots(graph, out)?;
    let pairs = pairs::find(graph, schedule);
    let mut selector = Selector {
        symbols,
        id,
        graph,
        schedule,
        task,
        facts: widths::analyze(graph, schedule, flow, pairs.values().map(|pair| pair.low), fast),
        may_have_used_slots: call::blocks_after_slots(graph, schedule),
        kept_bases: roots::kept_bases(symbols, graph, schedule),
        vregs: vec![VReg::invalid(); graph.id_bound()],
        defined_on_entry: Vec::new(),
        pairs,
        other_halves: HashMap::default(),
        vectors: vector::Places::default(),
        allocator_is_ours,
        node: Graph::START,
        block_epoch: 0,
        calls: 0,
        fast,
        last_test: None,
        faulting_access: None,
        out,
        instructions,
    };
    for (index, run) in flow.runs().enumerate().rev() {
        selector.block(index, run)?;
    }
    instructions.uses_vex = task.cpu >= Cpu::X86_64V3 && out.widest() > 8;
    out.insts.reverse();
    let count = out.insts.len();
    for block in &mut out.blocks {
        block.insts = Span::new(count - block.insts.end as usize, count - block.insts.start as usize);
    }
    Ok(())
}

fn place_slots(graph: &Graph, out: &mut Function) -> Result<Vec<i32>, &'static str> {
    let mut offsets = vec![0; graph.slots().len()];
    if offsets.is_empty() {
        return Ok(offsets);
    }
    let mut end = 0u64;
    for node in graph.nodes_of(Kinds::ADDRESS).filter(|&node| graph.is_used(node)) {
        if let Op::SlotAddr(id) = graph.op(node) {
            let slot = graph.slots()[id.index()];
            let start = end.next_multiple_of(slot.align().max(1).into());
            offsets[id.index()] = start as i32;
            end = start + u64::from(slot.size().max(1));
        }
    }
    if end > MAX_LOCAL_BYTES {
        return Err("its stack slots exceed the limit of 1 GiB");
    }
    out.local_bytes = end as u32;
    Ok(offsets)
}

impl Selector<'_> {
    /// Appends the instructions of a machine block, in reverse.
    fn block(&mut self, index: usize, run: &[BlockId]) -> Covered {
        let (graph, schedule) = (self.graph, self.schedule);
        let start = self.out.insts.len();
        self.last_test = None;
        self.block_epoch = self.facts[schedule.cfg().head(run[0]).index()].epoch;
        let last = run[run.len() - 1];
        self.node = schedule.cfg().tail(last);
        if !graph.op(self.node).ends_block() {
            self.fall_into_merge(index, last);
            self.out.insts[start..].reverse();
        }
        for &block in run.iter().rev() {
            for &node in schedule.nodes(block).iter().rev() {
                let op = graph.op(node);
                if !op.is_control() && self.vregs[node.index()] == VReg::invalid() {
                    if !op.may_fault() || self.facts[node.index()].is_covered {
                        continue;
                    }
                    self.value(node);
                }
                self.node = node;
                if let Some(select) = graph.as_select(node) {
                    self.share_flags(select.condition);
                }
                let first = self.out.insts.len();
                match op {
                    Op::Region | Op::Arm(_) | Op::Phi | Op::Result | Op::LaterResult { .. } | Op::TailReturn => {
                        continue;
                    }
                    Op::Start => self.entry(),
                    Op::Branch(_) => self.branch(block),
                    Op::Switch(table) => self.switch(table),
                    Op::Return => self.leave(graph.operands(node)),
                    Op::Trap(cause) => self.trap(Form::Trap(cause)),
                    Op::Store(_) if let Some(store) = graph.as_store(node) => self.store(store),
                    Op::VolatileLoad(access, ty) => self.volatile_load(access, ty),
                    Op::VolatileStore(access) => self.volatile_store(access),
                    Op::Copy(_) if let Some(copy) = graph.as_copy(node) => self.copy(copy),
                    Op::Fill(_) if let &[destination, byte, length] = graph.operands(node) => {
                        self.fill(destination, byte, length)
                    }
                    Op::Call(id) if let Some(intrinsic) = self.symbols.as_intrinsic(id) => self.intrinsic(intrinsic),
                    Op::Call(callee) => self.call(callee),
                    Op::CallIndirect { variadic } => self.call_indirect(variadic),
                    Op::Atomic(op, ty) => self.atomic(op, ty),
                    Op::Fence => self.fence(),
                    Op::Load(_) => self.load(),
                    Op::Vector(op, shape) => self.vector(op, shape),
                    Op::MaskedLoad(access, shape) => self.masked_load(access, shape),
                    Op::MaskedStore(access, shape) => self.masked_store(access, shape),
                    Op::Select if graph.ty(node).is_vector() => self.choose_vector(),
                    _ if let Some(&pair) = self.pairs.get(&node) => self.half(pair),
                    _ if self.task.cpu >= Cpu::X86_64V3 && op.is_arithmetic() && self.cover_for_v3(op) => {}
                    Op::Ternary(op) => self.ternary(op)?,
                    Op::Unary(op) => self.unary(op)?,
                    Op::Binary(op) if graph.ty(node).is_float() => self.float_binary(op)?,
                    Op::Binary(op) => self.binary(op)?,
                    Op::Divide(op) => self.divide(op),
                    Op::Compare(_) | Op::FloatCompare(_) => self.boolean(),
                    Op::Select if let Some(select) = graph.as_select(node) => self.choose(select),
                    Op::Alloc(_) => return Err("its allocations are not expanded"),
                    Op::Refine(_) => return Err("it has an operation that a fixed graph may not have"),
                    _ => return UNKNOWN,
                }
                if op.is_call() && !graph.is_tail_call(node) {
                    self.keep_bases();
                }
                self.out.insts[first..].reverse();
            }
        }
        // The callee may be using one of our stack slots.
        if !self.fast && !self.symbols.keeps_frames() && self.may_have_used_slots.get(last.index()) != Some(&true) {
            self.join_call_and_return(start);
        }
        self.out.blocks[index].calls = std::mem::take(&mut self.calls) > 0;
        self.out.blocks[index].insts = Span::new(start, self.out.insts.len());
        self.out.blocks[index].params = self.pool_phis(run[0], |_, phi| phi, |selector, phi| selector.value(phi));
        Ok(())
    }

    /// The register for the value of the node being covered.
    #[inline]
    fn result(&self) -> VReg {
        self.vregs[self.node.index()]
    }

    /// The register for the result of the effect being covered, if it has been asked for.
    fn wanted_result(&self) -> Option<VReg> {
        Some(self.vregs[self.graph.result(self.node)?.index()]).filter(|&vreg| vreg != VReg::invalid())
    }

    #[inline]
    fn size_of(&self, node: NodeId) -> Size {
        Size::of(self.graph.ty(node))
    }

    #[inline]
    fn working_size(&self, node: NodeId) -> Size {
        widths::working_size(self.graph, &self.facts, node)
    }

    /// Whether `node` is computed in this block and only for one user, so that absorbing it saves an instruction.
    #[inline]
    fn is_private(&self, node: NodeId) -> bool {
        self.facts[node.index()].epoch >= self.block_epoch && self.graph.sole_user(node).is_some()
    }
}
