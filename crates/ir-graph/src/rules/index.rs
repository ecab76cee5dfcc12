//! Finds the few rules that a node may match, from its operation and those of its operands. It is built at compile time.

use super::{Head, Phase, RULES, Rule, Term, is_commutative};
use crate::{BinaryOp, Cond, DivideOp, FloatCond, Graph, NodeId, Op, UnaryOp};

pub(super) static INDEX: Index = Index::new();

const WORDS: usize = RULES.len().div_ceil(64);

/// A bit for each rule.
#[derive(Clone, Copy)]
pub(super) struct RuleSet([u64; WORDS]);

pub(super) struct Index {
    /// By phase and kind, the rules for a node of that kind.
    roots: [[RuleSet; KINDS]; 3],
    /// By position and kind, the rules that allow an operand of that kind there.
    operands: [[RuleSet; KINDS]; 3],
    /// The rules whose root may have its operands swapped, and those that need its last two to be one node.
    swapping: RuleSet,
    twins: RuleSet,
    /// The rules that need their first operand to end in a constant, as `iadd(iadd(x, const a), const b)` does.
    chained: RuleSet,
    orders: [u8; RULES.len()],
}

// The kinds of node that the index tells apart. The first are the constants -1, 0 and 1, and all others.
const CONSTANT: usize = 3;
const OPAQUE: usize = 4;
const SELECT: usize = 5;
const UNARY: usize = 6;
const BINARY: usize = UNARY + UnaryOp::ALL.len();
const DIVIDE: usize = BINARY + BinaryOp::ALL.len();
const COMPARE: usize = DIVIDE + DivideOp::ALL.len();
const FLOAT_COMPARE: usize = COMPARE + Cond::ALL.len();
const KINDS: usize = FLOAT_COMPARE + FloatCond::ALL.len();

/// Two arithmetic operations are of one kind only if they are equal.
#[inline]
pub(super) const fn kind(op: Op) -> usize {
    match op {
        Op::Const(bits @ -1..=1) => (bits + 1) as usize,
        Op::Const(_) => CONSTANT,
        Op::Select => SELECT,
        Op::Unary(op) => UNARY + op as usize,
        Op::Binary(op) => BINARY + op as usize,
        Op::Divide(op) => DIVIDE + op as usize,
        Op::Compare(cond) => COMPARE + cond as usize,
        Op::FloatCompare(cond) => FLOAT_COMPARE + cond as usize,
        _ => OPAQUE,
    }
}

impl Index {
    /// The rules that may match a node with these parts, if there are any. For most nodes there are none.
    #[inline(always)]
    pub(super) fn candidates(&self, graph: &Graph, phase: Phase, op: Op, inputs: &[NodeId]) -> Option<RuleSet> {
        let root = self.roots[phase as usize][kind(op)];
        let operands = if matches!(op, Op::Divide(_)) { &inputs[1..] } else { inputs };
        let [first, second, third] = &self.operands;
        let kind_of = |node: NodeId| kind(graph.op(node));
        let unless_twins = |x: NodeId, y: NodeId, word: usize| if x == y { !0 } else { !self.twins.0[word] };
        let found = match *operands {
            [x] => root.filter(|word| first[kind_of(x)].0[word]),
            [x, y] => {
                let (left, right) = (kind_of(x), kind_of(y));
                root.filter(|word| {
                    let straight = first[left].0[word] & second[right].0[word];
                    let swapped = first[right].0[word] & second[left].0[word] & self.swapping.0[word];
                    (straight | swapped) & unless_twins(x, y, word)
                })
            }
            [t, x, y] => {
                let sets = [first[kind_of(t)], second[kind_of(x)], third[kind_of(y)]];
                root.filter(|word| sets[0].0[word] & sets[1].0[word] & sets[2].0[word] & unless_twins(x, y, word))
            }
            _ => RuleSet::EMPTY,
        };
        if found.is_empty() {
            return None;
        }
        let is_chained = graph.inputs(operands[0]).last().is_some_and(|&last| graph.as_const(last).is_some());
        Some(if is_chained { found } else { found.filter(|word| !self.chained.0[word]) })
            .filter(|left| !left.is_empty())
    }

    const fn new() -> Self {
        let none = [[RuleSet::EMPTY; KINDS]; 3];
        let (swapping, twins, orders) = (RuleSet::EMPTY, RuleSet::EMPTY, [0; RULES.len()]);
        let mut index = Self { roots: none, operands: none, swapping, twins, chained: RuleSet::EMPTY, orders };
        let mut number = 0;
        while number < RULES.len() {
            index.insert(number, &RULES[number]);
            number += 1;
        }
        index
    }

    const fn insert(&mut self, number: usize, rule: &Rule) {
        let Term::Apply(head, operands) = rule.pattern else { panic!("a pattern is an operation") };
        let mut phase = rule.phase as usize;
        while phase < self.roots.len() {
            allow(&mut self.roots[phase], number, &rule.pattern, rule.family);
            phase += 1;
        }
        let mut position = 0;
        while position < operands.len() {
            allow(&mut self.operands[position], number, &operands[position], rule.family);
            position += 1;
        }
        if may_swap(head, operands, rule.family) {
            self.swapping.insert(number);
        } else if let Term::Apply(_, inner) | Term::Named(_, &Term::Apply(_, inner)) = operands[0]
            && ends_in_constant(inner)
        {
            self.chained.insert(number);
        }
        if matches!(operands, [.., Term::Variable(x), Term::Variable(y)] if x.0 == y.0) {
            self.twins.insert(number);
        }
        self.orders[number] = orders(rule);
    }
}

/// Adds a rule to the set of each kind that `pattern` can match.
const fn allow(sets: &mut [RuleSet; KINDS], number: usize, pattern: &Term, family: &[Head]) {
    let (mut next, last) = match (*pattern, family) {
        (Term::Named(_, pattern), _) => return allow(sets, number, pattern, family),
        (Term::Apply(Head::Member, _), []) => return,
        (Term::Apply(Head::Member, operands), [member, others @ ..]) => {
            allow(sets, number, &Term::Apply(*member, operands), family);
            return allow(sets, number, pattern, others);
        }
        (Term::Apply(Head::Op(op), _), _) => (kind(op), kind(op)),
        (Term::Apply(..), _) => panic!("a pattern holds only operations"),
        (Term::Int(bits), _) => (kind(Op::Const(bits)), kind(Op::Const(bits))),
        (Term::Constant(_) | Term::Float(_), _) => (0, CONSTANT),
        (Term::Test(_), _) => (COMPARE, KINDS - 1),
        (Term::Variable(_), _) => (0, KINDS - 1),
    };
    while next <= last {
        sets[next].insert(number);
        next += 1;
    }
}

/// In how many orders the operands of a rule's pattern are worth trying.
pub(super) const fn orders(rule: &Rule) -> u8 {
    1 << swaps(std::slice::from_ref(&rule.pattern), rule.family)
}

const fn swaps(patterns: &[Term], family: &[Head]) -> u32 {
    let [first, others @ ..] = patterns else { return 0 };
    let own = match *first {
        Term::Named(_, pattern) => swaps(std::slice::from_ref(pattern), family),
        Term::Apply(head, operands) => may_swap(head, operands, family) as u32 + swaps(operands, family),
        _ => 0,
    };
    own + swaps(others, family)
}

const fn may_swap(head: Head, operands: &[Term], family: &[Head]) -> bool {
    match (head, family) {
        (Head::Op(op), _) => is_commutative(op) && !ends_in_constant(operands),
        (Head::Member, [member, others @ ..]) => may_swap(*member, operands, &[]) || may_swap(head, operands, others),
        _ => false,
    }
}

/// Constants are kept on the right, so such a pattern needs only one order.
#[inline]
pub(super) const fn ends_in_constant(operands: &[Term]) -> bool {
    matches!(operands, [.., Term::Constant(_) | Term::Int(_) | Term::Float(_)])
}

impl RuleSet {
    const EMPTY: Self = Self([0; WORDS]);

    const fn insert(&mut self, number: usize) {
        self.0[number / 64] |= 1 << (number % 64);
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.0 == [0; WORDS]
    }

    #[inline(always)]
    fn filter(mut self, allowed: impl Fn(usize) -> u64) -> Self {
        for word in 0..WORDS {
            self.0[word] &= allowed(word);
        }
        self
    }

    /// Takes out the rule that comes first in the table. Gives its [`orders`] too.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<(&'static Rule, u8)> {
        let word = self.0.iter().position(|&bits| bits != 0)?;
        let number = word * 64 + self.0[word].trailing_zeros() as usize;
        self.0[word] &= self.0[word] - 1;
        Some((&RULES[number], INDEX.orders[number]))
    }
}
