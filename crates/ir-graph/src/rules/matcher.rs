//! Runs one rule: matches its pattern, computes its conditions and builds its result.

use super::index::{ends_in_constant, kind};
use super::words::{self, VARIABLES};
use super::{Context, Cost, Fact, Head, Rule, Term, Variable, is_commutative};
use crate::{BinaryOp, Cond, Emit, FloatCond, Graph, NodeId, Op, Type, UnaryOp, fold};

/// What a pattern has matched so far.
struct Match {
    nodes: [NodeId; VARIABLES],
    family: &'static [Head],
    member: Option<Op>,
    /// The type of the whole.
    ty: Type,
    /// The guard of the division that was matched, which any division in the result keeps.
    guard: NodeId,
    /// A bit for each commutative operation still to come: whether to swap its operands.
    swaps: u8,
}

/// No value is the start.
const UNBOUND: NodeId = Graph::START;

#[inline]
pub(super) fn apply(
    rule: &Rule,
    orders: u8,
    cx: &mut dyn Context,
    op: Op,
    ty: Type,
    inputs: &[NodeId],
) -> Option<NodeId> {
    let Term::Apply(head, operands) = rule.pattern else { return None };
    for swaps in 0..orders {
        let (nodes, family) = ([UNBOUND; VARIABLES], rule.family);
        let mut found = Match { nodes, family, member: None, ty, guard: Graph::ANYWHERE, swaps };
        // The benefit is the cheaper to ask about.
        if found.operation(cx.graph(), head, operands, op, inputs)
            && rule.benefit.as_ref().is_none_or(|benefit| found.number(cx, benefit) != 0)
            && rule.condition.as_ref().is_none_or(|condition| found.number(cx, condition) != 0)
        {
            return Some(found.build(cx, &rule.result, ty));
        }
    }
    None
}

/// Patterns.
impl Match {
    fn operation(&mut self, graph: &Graph, head: Head, patterns: &[Term], op: Op, mut inputs: &[NodeId]) -> bool {
        let is_wanted = match (head, self.member) {
            (Head::Op(wanted), _) | (_, Some(wanted)) => kind(wanted) == kind(op),
            _ => {
                self.member = Some(op);
                self.family.iter().any(|member| matches!(*member, Head::Op(member) if kind(member) == kind(op)))
            }
        };
        if !is_wanted {
            return false;
        }
        if let Op::Divide(_) = op {
            (self.guard, inputs) = (inputs[0], &inputs[1..]);
        }
        let mut swap = 0;
        if self.swaps != 0 && is_commutative(op) && !ends_in_constant(patterns) {
            (swap, self.swaps) = (usize::from(self.swaps & 1), self.swaps >> 1);
        }
        patterns.iter().enumerate().all(|(position, pattern)| self.node(graph, pattern, inputs[position ^ swap]))
    }

    #[inline(always)]
    fn node(&mut self, graph: &Graph, pattern: &Term, node: NodeId) -> bool {
        match *pattern {
            Term::Variable(name) => self.bind(name, node),
            Term::Constant(&Term::Variable(name)) => graph.as_const(node).is_some() && self.bind(name, node),
            Term::Test(name) => is_test(graph, node) && self.bind(name, node),
            Term::Int(bits) => graph.as_const(node) == Some(bits),
            Term::Float(value) => graph.as_const(node) == Some(fold::from_float(graph.ty(node), value)),
            Term::Apply(head, operands) => self.operation(graph, head, operands, graph.op(node), graph.inputs(node)),
            Term::Named(name, &Term::Apply(head, operands)) => {
                self.bind(name, node) && self.operation(graph, head, operands, graph.op(node), graph.inputs(node))
            }
            Term::Constant(_) | Term::Named(..) => unreachable!("{pattern:?} is no pattern"),
        }
    }

    #[inline]
    fn bind(&mut self, name: Variable, node: NodeId) -> bool {
        let earlier = std::mem::replace(&mut self.nodes[usize::from(name.0)], node);
        earlier == UNBOUND || earlier == node
    }

    fn bound(&self, name: Variable) -> NodeId {
        self.nodes[usize::from(name.0)]
    }

    fn op(&self, head: Head) -> Op {
        match (head, self.member) {
            (Head::Op(op), _) | (Head::Member, Some(op)) => op,
            _ => unreachable!("{head:?} is no operation"),
        }
    }
}

/// Numbers.
impl Match {
    #[inline(always)]
    fn number(&self, cx: &mut dyn Context, term: &Term) -> i64 {
        match *term {
            Term::Int(value) => value,
            Term::Variable(name) => constant(cx.graph(), self.bound(name)),
            Term::Apply(head, operands) => self.compute(cx, head, operands),
            _ => unreachable!("{term:?} is no number"),
        }
    }

    fn compute(&self, cx: &mut dyn Context, head: Head, operands: &[Term]) -> i64 {
        match (head, operands) {
            (Head::Fact(fact), &[Term::Variable(name)]) => self.fact(cx, fact, name),
            (Head::Cost(cost), &[Term::Variable(name)]) => hint(cx, cost, self.bound(name)).into(),
            (Head::Both, [a, b]) => (self.number(cx, a) != 0 && self.number(cx, b) != 0).into(),
            (Head::Either, [a, b]) => (self.number(cx, a) != 0 || self.number(cx, b) != 0).into(),
            _ => match (self.op(head), operands) {
                (Op::Unary(op), [a]) => fold::unary(op, Type::I64, Type::I64, self.number(cx, a)),
                (Op::Binary(op), [a, b]) => fold::binary(op, Type::I64, self.number(cx, a), self.number(cx, b)),
                (Op::Compare(cond), [a, b]) => fold::compare(cond, self.number(cx, a), self.number(cx, b)).into(),
                (op, _) => unreachable!("{op:?} gives no number"),
            },
        }
    }

    fn fact(&self, cx: &mut dyn Context, fact: Fact, name: Variable) -> i64 {
        let (node, graph) = (self.bound(name), &*cx.graph());
        let ty = if name == words::it { self.ty } else { graph.ty(node) };
        match fact {
            Fact::Width => ty.bits().into(),
            Fact::Mask => ty.unsigned(-1) as i64,
            Fact::IsInt => ty.is_int().into(),
            Fact::Unsigned => ty.unsigned(constant(graph, node)) as i64,
            Fact::Count => constant(graph, node) & i64::from(ty.bits() - 1),
            Fact::IsPowerOfTwo => ty.unsigned(constant(graph, node)).is_power_of_two().into(),
            Fact::IsSingle => {
                let value = fold::to_float(ty, constant(graph, node));
                (f64::from(value as f32) == value).into()
            }
            Fact::HasExactReciprocal => {
                let value = fold::to_float(ty, constant(graph, node));
                let is_normal =
                    |value: f64| if ty == Type::F32 { (value as f32).is_normal() } else { value.is_normal() };
                (value.to_bits() << 12 == 0 && is_normal(value) && is_normal(value.recip())).into()
            }
            Fact::Min => cx.stamp(node).min(),
            Fact::Max => cx.stamp(node).max(),
            Fact::Umax => cx.stamp(node).umax() as i64,
            Fact::Zeros => ty.wrap(cx.stamp(node).known_zeros() as i64),
            Fact::Ones => ty.wrap(cx.stamp(node).known_ones() as i64),
        }
    }
}

fn constant(graph: &Graph, node: NodeId) -> i64 {
    graph.as_const(node).expect("a rule computes only with variables that it matched with `const`")
}

fn hint(cx: &mut dyn Context, cost: Cost, node: NodeId) -> bool {
    let graph = &*cx.graph();
    match cost {
        Cost::UsedOnce => cx.is_used_once(node),
        Cost::IsConst => graph.as_const(node).is_some(),
        Cost::IsTest => is_test(graph, node),
        Cost::IsWord => {
            let extended = graph.as_unary(node, UnaryOp::Zext);
            graph.as_const(node).is_some() || extended.is_some_and(|word| graph.ty(word) == Type::I32)
        }
        Cost::IsQuiet => matches!(
            graph.op(node),
            Op::Binary(BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv)
                | Op::Unary(UnaryOp::Sqrt | UnaryOp::FloatConvert | UnaryOp::SignedToFloat | UnaryOp::UnsignedToFloat)
        ),
        Cost::HasOpposite => {
            is_test(graph, node) && !matches!(graph.op(node), Op::FloatCompare(FloatCond::Lt | FloatCond::Le))
        }
    }
}

fn is_test(graph: &Graph, node: NodeId) -> bool {
    matches!(graph.op(node), Op::Compare(_) | Op::FloatCompare(_))
}

/// Results.
impl Match {
    /// `ty` is for a term whose own parts do not tell its type.
    fn build(&self, cx: &mut dyn Context, term: &Term, ty: Type) -> NodeId {
        let (head, operands) = match *term {
            Term::Variable(name) => return self.bound(name),
            Term::Int(bits) => return cx.constant(ty, bits),
            Term::Float(value) => return cx.constant(ty, fold::from_float(ty, value)),
            Term::Constant(number) => {
                let bits = self.number(cx, number);
                return cx.constant(ty, bits);
            }
            Term::Apply(head, operands) => (head, operands),
            Term::Named(..) | Term::Test(_) => unreachable!("{term:?} is no result"),
        };
        let head = if head == Head::Member { Head::Op(self.op(head)) } else { head };
        let graph = &*cx.graph();
        let types = head.operand_types(operands, ty, self.member, &|name| graph.ty(self.bound(name)));
        let mut nodes = [UNBOUND; 3];
        for (position, operand) in operands.iter().enumerate() {
            nodes[position] = self.build(cx, operand, types[position]);
        }
        let [x, y, _] = nodes;
        match head {
            Head::LowWord => cx.truncate(Type::I32, x),
            Head::Opposite => opposite(cx, x),
            _ => match self.op(head) {
                Op::Unary(op @ (UnaryOp::Zext | UnaryOp::Sext | UnaryOp::Trunc)) => cx.resize(op, ty, x),
                op @ Op::Divide(_) => cx.value(op, ty, &[self.guard, x, y]),
                op => cx.value(op, ty, &nodes[..operands.len()]),
            },
        }
    }
}

impl Head {
    /// The types at which to build the `operands` of this head, in a result of type `ty`.
    pub fn operand_types(
        self,
        operands: &[Term],
        ty: Type,
        member: Option<Op>,
        type_of: &dyn Fn(Variable) -> Type,
    ) -> [Type; 3] {
        match self {
            Head::Op(Op::Binary(BinaryOp::PtrAdd)) => [Type::Ptr, Type::I64, ty],
            Head::Op(Op::Binary(_) | Op::Divide(_)) => [ty; 3],
            Head::Op(Op::Select) => [own_type(&operands[..1], member, type_of).unwrap_or(ty), ty, ty],
            _ => [own_type(operands, member, type_of).unwrap_or(ty); 3],
        }
    }
}

/// The type of the first of `terms` whose parts tell it.
fn own_type(terms: &[Term], member: Option<Op>, type_of: &dyn Fn(Variable) -> Type) -> Option<Type> {
    terms.iter().find_map(|term| match (*term, member) {
        (Term::Variable(name), _) => Some(type_of(name)),
        (Term::Apply(Head::LowWord, _), _) => Some(Type::I32),
        (Term::Apply(Head::Opposite, _), _) => Some(Type::I8),
        (Term::Apply(Head::Op(op), operands), _) | (Term::Apply(Head::Member, operands), Some(op)) => match op {
            Op::Compare(_) | Op::FloatCompare(_) => Some(Type::I8),
            Op::Binary(_) | Op::Divide(_) => own_type(operands, member, type_of),
            Op::Select => own_type(&operands[1..], member, type_of),
            _ => None,
        },
        _ => None,
    })
}

/// The comparison that holds when `test` does not.
pub fn opposite(emit: &mut (impl Emit + ?Sized), test: NodeId) -> NodeId {
    let graph = emit.graph();
    let [a, b] = graph.pair(test);
    let (op, inputs) = match graph.op(test) {
        Op::Compare(cond @ (Cond::Eq | Cond::Ne)) => (Op::Compare(cond.negate_swapped()), [a, b]),
        Op::Compare(cond) => (Op::Compare(cond.negate_swapped()), [b, a]),
        Op::FloatCompare(FloatCond::Eq) => (Op::FloatCompare(FloatCond::Ne), [a, b]),
        Op::FloatCompare(FloatCond::Ne) => (Op::FloatCompare(FloatCond::Eq), [a, b]),
        _ => (Op::Compare(Cond::Eq), [test, graph.constant(Type::I8, 0)]),
    };
    emit.value(op, Type::I8, &inputs)
}
