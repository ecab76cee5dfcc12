//! A rule at one choice of types, as a graph.

use std::collections::BTreeMap;

use shoal_ir_graph::rules::{Head, Rule, Term, Variable};
use shoal_ir_graph::{BinaryOp, Cond, Graph, NodeId, Op, Type, UnaryOp, fold};

use crate::values::{add, is_well_typed};

/// One member of a rule's family, with a type at each place where its pattern leaves one open.
#[derive(Clone)]
pub(super) struct Typing {
    pub rule: Rule,
    pub member: Option<Op>,
    types: Vec<Type>,
}

/// What the rule leaves open.
#[derive(Clone, Copy)]
pub(super) enum Hole {
    Value,
    Constant,
    /// A constant of the result.
    Computed(&'static Term),
}

/// A pattern, with a parameter for each hole or else a constant.
pub(super) struct Instance<'a> {
    pub graph: Graph,
    pub before: NodeId,
    pub holes: Vec<(Hole, NodeId)>,
    pub variables: BTreeMap<Variable, NodeId>,
    /// The comparisons that stand for any.
    pub tests: Vec<NodeId>,
    pub member: Option<Op>,
    /// The types that are still to be used, and whether there were too few.
    types: &'a [Type],
    needs_more_types: bool,
    /// For each hole, its bits if it is to be a constant. Values then count from parameter 0.
    constants: Option<&'a [i64]>,
}

/// Every well-typed form of the pattern, for each member in turn and narrow types first.
pub(super) fn typings(rule: Rule) -> Vec<Typing> {
    let member = |head: &Head| if let Head::Op(op) = *head { Some(op) } else { None };
    let members: Vec<Option<Op>> =
        if rule.family.is_empty() { vec![None] } else { rule.family.iter().map(member).collect() };
    let mut pending: Vec<Typing> =
        members.into_iter().rev().map(|member| Typing { rule, member, types: Vec::new() }).collect();
    let mut all = Vec::new();
    while let Some(typing) = pending.pop() {
        match typing.try_instance(None) {
            (_, true) => all.push(typing),
            (instance, false) if instance.needs_more_types => {
                let longer = |&ty: &Type| Typing { types: [&typing.types[..], &[ty]].concat(), ..typing };
                pending.extend(Type::VALUES.iter().rev().map(longer));
            }
            _ => {}
        }
    }
    all
}

impl Typing {
    pub(super) fn instance<'a>(&'a self, constants: Option<&'a [i64]>) -> Instance<'a> {
        self.try_instance(constants).0
    }

    /// Also whether the pattern is well typed.
    fn try_instance<'a>(&'a self, constants: Option<&'a [i64]>) -> (Instance<'a>, bool) {
        let mut instance = Instance {
            graph: Graph::new(),
            before: Graph::START,
            holes: Vec::new(),
            variables: BTreeMap::new(),
            tests: Vec::new(),
            member: self.member,
            types: &self.types,
            needs_more_types: false,
            constants,
        };
        let before = instance.next_type().and_then(|ty| instance.pattern(&self.rule.pattern, ty));
        instance.before = before.unwrap_or(Graph::START);
        (instance, before.is_some())
    }

    pub(super) fn has_floats(&self) -> bool {
        self.types.iter().any(|ty| ty.is_float())
    }

    pub(super) fn widest(&self) -> u32 {
        self.types.iter().map(|ty| ty.bits()).max().unwrap_or(0)
    }
}

impl Instance<'_> {
    fn next_type(&mut self) -> Option<Type> {
        self.needs_more_types = self.types.is_empty();
        self.types.split_off_first().copied()
    }

    fn hole(&mut self, hole: Hole, ty: Type) -> NodeId {
        let node = match (self.constants, hole) {
            (None, _) => self.graph.leaf(Op::Param(self.holes.len() as u32), ty),
            (Some(_), Hole::Value) => self.graph.leaf(Op::Param(self.values().count() as u32), ty),
            (Some(constants), _) => self.graph.constant(ty, constants[self.holes.len()]),
        };
        self.holes.push((hole, node));
        node
    }

    /// The holes that are no constants, with their positions.
    pub(super) fn values(&self) -> impl Iterator<Item = (usize, NodeId)> {
        self.holes
            .iter()
            .enumerate()
            .filter(|(_, (hole, _))| matches!(hole, Hole::Value))
            .map(|(at, &(_, node))| (at, node))
    }

    fn variable(&mut self, name: Variable, ty: Type, make: impl FnOnce(&mut Self) -> Option<NodeId>) -> Option<NodeId> {
        let node = self.variables.get(&name).copied().or_else(|| make(self))?;
        self.variables.insert(name, node);
        (self.graph.ty(node) == ty).then_some(node)
    }

    fn pattern(&mut self, term: &Term, ty: Type) -> Option<NodeId> {
        match *term {
            Term::Variable(name) => self.variable(name, ty, |this| Some(this.hole(Hole::Value, ty))),
            Term::Constant(&Term::Variable(name)) => {
                self.variable(name, ty, |this| Some(this.hole(Hole::Constant, ty)))
            }
            Term::Named(name, pattern) => self.variable(name, ty, |this| this.pattern(pattern, ty)),
            // Any one comparison can be both 0 and 1, so it stands for all.
            Term::Test(name) => self.variable(name, ty, |this| {
                let value = this.hole(Hole::Value, Type::I8);
                this.against_zero(Cond::Ne, value).inspect(|&test| this.tests.push(test))
            }),
            Term::Int(bits) => (ty.wrap(bits) == bits).then(|| self.graph.constant(ty, bits)),
            Term::Float(value) => Some(self.graph.constant(ty, fold::from_float(ty, value))),
            Term::Apply(head, operands) => {
                let op = self.op(head)?;
                let types = match op {
                    Op::Binary(BinaryOp::PtrAdd) => [Type::Ptr, Type::I64, ty],
                    Op::Binary(_) | Op::Divide(_) => [ty; 3],
                    Op::Select => [self.next_type()?, ty, ty],
                    _ => [self.next_type()?; 3],
                };
                let operands = operands.iter().zip(types).map(|(operand, ty)| self.pattern(operand, ty));
                let operands: Vec<NodeId> = operands.collect::<Option<_>>()?;
                self.node(op, ty, &operands)
            }
            Term::Constant(_) => None,
        }
    }

    /// Adds the rule's result, if it is well typed.
    pub(super) fn result(&mut self, term: &Term) -> Option<NodeId> {
        let ty = self.graph.ty(self.before);
        self.build(term, ty).filter(|&after| self.graph.ty(after) == ty)
    }

    fn build(&mut self, term: &Term, ty: Type) -> Option<NodeId> {
        let (head, operands) = match *term {
            Term::Variable(name) => return self.variables.get(&name).copied(),
            Term::Int(bits) => return Some(self.graph.constant(ty, bits)),
            Term::Float(value) => return Some(self.graph.constant(ty, fold::from_float(ty, value))),
            Term::Constant(number) => return Some(self.hole(Hole::Computed(number), ty)),
            Term::Apply(head, operands) => (self.op(head).map_or(head, Head::Op), operands),
            Term::Named(..) | Term::Test(_) => return None,
        };
        let type_of = |name: Variable| self.variables.get(&name).map_or(Type::Control, |&node| self.graph.ty(node));
        let types = head.operand_types(operands, ty, self.member, &type_of);
        let operands: Vec<NodeId> =
            operands.iter().zip(types).map(|(operand, ty)| self.build(operand, ty)).collect::<Option<_>>()?;
        match (head, &operands[..]) {
            (Head::LowWord, &[x]) => self.resize(UnaryOp::Zext, Type::I32, x),
            (Head::Op(Op::Unary(op @ (UnaryOp::Zext | UnaryOp::Sext | UnaryOp::Trunc))), &[x]) => {
                self.resize(op, ty, x)
            }
            (Head::Opposite, &[test]) if self.graph.as_comparison(test).is_some() => self.against_zero(Cond::Eq, test),
            (Head::Op(op), _) => self.node(op, ty, &operands),
            _ => None,
        }
    }

    fn resize(&mut self, extension: UnaryOp, to: Type, operand: NodeId) -> Option<NodeId> {
        match self.graph.ty(operand) {
            from if from == to => Some(operand),
            from if from.bits() > to.bits() => self.node(Op::Unary(UnaryOp::Trunc), to, &[operand]),
            _ => self.node(Op::Unary(extension), to, &[operand]),
        }
    }

    fn against_zero(&mut self, cond: Cond, value: NodeId) -> Option<NodeId> {
        let zero = self.graph.constant(Type::I8, 0);
        self.node(Op::Compare(cond), Type::I8, &[value, zero])
    }

    fn node(&mut self, op: Op, ty: Type, operands: &[NodeId]) -> Option<NodeId> {
        let types: Vec<Type> = operands.iter().map(|&operand| self.graph.ty(operand)).collect();
        is_well_typed(op, ty, &types).then(|| add(&mut self.graph, op, ty, operands))
    }

    pub(super) fn op(&self, head: Head) -> Option<Op> {
        match head {
            Head::Op(op) => Some(op),
            Head::Member => self.member,
            _ => None,
        }
    }
}
