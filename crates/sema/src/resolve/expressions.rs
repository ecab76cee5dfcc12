//! Expressions.

use shoal_source::Diagnostic;
use shoal_syntax::ast::{self, LiteralValue};
use shoal_syntax::{SyntaxKind, Token};

use super::names::{Meaning, Namespace};
use super::{Resolver, present};
use crate::Number;
use crate::tree::*;

impl Resolver<'_> {
    pub(super) fn expression(&mut self, expr: ast::Expr<'_>) -> ExprId {
        let resolved = match expr {
            ast::Expr::Name(_) | ast::Expr::Field(_) => {
                let meaning = self.meaning(expr);
                return self.value(meaning, expr.range());
            }
            ast::Expr::Paren(paren) => return self.expression(present(paren.inner())),
            ast::Expr::New(new) => return self.allocation(new),
            ast::Expr::Function(literal) => return self.function(literal, None),
            ast::Expr::Literal(literal) => match present(literal.value()) {
                LiteralValue::Int(value) => Expr::Int(value),
                LiteralValue::Float(value) => Expr::Float(value),
                LiteralValue::Text(bytes) => Expr::Text(self.program.texts.alloc(bytes.into())),
                _ => Expr::Null,
            },
            ast::Expr::Chain(chain) => self.chain(chain),
            ast::Expr::Assign(assignment) => self.assignment(assignment),
            ast::Expr::Conditional(conditional) => {
                let parts: Vec<ExprId> = conditional.parts().map(|part| self.expression(part)).collect();
                let (pairs, rest) = parts.as_chunks();
                Expr::Conditional {
                    arms: pairs.iter().map(|&[a, b]| (a, b)).collect(),
                    otherwise: rest.first().copied(),
                }
            }
            ast::Expr::Prefix(prefix) => self.prefix(present(prefix.operator()), present(prefix.operand())),
            ast::Expr::Postfix(postfix) => match (present(postfix.operator()), present(postfix.operand())) {
                (hash, array) if hash.kind() == SyntaxKind::Hash => {
                    Expr::Unary(UnaryOp::Length, self.expression(array))
                }
                (operator, place) => self.step(operator, place, true),
            },
            ast::Expr::Index(element) => Expr::Index {
                array: self.expression(present(element.array())),
                index: self.expression(present(element.index())),
            },
            ast::Expr::Call(call) => self.call(call),
            ast::Expr::Convert(conversion) => Expr::Convert(
                Number::from_keyword(present(conversion.primitive()).text()),
                self.expression(present(conversion.operand())),
            ),
            ast::Expr::Array(array) => Expr::Array(array.elements().map(|element| self.expression(element)).collect()),
            _ => Expr::Error,
        };
        self.add(resolved, expr.range())
    }

    /// As `expression`, where a struct or a module may stand too.
    fn meaning(&mut self, expr: ast::Expr<'_>) -> Meaning {
        match expr {
            ast::Expr::Name(name) => self.name(name),
            ast::Expr::Field(field) => {
                let object = self.meaning(present(field.object()));
                self.member(object, present(field.name()), expr.range())
            }
            _ => Meaning::Value(self.expression(expr)),
        }
    }

    fn chain(&mut self, chain: ast::ChainExpr<'_>) -> Expr {
        let first = self.expression(present(chain.first()));
        let mut rest = chain.rest().peekable();
        match present(rest.peek()).0.kind() {
            SyntaxKind::AmpAmp | SyntaxKind::PipePipe => Expr::Logical { first, rest: self.links(rest, logical_op) },
            kind if order(kind).is_some() => Expr::Ordered { first, rest: self.links(rest, order) },
            _ => Expr::Binary { first, rest: self.links(rest, binary_op) },
        }
    }

    fn links<'t, Op>(
        &mut self,
        rest: impl Iterator<Item = (Token<'t>, ast::Expr<'t>)>,
        op: impl Fn(SyntaxKind) -> Option<Op>,
    ) -> Box<[Link<Op>]> {
        // Most chains have one link, and then this is their only allocation.
        let mut links = Vec::with_capacity(1);
        for (operator, operand) in rest {
            let offset = operator.range().start().into();
            links.push(Link { op: present(op(operator.kind())), offset, operand: self.expression(operand) });
        }
        links.into()
    }

    fn assignment(&mut self, assignment: ast::AssignExpr<'_>) -> Expr {
        let place = self.place(present(assignment.target()));
        let (operator, value) = present(assignment.operator_and_value());
        let value = self.expression(value);
        match binary_op(operator.kind()) {
            Some(op) => Expr::Update { place, op, value, yields_old: false },
            None => Expr::Assign { place, value },
        }
    }

    fn prefix(&mut self, operator: Token<'_>, operand: ast::Expr<'_>) -> Expr {
        let is_place = matches!(operand, ast::Expr::Name(_) | ast::Expr::Field(_) | ast::Expr::Index(_));
        let op = match operator.kind() {
            SyntaxKind::Minus => UnaryOp::Negate,
            SyntaxKind::Bang => UnaryOp::Not,
            SyntaxKind::Tilde => UnaryOp::Complement,
            SyntaxKind::MinusMinus if !is_place => {
                let once = Expr::Unary(UnaryOp::Negate, self.expression(operand));
                return Expr::Unary(UnaryOp::Negate, self.add(once, operand.range()));
            }
            _ => return self.step(operator, operand, false),
        };
        Expr::Unary(op, self.expression(operand))
    }

    /// `++` or `--`.
    fn step(&mut self, operator: Token<'_>, place: ast::Expr<'_>, yields_old: bool) -> Expr {
        let op = if operator.kind() == SyntaxKind::PlusPlus { BinaryOp::Add } else { BinaryOp::Subtract };
        Expr::Update { place: self.place(place), op, value: self.add(Expr::Int(1), operator.range()), yields_old }
    }

    fn place(&mut self, written: ast::Expr<'_>) -> ExprId {
        let place = self.expression(written);
        match self.program[place] {
            Expr::Error => return place,
            Expr::Unary(UnaryOp::Length, _) => {
                self.error("final-assignment", written.range(), "the length of an array is fixed for life");
            }
            Expr::New { of, .. } => {
                let error = Diagnostic::error("syntax", self.span(written.range()), "a struct declares no constructor");
                let help = format!(
                    "set the fields where the object is made: `new {} {{ field = value; }}`",
                    self.program[of].name
                );
                self.diagnostics.push(error.with_help(help));
            }
            Expr::Variable(..) | Expr::Field { .. } | Expr::Index { .. } if !matches!(written, ast::Expr::Paren(_)) => {
                self.mark_assigned(place);
                return place;
            }
            _ => self.error("syntax", written.range(), "only a variable, a field or an element can be assigned"),
        }
        self.add(Expr::Error, written.range())
    }

    pub(super) fn mark_assigned(&mut self, place: ExprId) {
        if let Expr::Variable(variable, _) = self.program[place] {
            self.program.variables[variable].is_assigned = true;
        }
    }

    fn call(&mut self, call: ast::CallExpr<'_>) -> Expr {
        let written = present(call.callee());
        if let ast::Expr::Name(name) = written
            && let Some(intrinsic) = self.intrinsic(name, call)
        {
            return intrinsic;
        }
        let mut callee = self.expression(written);
        if let Expr::New { of, .. } = self.program[callee] {
            self.diagnostics.push(self.arguments_to_new(of, call));
            callee = self.add(Expr::Error, written.range());
        }
        let receiver = match self.program[callee] {
            _ if matches!(written, ast::Expr::Paren(_)) => Receiver::None,
            Expr::Field { .. } => Receiver::Object,
            Expr::Variable(method, reach) => match (self.program[method].field, self.context.method) {
                (Some((of, FieldKind::Method)), Some((owner, receiver)))
                    if of == owner && reach != Reach::Qualified =>
                {
                    self.bare_method_calls.push((self.context.function, method));
                    let object = self.add(Expr::Variable(receiver, Reach::Local), written.range());
                    callee = self.add(Expr::Field { object, name: self.program[method].name }, written.range());
                    Receiver::Object
                }
                (Some((_, FieldKind::Method)), _) => Receiver::Missing,
                _ => Receiver::None,
            },
            _ => Receiver::None,
        };
        Expr::Call { callee, receiver, arguments: call.arguments().map(|argument| self.expression(argument)).collect() }
    }

    fn arguments_to_new(&self, of: StructId, call: ast::CallExpr<'_>) -> Diagnostic {
        let (program, span) = (&self.program, self.span(call.node().range()));
        let set = |(&field, argument): (&VariableId, ast::Expr<'_>)| {
            let value = &self.sources[self.file].text()[self.span(argument.range()).range()];
            format!("{} = {value}; ", &program[program[field].name])
        };
        let block: String = program[of].fields.iter().zip(call.arguments()).map(set).collect();
        let error = Diagnostic::error("bad-call", span, "`new` takes no arguments: a block sets the fields by name");
        error.with_help(format!("write `new {} {{ {block}}}`", program[of].name))
    }

    fn intrinsic(&mut self, name: Token<'_>, call: ast::CallExpr<'_>) -> Option<Expr> {
        let intrinsic = match name.text().strip_prefix("__").filter(|_| self.modules[self.module].is_built_in)? {
            "choose" => Intrinsic::Choose,
            "assert" => Intrinsic::Assert,
            "errno" => Intrinsic::Errno,
            "temporary" => Intrinsic::Temporary,
            "load" => Intrinsic::Load,
            "loadByte" => Intrinsic::LoadByte,
            "sqrt" => Intrinsic::SquareRoot,
            "bits" => Intrinsic::Bits,
            "abs" => Intrinsic::Absolute,
            "state" => {
                let Meaning::Namespace(Namespace::Struct(id)) = self.meaning(call.arguments().next()?) else {
                    return None;
                };
                return Some(Expr::Intrinsic(Intrinsic::State(id), Box::default()));
            }
            _ => return None,
        };
        Some(Expr::Intrinsic(intrinsic, call.arguments().map(|argument| self.expression(argument)).collect()))
    }
}

/// The operation of an operator, or of its assigning form.
fn binary_op(kind: SyntaxKind) -> Option<BinaryOp> {
    Some(match kind {
        SyntaxKind::Plus | SyntaxKind::PlusEq => BinaryOp::Add,
        SyntaxKind::Minus | SyntaxKind::MinusEq => BinaryOp::Subtract,
        SyntaxKind::Star | SyntaxKind::StarEq => BinaryOp::Multiply,
        SyntaxKind::Slash | SyntaxKind::SlashEq => BinaryOp::Divide,
        SyntaxKind::Percent | SyntaxKind::PercentEq => BinaryOp::Remainder,
        SyntaxKind::Amp | SyntaxKind::AmpEq => BinaryOp::And,
        SyntaxKind::Pipe | SyntaxKind::PipeEq => BinaryOp::Or,
        SyntaxKind::Caret | SyntaxKind::CaretEq => BinaryOp::Xor,
        SyntaxKind::Shl | SyntaxKind::ShlEq => BinaryOp::ShiftLeft,
        SyntaxKind::Shr | SyntaxKind::ShrEq => BinaryOp::ShiftRight,
        SyntaxKind::UShr | SyntaxKind::UShrEq => BinaryOp::ShiftRightLogical,
        SyntaxKind::EqEq => BinaryOp::Equal,
        SyntaxKind::BangEq => BinaryOp::NotEqual,
        _ => return None,
    })
}

fn order(kind: SyntaxKind) -> Option<Order> {
    Some(match kind {
        SyntaxKind::Less => Order::Less,
        SyntaxKind::LessEq => Order::LessOrEqual,
        SyntaxKind::Greater => Order::Greater,
        SyntaxKind::GreaterEq => Order::GreaterOrEqual,
        _ => return None,
    })
}

fn logical_op(kind: SyntaxKind) -> Option<LogicalOp> {
    match kind {
        SyntaxKind::AmpAmp => Some(LogicalOp::And),
        SyntaxKind::PipePipe => Some(LogicalOp::Or),
        _ => None,
    }
}
