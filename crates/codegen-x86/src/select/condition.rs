//! Comparisons, and the values that depend on flags.

use iced_x86::Code;
use regalloc2::{RegClass, VReg};
use shoal_codegen::machine::Constant;
use shoal_ir_graph::{BinaryOp, Cond, FloatCond, NodeId, Op, Select, Type, UnaryOp};

use super::Selector;
use super::operands::Arg;
use crate::machine::Form;
use crate::x86::{self, Condition, Size};

impl Selector<'_> {
    /// Sets the flags, and returns the condition under which `node` is not zero.
    pub(super) fn test(&mut self, node: NodeId) -> Condition {
        let graph = self.graph;
        if let Some(condition) = self.test_overflow(node) {
            return condition;
        }
        // A collector may have moved what was compared.
        let is_stale = |operand: NodeId| {
            let has_moved_on = self.facts[node.index()].epoch != self.facts[self.node.index()].epoch;
            has_moved_on && graph.ty(operand) == Type::Ptr && self.symbols.has_stack_maps()
        };
        // Comparing again is as cheap as testing a saved result, but keeps the operands alive.
        let is_near = self.facts[node.index()].epoch >= self.block_epoch;
        match (graph.op(node), graph.inputs(node)) {
            (Op::Compare(cond), &[a, b])
                if (is_near || graph.sole_user(node).is_some() || graph.as_const(b).is_some()) && !is_stale(a) =>
            {
                self.compare(cond, a, b)
            }
            (Op::FloatCompare(cond @ (FloatCond::Lt | FloatCond::Le)), &[a, b]) => self.compare_floats(cond, a, b),
            _ => {
                self.test_bits(node);
                Condition::NOT_EQUAL
            }
        }
    }

    /// As [`Self::test`], for a node whose only other instruction reads the flags.
    pub(super) fn test_for_one(&mut self, node: NodeId) -> Condition {
        let condition = self.test(node);
        self.last_test = Some((node, self.facts[self.node.index()].epoch, self.out.insts.len() + 1));
        condition
    }

    /// Drops the comparison that the code after this select begins with, if the select will leave the same flags.
    pub(super) fn share_flags(&mut self, condition: NodeId) {
        let test = (condition, self.facts[self.node.index()].epoch, self.out.insts.len());
        if self.allocator_is_ours && !self.graph.ty(self.node).is_float() && self.last_test == Some(test) {
            self.out.insts.pop();
        }
    }

    fn compare(&mut self, cond: Cond, mut left: NodeId, mut right: NodeId) -> Condition {
        let mut condition = match cond {
            Cond::Eq => Condition::EQUAL,
            Cond::Ne => Condition::NOT_EQUAL,
            Cond::Slt => Condition::LESS,
            Cond::Sle => Condition::LESS_OR_EQUAL,
            Cond::Ult => Condition::BELOW,
            Cond::Ule => Condition::BELOW_OR_EQUAL,
        };
        let size = self.size_of(left);
        if self.graph.as_const(left).is_some() || self.graph.as_const(right).is_none() && self.can_fold(left, size) {
            (left, right, condition) = (right, left, condition.swapped());
        }
        if let Some((narrow, bits)) = self.narrowed(left, right) {
            self.compare_immediate(narrow, bits, Form::Plain);
            return condition.unsigned();
        }
        match self.immediate(right, size) {
            Some(0) if matches!(cond, Cond::Eq | Cond::Ne) => self.test_bits(left),
            Some(bits) => self.compare_immediate(left, bits, Form::Plain),
            None => {
                let (left, right) = (self.value(left), self.source(right, size));
                self.plain(x86::CMP.from_memory.at(size), &[Arg::Use(left, size), right]);
            }
        }
        condition
    }

    /// A load that `extended` widens with zeros, and `constant` at that width, if they can be compared in memory.
    fn narrowed(&self, extended: NodeId, constant: NodeId) -> Option<(NodeId, i32)> {
        let load = self.graph.as_unary(extended, UnaryOp::Zext).filter(|_| self.is_private(extended))?;
        let (size, bits) = (self.size_of(load), self.graph.as_const(constant)?);
        // An immediate of two bytes stalls the decoder.
        let greatest = if size == Size::Word { i8::MAX.into() } else { self.graph.ty(load).unsigned(-1) as i64 };
        (self.can_fold(load, size) && (0..=greatest).contains(&bits)).then(|| Some((load, size.immediate(bits)?)))?
    }

    /// `form` is that of the test that compares a register with 0.
    fn compare_immediate(&mut self, node: NodeId, bits: i32, form: Form) {
        let size = self.size_of(node);
        match self.source(node, size) {
            Arg::Any(value, _) if bits == 0 => self.push(form, x86::TEST.at(size), &[Arg::Use(value, size); 2], &[]),
            source => {
                let (code, kind) = x86::CMP.with_immediate(size, bits);
                self.plain(code, &[source, Arg::Immediate(bits, kind)]);
            }
        }
    }

    /// Sets the zero flag if `node` is zero.
    fn test_bits(&mut self, node: NodeId) {
        match (self.graph.op(node), self.graph.inputs(node)) {
            (Op::Unary(UnaryOp::Zext | UnaryOp::Sext), &[narrow]) if self.is_private(node) => {
                self.compare_immediate(narrow, 0, Form::TestZero)
            }
            (Op::Binary(BinaryOp::And), &[a, b]) if self.is_private(node) || self.is_only_a_tag(node) => {
                let size = match self.graph.as_const(b) {
                    Some(0..=0xff) => Size::Byte,
                    _ => self.size_of(node).min(self.working_size(node)),
                };
                let source = if self.is_private(node) { self.source(a, size) } else { Arg::Any(self.value(a), size) };
                if let Some(mask) = self.immediate(b, size) {
                    self.plain(x86::TEST_IMMEDIATE.at(size), &[source, Arg::Immediate(mask, size.immediate_kind())]);
                } else {
                    let mask = self.value(b);
                    self.plain(x86::TEST.at(size), &[source, Arg::Use(mask, size)]);
                }
            }
            _ => self.compare_immediate(node, 0, Form::TestZero),
        }
    }

    /// Whether `node` masks a low byte and is only ever tested, so that each test may as well do the masking.
    fn is_only_a_tag(&self, node: NodeId) -> bool {
        const MAX_TESTS: usize = 8;
        let graph = self.graph;
        let is_test = |user: NodeId| match graph.op(user) {
            Op::Compare(Cond::Eq | Cond::Ne) => graph.as_const(graph.pair(user)[1]) == Some(0),
            op => matches!(op, Op::Branch(_)),
        };
        matches!(graph.as_const(graph.pair(node)[1]), Some(0..=0xff))
            && graph.users(node).enumerate().all(|(count, user)| count < MAX_TESTS && is_test(user))
    }

    /// Covers a comparison whose result is wanted as 0 or 1.
    pub(super) fn boolean(&mut self) {
        let [a, b] = self.graph.pair(self.node);
        if let Op::FloatCompare(cond @ (FloatCond::Eq | FloatCond::Ne)) = self.graph.op(self.node) {
            return self.float_equality(cond, a, b);
        }
        let zero = self.build_here(Constant::Bits(0), RegClass::Int);
        let condition = match self.graph.op(self.node) {
            Op::Compare(cond) => self.compare(cond, a, b),
            _ => self.test(self.node),
        };
        self.push(Form::ReadsFlags, condition.set(), &[Arg::Tied(self.result(), zero, Size::Byte)], &[]);
    }

    pub(super) fn choose(&mut self, select: Select) {
        let Select { condition, on_true: mut yes, on_false: mut no, .. } = select;
        let is_float = self.graph.ty(self.node).is_float();
        if is_float && self.minimum_or_maximum(condition, yes, no) {
            return;
        }
        // The result overwrites `no`, so that had better be one that a loop carries, that dies here, or a constant.
        let spareness = |node: NodeId| match self.graph.op(node) {
            _ if self.is_carried(node) => 3,
            Op::Const(_) => 1,
            op => 2 * u8::from(!matches!(op, Op::Phi) && self.graph.sole_user(node).is_some()),
        };
        let swap = spareness(yes) > spareness(no);
        if swap {
            (yes, no) = (no, yes);
        }

        let (yes, no) = (self.value(yes), self.value(no));
        let holds = self.test_for_one(condition);
        let holds = if swap { holds.negated() } else { holds };
        match is_float {
            true => self.float_move_if(holds, self.result(), yes, no),
            false => self.move_if(holds, self.result(), yes, no, self.working_size(self.node)),
        }
    }

    /// Whether `node` is a phi that the node being covered flows back into.
    fn is_carried(&self, node: NodeId) -> bool {
        matches!(self.graph.op(node), Op::Phi)
            && self.graph.phi_values(node).iter().take(3).any(|&input| input == self.node)
    }

    pub(super) fn move_if(&mut self, condition: Condition, result: VReg, yes: VReg, no: VReg, size: Size) {
        self.push(Form::ReadsFlags, condition.cmov(size), &[Arg::Tied(result, no, size), Arg::Any(yes, size)], &[]);
    }

    pub(super) fn float_move_if(&mut self, condition: Condition, result: VReg, yes: VReg, no: VReg) {
        let args = [Arg::Tied(result, no, Size::Qword), Arg::Use(yes, Size::Qword)];
        self.push(Form::FloatMoveIf(condition), Code::Movaps_xmm_xmmm128, &args, &[]);
    }
}
