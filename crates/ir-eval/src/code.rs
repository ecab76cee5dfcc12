//! A graph flattened into steps over numbered registers.

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{
    Access, AtomicOp, BinaryOp, BlockId, Cond, DivideOp, FloatCond, FuncId, Graph, Layout, Module, NodeId, NodeMap, Op,
    Signature, Slot, StampId, Symbol, TableId, TernaryOp, TrapCause, Type, UnaryOp,
};

use crate::Error;
use crate::error::Stop;
use crate::link::Addresses;
use crate::vectors::{VectorStep, Work};

/// An index into a call's registers. They start with a zero, then the parameters, then the other leaves.
pub(crate) type Reg = u32;

/// Stands in for an input that is not there.
const ZERO: Reg = 0;
pub(crate) const FIRST_PARAM: usize = 1;

pub(crate) struct Code<'a> {
    pub(crate) func: FuncId,
    pub(crate) graph: &'a Graph,
    pub(crate) steps: Vec<Step>,
    /// The node that each step came from.
    pub(crate) nodes: Vec<NodeId>,
    /// The first step of each block.
    pub(crate) starts: Vec<u32>,
    /// What the first registers hold on entry, but for the parameters and the slots.
    pub(crate) leaves: Vec<i64>,
    pub(crate) slots: Vec<(Reg, Slot)>,
    pub(crate) register_count: usize,
}

/// An operation, and the register that it writes if it gives a value.
pub(crate) struct Step(pub(crate) Reg, pub(crate) Action);

pub(crate) enum Action {
    Unary(UnaryOp, Type, Type, Reg),
    Binary(BinaryOp, Type, Reg, Reg),
    Ternary(TernaryOp, Type, Reg, Reg, Reg),
    Atomic(AtomicOp, Type, Reg, [Reg; 2]),
    Divide(DivideOp, Type, Reg, Reg),
    Compare(Cond, Reg, Reg),
    FloatCompare(FloatCond, Type, Reg, Reg),
    Select(Reg, Reg, Reg),
    Refine(StampId, Reg),
    Load(Type, Address),
    Store(Type, Address, Reg),
    Copy(Reg, Reg, Reg),
    Fill(Reg, Reg, Reg),
    Alloc(Layout, Reg),
    Call(Box<Call>),
    Vector(Box<VectorStep>),
    /// Gives the target's phis their values all at once, by `(phi, value)` pairs.
    Jump(BlockId, Box<[(Reg, Reg)]>),
    Branch(Reg, BlockId, BlockId),
    Switch(Reg, TableId, Box<[BlockId]>),
    Return(Box<[Reg]>),
    /// With its details, if it has them.
    Trap(TrapCause, [Reg; 2]),
}

pub(crate) struct Address {
    pub(crate) access: Access,
    pub(crate) base: Reg,
    pub(crate) index: Reg,
}

impl Address {
    #[inline]
    pub(crate) fn locate(&self, registers: &[i64]) -> i64 {
        let scaled = registers[self.index as usize].wrapping_mul(self.access.scale().into());
        registers[self.base as usize].wrapping_add(scaled).wrapping_add(self.access.offset().into())
    }

    /// What a failed access comes to: a trap if the program foresaw it.
    pub(crate) fn blame(&self, stop: Stop) -> Stop {
        if self.access.may_fault() { Stop::Trap(TrapCause::OutOfBounds) } else { stop }
    }
}

pub(crate) struct Call {
    pub(crate) callee: Callee,
    pub(crate) arguments: Vec<Reg>,
    /// The types of the arguments, and of the results up to the last that is used.
    pub(crate) signature: Signature,
    /// The register for each result that is used, with that result's operation and type.
    pub(crate) results: Vec<(Reg, Op, Type)>,
    pub(crate) is_tail: bool,
}

pub(crate) enum Callee {
    Direct(i64),
    Indirect(Reg),
}

pub(crate) fn word_count(types: &[Type]) -> usize {
    types.iter().map(|ty| ty.words()).sum()
}

/// The type that each word of these values belongs to.
pub(crate) fn word_types(types: &[Type]) -> impl Iterator<Item = Type> {
    types.iter().flat_map(|&ty| std::iter::repeat_n(ty, ty.words()))
}

pub(crate) fn flatten<'a>(
    module: &Module,
    func: FuncId,
    graph: &'a Graph,
    addresses: &Addresses,
) -> Result<Code<'a>, Error> {
    let schedule = Schedule::of(graph);
    let params = module.function(func).signature().params();
    let (mut leaves, mut slots) = (vec![0; FIRST_PARAM + word_count(params)], Vec::new());
    let mut registers = NodeMap::new(graph, ZERO);
    for node in graph.nodes().filter(|&node| graph.is_used(node)) {
        let value = match graph.op(node) {
            Op::Param(index) => {
                registers[node] = (FIRST_PARAM + word_count(&params[..index as usize])) as Reg;
                continue;
            }
            Op::SlotAddr(slot) => {
                slots.push((leaves.len() as Reg, graph.slots()[slot.index()]));
                0
            }
            Op::Const(bits) => bits,
            Op::FuncAddr(id) => addresses.of(module, Symbol::Function(id))?,
            Op::DataAddr(id) => addresses.of(module, Symbol::Data(id))?,
            _ => continue,
        };
        registers[node] = leaves.len() as Reg;
        leaves.extend(std::iter::repeat_n(value, graph.ty(node).words()));
    }
    let mut register_count = leaves.len();
    for &node in schedule.cfg().blocks().flat_map(|block| schedule.nodes(block)) {
        if graph.op(node) == Op::Result {
            registers[node] = registers[graph.effect_of(node)];
        } else if !graph.op(node).begins_block() {
            registers[node] = register_count as Reg;
            // An effect's registers are those of its first result.
            register_count += match graph.op(node) {
                Op::VolatileLoad(_, ty) => ty.words(),
                Op::MaskedLoad(_, shape) => shape.ty().words(),
                op if op.is_call() => graph.result(node).map_or(1, |result| graph.ty(result).words()),
                _ => graph.ty(node).words(),
            };
        }
    }

    let mut code =
        Code { func, graph, steps: Vec::new(), nodes: Vec::new(), starts: Vec::new(), leaves, slots, register_count };
    let flattener = Flattener { module, func, graph, schedule: &schedule, registers: &registers, addresses };
    for block in schedule.cfg().blocks() {
        code.starts.push(code.steps.len() as u32);
        for &node in schedule.nodes(block) {
            code.steps.extend(flattener.action(node, block)?.map(|action| Step(registers[node], action)));
            code.nodes.resize(code.steps.len(), node);
        }
        let tail = schedule.cfg().tail(block);
        if !graph.op(tail).ends_block() {
            code.steps.push(Step(ZERO, flattener.jump(block)));
            code.nodes.push(tail);
        }
    }
    Ok(code)
}

struct Flattener<'a> {
    module: &'a Module,
    func: FuncId,
    graph: &'a Graph,
    schedule: &'a Schedule,
    registers: &'a NodeMap<Reg>,
    addresses: &'a Addresses,
}

impl Flattener<'_> {
    fn action(&self, node: NodeId, block: BlockId) -> Result<Option<Action>, Error> {
        let (graph, successors) = (self.graph, self.schedule.cfg().successors(block));
        let (ty, operands) = (graph.ty(node), graph.operands(node));
        let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or(ZERO, |&value| self.registers[value]));
        let first_type = || graph.ty(graph.operand(node));
        if let Some(step) = self.vector_step(node) {
            return Ok(Some(Action::Vector(Box::new(step))));
        }
        Ok(Some(match graph.op(node) {
            Op::Unary(op) => Action::Unary(op, first_type(), ty, a),
            Op::Binary(op) => Action::Binary(op, ty, a, b),
            Op::Ternary(op) => Action::Ternary(op, ty, a, b, c),
            Op::Atomic(op, ty) => Action::Atomic(op, ty, a, [b, c]),
            // The interpreter has one thread.
            Op::Fence => return Ok(None),
            Op::Divide(op) => Action::Divide(op, ty, a, b),
            Op::Compare(cond) => Action::Compare(cond, a, b),
            Op::FloatCompare(cond) => Action::FloatCompare(cond, first_type(), a, b),
            Op::Select => Action::Select(a, b, c),
            Op::Refine(stamp) => Action::Refine(stamp, a),
            Op::Load(access) => Action::Load(ty, Address { access, base: a, index: b }),
            Op::VolatileLoad(access, ty) => Action::Load(ty, Address { access, base: a, index: b }),
            Op::Store(access) | Op::VolatileStore(access) => {
                Action::Store(first_type(), Address { access, base: b, index: c }, a)
            }
            Op::Copy(_) => Action::Copy(a, b, c),
            Op::Fill(_) => Action::Fill(a, b, c),
            Op::Alloc(layout) => Action::Alloc(layout, a),
            Op::Call(id) => self.call(node, Callee::Direct(self.addresses.of(self.module, Symbol::Function(id))?)),
            Op::CallIndirect { .. } => self.call(node, Callee::Indirect(a)),
            Op::Branch(_) => Action::Branch(a, successors[0], successors[1]),
            Op::Switch(table) => Action::Switch(a, table, successors.into()),
            Op::Return => Action::Return(operands.iter().flat_map(|&value| self.words_of(value)).collect()),
            Op::Trap(cause) => Action::Trap(cause, [a, b]),
            Op::Start | Op::Region | Op::Arm(_) | Op::Phi | Op::TailReturn => return Ok(None),
            op if op.is_result() => return Ok(None),
            other => return Err(Error::Misuse(format!("the interpreter cannot run `{}`", other.name()))),
        }))
    }

    fn words_of(&self, value: NodeId) -> std::ops::Range<Reg> {
        self.registers[value]..self.registers[value] + self.graph.ty(value).words() as Reg
    }

    fn vector_step(&self, node: NodeId) -> Option<VectorStep> {
        let (graph, operands) = (self.graph, self.graph.operands(node));
        let at = |access: Access, first: usize| {
            let index = operands.get(first + 1).map_or(ZERO, |&index| self.registers[index]);
            Address { access, base: self.registers[operands[first]], index }
        };
        let (work, count, ty) = match (graph.op(node), graph.ty(node)) {
            (Op::Vector(op, shape), ty) => (Work::Compute(op, shape), operands.len(), ty),
            (Op::Select, ty) => (Work::Select, 3, ty),
            (Op::Load(access), ty) | (Op::VolatileLoad(access, ty), _) => (Work::Load(at(access, 0), None), 0, ty),
            (Op::Store(access) | Op::VolatileStore(access), _) => {
                (Work::Store(at(access, 1), None), 1, graph.ty(operands[0]))
            }
            (Op::MaskedLoad(access, shape), _) => (Work::Load(at(access, 1), Some(shape)), 1, shape.ty()),
            (Op::MaskedStore(access, shape), _) => (Work::Store(at(access, 2), Some(shape)), 2, shape.ty()),
            _ => return None,
        };
        (ty.is_vector() || matches!(work, Work::Compute(..))).then(|| {
            let operands = operands[..count].iter().map(|&value| (self.registers[value], graph.ty(value))).collect();
            VectorStep { work, operands, ty }
        })
    }

    fn call(&self, node: NodeId, callee: Callee) -> Action {
        let arguments = self.graph.arguments(node);
        let types: Vec<Type> = arguments.iter().map(|&argument| self.graph.ty(argument)).collect();
        let is_tail = self.graph.is_tail_call(node);
        let given = match self.graph.op(node) {
            Op::Call(id) => self.module.function(id).signature().results().to_vec(),
            _ if is_tail => self.module.function(self.func).signature().results().to_vec(),
            _ => self.graph.implied_results(node),
        };
        let mut signature = Signature::with_results(types, given);
        if let Op::Call(id) = self.graph.op(node) {
            let extension = |index| Some((index, self.module.function(id).signature().extension(index)?));
            signature = (0..arguments.len())
                .filter_map(extension)
                .fold(signature, |all, (index, how)| all.extended(index, how));
        }
        let arguments = arguments.iter().flat_map(|&argument| self.words_of(argument)).collect();
        let describe = |result: NodeId| (self.registers[result], self.graph.op(result), self.graph.ty(result));
        let results = self.graph.results(node).map(describe).filter(|&(register, ..)| register != ZERO).collect();
        Action::Call(Box::new(Call { callee, arguments, signature, results, is_tail }))
    }

    fn jump(&self, block: BlockId) -> Action {
        let (target, index) = (self.schedule.cfg().successors(block)[0], self.schedule.cfg().merge_index(block));
        let phis = self.schedule.nodes(target)[1..].iter().take_while(|&&node| self.graph.op(node) == Op::Phi);
        let moves = phis.flat_map(|&phi| self.words_of(phi).zip(self.words_of(self.graph.phi_values(phi)[index])));
        Action::Jump(target, moves.collect())
    }
}
