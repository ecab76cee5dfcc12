//! Blocks and the jumps between them.

use smallvec::SmallVec;

use super::ssa::{BaseId, Bindings};
use super::{Block, Builder, Point, Value};
use crate::{Cond, Graph, Hint, NodeId, Op, Stamp, SwitchTable, TrapCause, Type};

#[derive(Debug)]
pub(super) enum BlockState {
    /// Not yet entered, with the jumps to it so far.
    Waiting(Kind, SmallVec<[Point; 2]>),
    /// Entered, and still taking jumps.
    Open(BaseId),
    /// Entered, and taking no more jumps.
    Sealed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Forward,
    LoopHeader,
    Label,
}

impl Builder<'_> {
    /// A block whose jumps all come before it is entered.
    pub fn block(&mut self) -> Block {
        self.new_block(Kind::Forward)
    }

    /// A block that is also jumped to from the code that it leads to. [`Self::seal`] it after the last such jump.
    pub fn loop_header(&mut self) -> Block {
        self.new_block(Kind::LoopHeader)
    }

    /// A block that may be jumped to from anywhere, at any time: the target of a `goto`.
    pub fn label(&mut self) -> Block {
        self.has_labels = true;
        self.new_block(Kind::Label)
    }

    fn new_block(&mut self, kind: Kind) -> Block {
        self.blocks.push(BlockState::Waiting(kind, SmallVec::new()));
        Block(self.blocks.len() as u32 - 1, self.owner)
    }

    /// Goes on building in `block`. The current block must have ended, and no block is entered twice.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        if self.is_full() {
            return;
        }
        if self.is_reachable() {
            self.fail("a block is unfinished: end it with a return, a trap or a jump before `switch_to`");
        }
        self.owns(block.1, "block");
        let state = self.blocks.get_mut(block.0 as usize).map(|state| std::mem::replace(state, BlockState::Sealed));
        let Some(BlockState::Waiting(kind, jumps)) = state else {
            return self.fail(format!("block {} is entered twice", block.0));
        };
        if let [only] = jumps[..] {
            self.here = Point { bindings: self.ssa.leave_closed_loops(only.bindings), ..only };
        } else if let Some(first) = jumps.first() {
            let control = self.region(&jumps.iter().map(|jump| jump.control).collect::<SmallVec<[NodeId; 4]>>());
            let memory = if jumps.iter().all(|jump| jump.memory == first.memory) { first.memory } else { control };
            let mut incoming: SmallVec<[Bindings; 4]> = jumps.iter().map(|jump| jump.bindings).collect();
            self.here = Point { control, memory, bindings: self.ssa.merge(&mut self.graph, control, &mut incoming) };
        }
        // A loop that nothing falls into may yet be entered through a label in it.
        if kind != Kind::Forward && (self.is_reachable() || self.has_labels) {
            let entry = self.is_reachable().then_some(self.here);
            let region = self.region(entry.map(|entry| entry.control).as_slice());
            let (base, bindings) = self.ssa.open(region, entry.map(|entry| entry.bindings).into_iter().collect());
            self.blocks[block.0 as usize] = BlockState::Open(base);
            self.here = Point { control: region, memory: region, bindings };
        }
    }

    /// Says that no more jumps to an entered loop header or label will come. [`Self::finish`] does this for all, but
    /// sealing a loop as soon as it ends keeps the cost of reading variables low.
    #[track_caller]
    pub fn seal(&mut self, block: Block) {
        if self.is_full() {
            return;
        }
        self.owns(block.1, "block");
        match self.blocks.get(block.0 as usize) {
            Some(&BlockState::Open(base)) => {
                self.blocks[block.0 as usize] = BlockState::Sealed;
                self.ssa.seal(&mut self.graph, base);
            }
            Some(BlockState::Sealed) => {}
            _ => self.fail(format!("block {} is sealed before it is entered", block.0)),
        }
    }

    #[track_caller]
    pub(super) fn close_blocks(&mut self) {
        for index in (0..self.blocks.len()).rev() {
            match &self.blocks[index] {
                BlockState::Waiting(_, jumps) if jumps.is_empty() => {}
                BlockState::Waiting(..) => self.fail(format!("block {index} is jumped to, but never entered")),
                _ => self.seal(Block(index as u32, self.owner)),
            }
        }
    }

    /// Ends the current block with a jump.
    #[track_caller]
    pub fn jump(&mut self, target: Block) {
        if let Some(from) = self.leave() {
            self.connect(from, target);
        }
    }

    /// Ends the current block with a test of any value, as [`Self::truth`] reads it.
    ///
    /// A variable that was just compared with a constant is refined on each side. Lower `!`, `&&` and `||` to further
    /// branches, and the refinements follow them.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.branch_expecting(Hint::Unknown, condition, if_true, if_false);
    }

    /// As [`Self::branch`], saying which way it nearly always goes.
    #[track_caller]
    pub fn branch_expecting(&mut self, hint: Hint, condition: Value, if_true: Block, if_false: Block) {
        for (side, target) in self.fork(hint, condition).into_iter().zip([if_true, if_false]) {
            if let Some(from) = side {
                self.connect(from, target);
            }
        }
    }

    /// Ends the current block with a jump to the block of the integer `key`, or else to `default`.
    #[track_caller]
    pub fn switch(&mut self, key: Value, cases: &[(i64, Block)], default: Block) {
        let (key, ty) = (self.resolve(key), self.type_of(key));
        let mut targets: Vec<Block> = cases.iter().map(|&(_, target)| target).filter(|&to| to != default).collect();
        targets.sort_unstable_by_key(|target| target.0);
        targets.dedup();
        let arm =
            |target: Block| targets.binary_search_by_key(&target.0, |to| to.0).map_or(0, |found| found as u32 + 1);
        let arms = cases.iter().map(|&(key, target)| (ty.wrap(key), arm(target))).collect();
        let table = SwitchTable::new(arms, targets.len() as u32 + 1);
        targets.insert(0, default);
        if !ty.is_int() {
            self.fail(format!("the key of a switch must be an integer, but is {ty}"));
        } else if let Some(pair) = table.cases().windows(2).find(|pair| pair[0].0 == pair[1].0) {
            self.fail(format!("a switch has the key {} twice", pair[0].0));
        }
        if let Some(key) = self.graph.as_const(key).or((targets.len() == 1).then_some(0)) {
            return self.jump(targets[table.arm_for(key) as usize]);
        }
        let Some(from) = self.leave() else { return };
        let op = Op::Switch(self.graph.add_switch_table(table));
        let switch = self.control(op, &[from.control, key]);
        for (index, target) in targets.into_iter().enumerate() {
            let control = self.control(Op::Arm(index as u32), &[switch]);
            self.connect(Point { control, ..from }, target);
        }
    }

    /// Ends the current block with a run-time error.
    #[track_caller]
    pub fn trap(&mut self, cause: TrapCause) {
        let from = self.leave();
        self.trap_at(from, cause, None);
    }

    /// As [`Self::trap`], with the code of a trap that the module [declares](crate::Module::declare_trap).
    #[track_caller]
    pub fn trap_with(&mut self, code: u32) {
        let from = self.leave();
        self.trap_at(from, TrapCause::Own, Some(code));
    }

    /// Traps if `condition` is false, and otherwise goes on. This is an ordinary branch.
    #[track_caller]
    pub fn trap_unless(&mut self, condition: Value, cause: TrapCause) {
        let failed = self.go_on_if(condition);
        self.trap_at(failed, cause, None);
    }

    /// As [`Self::trap_unless`], with the code of a trap that the module [declares](crate::Module::declare_trap).
    #[track_caller]
    pub fn trap_with_unless(&mut self, condition: Value, code: u32) {
        let failed = self.go_on_if(condition);
        self.trap_at(failed, TrapCause::Own, Some(code));
    }

    /// Traps with [`TrapCause::Index`] unless `index` is below `length`, as unsigned `i64`s. The error gives both.
    #[track_caller]
    pub fn check_index(&mut self, index: Value, length: Value) {
        let details = [self.typed(index, Type::I64, "an index"), self.typed(length, Type::I64, "a length")];
        self.check_below(index, length, TrapCause::Index, &details);
    }

    /// Traps with [`TrapCause::Length`] unless `length` is below `limit`, as unsigned `i64`s. The error gives the length.
    #[track_caller]
    pub fn check_length(&mut self, length: Value, limit: Value) {
        let details = [self.typed(length, Type::I64, "a length")];
        self.check_below(length, limit, TrapCause::Length, &details);
    }

    #[track_caller]
    fn check_below(&mut self, value: Value, limit: Value, cause: TrapCause, details: &[NodeId]) {
        let is_below = self.compare(Cond::Ult, value, limit);
        if let Some(failed) = self.go_on_if(is_below) {
            let mut inputs = SmallVec::<[NodeId; 3]>::from_slice(&[failed.control]);
            inputs.extend_from_slice(details);
            self.control(Op::Trap(cause), &inputs);
        }
    }

    /// Goes on where `condition` is true, and gives the point where it is false.
    #[track_caller]
    pub(super) fn go_on_if(&mut self, condition: Value) -> Option<Point> {
        let [passed, failed] = self.fork(Hint::Unknown, condition);
        self.here = passed.unwrap_or(self.here);
        failed
    }

    #[track_caller]
    fn trap_at(&mut self, point: Option<Point>, cause: TrapCause, code: Option<u32>) {
        if cause == TrapCause::Own && code.and_then(|code| self.symbols().own_trap(code)).is_none() {
            self.fail("a trap of the front end's own needs a code that the module declares");
        }
        if let Some(point) = point {
            let mut inputs = SmallVec::<[NodeId; 2]>::from_slice(&[point.control]);
            inputs.extend(code.map(|code| self.graph.constant(Type::I32, code.into())));
            self.control(Op::Trap(cause), &inputs);
        }
    }

    /// Ends the current block, and gives its last point if it is reachable.
    pub(super) fn leave(&mut self) -> Option<Point> {
        self.ssa.freeze();
        let from = self.is_reachable().then_some(self.here);
        self.here = Point { control: self.nowhere, memory: Graph::START, bindings: Bindings::ENTRY };
        from
    }

    #[track_caller]
    pub(super) fn connect(&mut self, from: Point, target: Block) {
        self.ssa.freeze();
        self.owns(target.1, "block");
        match self.blocks.get_mut(target.0 as usize) {
            Some(BlockState::Waiting(_, jumps)) => jumps.push(from),
            Some(&mut BlockState::Open(base)) => {
                self.ssa.add_predecessor(&mut self.graph, base, from.control, from.bindings);
            }
            _ => self.fail(format!("block {} takes no more jumps: it is sealed, or is not a label", target.0)),
        }
    }

    /// Ends the current block with a test, and gives the first points of the sides that can be reached.
    #[track_caller]
    pub(super) fn fork(&mut self, hint: Hint, condition: Value) -> [Option<Point>; 2] {
        let condition = self.truth(condition);
        let condition = self.resolve(condition);
        let Some(from) = self.leave() else { return [None, None] };
        if let Some(bits) = self.graph.as_const(condition) {
            return [(bits != 0).then_some(from), (bits == 0).then_some(from)];
        }
        let branch = self.control(Op::Branch(hint), &[from.control, condition]);
        [true, false].map(|holds| {
            let control = self.control(Op::Arm(u32::from(!holds)), &[branch]);
            let bindings = match self.refinement(condition, holds, control) {
                Some((value, refined)) => self.ssa.refine(&mut self.graph, from.bindings, value, refined),
                None => from.bindings,
            };
            self.ssa.freeze();
            Some(Point { control, bindings, ..from })
        })
    }

    /// The value that `condition` tests, and what it is known to be in `arm`.
    ///
    /// Other facts about integers are left to conditional elimination, which needs no nodes for them. An address never
    /// becomes null: a load that its type made safe would then be free to float, and fault.
    #[track_caller]
    fn refinement(&mut self, condition: NodeId, holds: bool, arm: NodeId) -> Option<(NodeId, NodeId)> {
        let Op::Compare(cond @ (Cond::Eq | Cond::Ne)) = self.graph.op(condition) else { return None };
        let [value, constant] = self.graph.pair(condition);
        match (self.graph.ty(value) == Type::Ptr, holds == (cond == Cond::Eq), self.graph.as_const(constant)?) {
            (false, true, _) => Some((value, constant)),
            (true, false, 0) if !matches!(self.graph.op(value), Op::Refine(_)) => {
                let op = Op::Refine(self.graph.intern_stamp(Stamp::non_null()));
                Some((value, self.share(op, Type::Ptr, &[arm, value])))
            }
            _ => None,
        }
    }

    #[track_caller]
    fn region(&mut self, predecessors: &[NodeId]) -> NodeId {
        self.control(Op::Region, predecessors)
    }

    #[track_caller]
    fn control(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        self.add(op, Type::Control, inputs)
    }
}
