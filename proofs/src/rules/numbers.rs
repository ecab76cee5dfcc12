//! A rule's conditions and computed constants, as 64-bit terms. What a stamp says is an unknown that the value obeys.

use shoal_ir_graph::rules::{Fact, Head, Term, Variable, words};
use shoal_ir_graph::{NodeId, Op, Type, UnaryOp};

use super::instance::{Hole, Instance};
use crate::Outcome;
use crate::formula::{Formula, binary, compare, literal, truth, unary};

impl Instance<'_> {
    /// That `term` is not zero.
    pub(super) fn holds(&self, formula: &mut Formula, term: &Term) -> Outcome<String> {
        Ok(format!("(distinct {} {})", self.number(formula, term)?, literal(64, 0)))
    }

    /// Gives the computed constants of the result their values.
    pub(super) fn define_constants(&self, formula: &mut Formula) -> Outcome<()> {
        for (index, &(hole, node)) in self.holes.iter().enumerate() {
            if let Hole::Computed(term) = hole {
                let low_bits =
                    unary(UnaryOp::Trunc, 64, formula.width(self.graph.ty(node)), &self.number(formula, term)?)?;
                formula.define(format!("p{index}"), low_bits);
            }
        }
        Ok(())
    }

    fn number(&self, formula: &mut Formula, term: &Term) -> Outcome<String> {
        let (head, operands) = match *term {
            Term::Int(value) => return Ok(literal(64, value)),
            Term::Variable(name) => return self.constant(formula, name, UnaryOp::Sext),
            Term::Apply(Head::Fact(fact), &[Term::Variable(name)]) => return self.fact(formula, fact, name),
            Term::Apply(Head::Cost(_), _) => return Err("a hint of cost may stand only after `when`".into()),
            Term::Apply(head, operands) => (head, operands),
            _ => return Err(format!("{term:?} is no number")),
        };
        let read = if matches!(head, Head::Both | Head::Either) { Self::holds } else { Self::number };
        let operands: Vec<String> =
            operands.iter().map(|operand| read(self, formula, operand)).collect::<Outcome<_>>()?;
        match (head, self.op(head), &operands[..]) {
            (Head::Both, _, [x, y]) => Ok(truth(64, &format!("(and {x} {y})"))),
            (Head::Either, _, [x, y]) => Ok(truth(64, &format!("(or {x} {y})"))),
            (_, Some(Op::Unary(op)), [x]) if op.accepts(Type::I64, Type::I64) => unary(op, 64, 64, x),
            (_, Some(Op::Binary(op)), [x, y]) => binary(op, 64, x, y),
            (_, Some(Op::Compare(cond)), [x, y]) => Ok(truth(64, &compare(cond, x, y))),
            _ => Err(format!("{term:?} is no number")),
        }
    }

    fn node_of(&self, name: Variable) -> Outcome<NodeId> {
        self.variables.get(&name).copied().ok_or("it uses a variable that its pattern does not bind".into())
    }

    fn extended(&self, formula: &mut Formula, name: Variable, extension: UnaryOp) -> Outcome<String> {
        let node = self.node_of(name)?;
        unary(extension, formula.width(self.graph.ty(node)), 64, &formula.bits(&self.graph, node)?)
    }

    fn constant(&self, formula: &mut Formula, name: Variable, extension: UnaryOp) -> Outcome<String> {
        let node = self.node_of(name)?;
        if !self.holes.iter().any(|&(hole, own)| own == node && matches!(hole, Hole::Constant)) {
            return Err("it computes with a variable that its pattern does not match with `const`".into());
        }
        self.extended(formula, name, extension)
    }

    fn fact(&self, formula: &mut Formula, fact: Fact, name: Variable) -> Outcome<String> {
        let ty = self.graph.ty(if name == words::it { self.before } else { self.node_of(name)? });
        let mut unsigned = || self.constant(formula, name, UnaryOp::Zext);
        Ok(match fact {
            Fact::Width => literal(64, ty.bits().into()),
            Fact::Mask => literal(64, ty.unsigned(-1) as i64),
            Fact::IsInt => literal(64, ty.is_int().into()),
            Fact::Unsigned => unsigned()?,
            Fact::Count => format!("(bvand {} {})", unsigned()?, literal(64, i64::from(ty.bits()) - 1)),
            Fact::IsPowerOfTwo => {
                let (bits, zero) = (unsigned()?, literal(64, 0));
                truth(64, &format!("(and (distinct {bits} {zero}) (= {bits} (bvand {bits} (bvneg {bits}))))"))
            }
            Fact::IsSingle => {
                let float = formula.float(&self.graph, self.node_of(name)?)?;
                let (narrow, back) = (formula.to_float(Type::F32), formula.to_float(ty));
                truth(64, &format!("(fp.eq {float} ({back} RNE ({narrow} RNE {float})))"))
            }
            Fact::HasExactReciprocal => {
                let (bits, (exponent, significand)) = (unsigned()?, formula.format(ty));
                let fraction = format!("((_ extract {} 0) {bits})", significand - 2);
                let field = format!("((_ extract {} {}) {bits})", exponent + significand - 2, significand - 1);
                // The reciprocal of the greatest power of two is not normal.
                let is_inside = format!("(bvult (bvsub {field} {}) {})", literal(exponent, 1), literal(exponent, -3));
                truth(64, &format!("(and (= {fraction} {}) {is_inside})", literal(significand - 1, 0)))
            }
            Fact::Min | Fact::Max | Fact::Umax | Fact::Zeros | Fact::Ones => self.stamped(formula, fact, name, ty)?,
        })
    }

    fn stamped(&self, formula: &mut Formula, fact: Fact, name: Variable, ty: Type) -> Outcome<String> {
        if ty.is_float() {
            return Err("the stamp of a float has no bounds or bits that a rule can use".into());
        }
        let (node, width) = (self.node_of(name)?, ty.bits());
        let (known, value) =
            (formula.unknown(format!("{fact:?}{}", node.index()), width), formula.bits(&self.graph, node)?);
        formula.assume(match fact {
            Fact::Min => format!("(bvsle {known} {value})"),
            Fact::Max => format!("(bvsle {value} {known})"),
            Fact::Umax => format!("(bvule {value} {known})"),
            Fact::Zeros => format!("(= (bvand {known} {value}) {})", literal(width, 0)),
            _ => format!("(= (bvand {known} {value}) {known})"),
        });
        unary(if fact == Fact::Umax { UnaryOp::Zext } else { UnaryOp::Sext }, width, 64, &known)
    }
}
