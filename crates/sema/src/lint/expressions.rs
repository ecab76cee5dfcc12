//! The walk over expressions: assignments that do nothing or stand for a test, and constants that are sure to fail.

use super::Lints;
use crate::program::rank;
use crate::tree::*;
use crate::{Constant, Number, Shape, Type};

impl Lints<'_> {
    pub(super) fn expression(&mut self, id: ExprId) {
        let program = self.program;
        match program[id] {
            Expr::Variable(variable, _) => self.read(id, variable),
            Expr::Unary(_, operand) | Expr::Convert(_, operand) | Expr::Field { object: operand, .. } => {
                self.expression(operand)
            }
            Expr::Binary { first, ref rest } => {
                self.expression(first);
                let mut is_float = program.type_of(first) == Type::FLT;
                for link in rest {
                    is_float |= program.type_of(link.operand) == Type::FLT;
                    self.operand(link.op, link.operand, is_float);
                }
            }
            Expr::Ordered { first, ref rest } => self.chain(first, rest),
            Expr::Logical { first, ref rest } => self.chain(first, rest),
            Expr::Conditional { ref arms, otherwise } => {
                for &(condition, value) in arms {
                    self.condition(condition);
                    self.expression(value);
                }
                otherwise.into_iter().for_each(|value| self.expression(value));
            }
            Expr::Assign { place, value } => self.assignment(id, place, value),
            Expr::Update { place, op, value, .. } => {
                self.note_store(place);
                self.expression(place);
                self.operand(op, value, program.type_of(id) == Type::FLT);
            }
            Expr::Index { array, index } => self.element(array, index),
            Expr::Call { callee, ref arguments, .. } => self.call(callee, arguments),
            Expr::Array(ref elements) => {
                let element =
                    if let Shape::Array(ty) = program.types().shape(program.type_of(id)) { ty } else { Type::INT };
                elements.iter().for_each(|&value| self.stored(value, element));
            }
            Expr::NewArray { length, .. } => {
                self.expression(length);
                if let Some(count) = self.integer(length).filter(|&count| u32::try_from(count).is_err()) {
                    self.sure_to_fail(length, format!("an array cannot have the length {count}"));
                }
            }
            Expr::New { ref body, .. } => self.inner_statements(body),
            _ => {}
        }
    }

    fn chain<Op>(&mut self, first: ExprId, rest: &[Link<Op>]) {
        self.expression(first);
        rest.iter().for_each(|link| self.expression(link.operand));
    }

    fn integer(&self, expr: ExprId) -> Option<i64> {
        if let Constant::Int(value) = self.program.evaluate(expr)? { Some(value) } else { None }
    }

    fn sure_to_fail(&mut self, at: ExprId, message: String) {
        self.warn("sure-to-fail", self.program.span(at), message, "if this runs, it is a run-time error");
    }

    fn read(&mut self, at: ExprId, variable: VariableId) {
        self.is_read[rank(variable)] = true;
        let Some(hidden) = self.program[variable].hidden else { return };
        // That one was meant, so it is not also called unused.
        self.is_read[rank(hidden)] = true;
        if self.assigned_stand_ins.insert(variable) {
            let message =
                format!("this `{}` is the new object's own field, which is not set yet", self.program.name(variable));
            let help = "in a constructor block the fields hide the variables outside it; rename the variable";
            self.warn("hidden-variable", self.program.span(at), message, help);
        }
    }

    fn operand(&mut self, op: BinaryOp, right: ExprId, is_float: bool) {
        self.expression(right);
        if matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && !is_float && self.integer(right) == Some(0) {
            self.sure_to_fail(right, "this divisor is zero".to_owned());
        }
    }

    fn element(&mut self, array: ExprId, index: ExprId) {
        self.expression(array);
        self.expression(index);
        let Some(position) = self.integer(index) else { return };
        if position < 0 {
            self.sure_to_fail(index, format!("the index {position} is out of range for any array"));
        } else if let Some(length) = self.length(array).filter(|&length| position >= length) {
            self.sure_to_fail(index, format!("the index {position} is out of range: the length is {length}"));
        }
    }

    /// The length of an array that is made here, or by the initializer of a variable that always holds it.
    fn length(&self, array: ExprId) -> Option<i64> {
        let program = self.program;
        let made = match program[array] {
            Expr::Variable(variable, _) if !program[variable].is_assigned => program[variable].initializer?,
            _ => array,
        };
        match program[made] {
            Expr::Text(text) => Some(program[text].len() as i64),
            Expr::Array(ref elements) => Some(elements.len() as i64),
            Expr::NewArray { length, .. } => self.integer(length).filter(|&length| length >= 0),
            _ => None,
        }
    }

    /// Walks a value that is stored or passed as a `to`.
    pub(super) fn stored(&mut self, value: ExprId, to: Type) {
        self.expression(value);
        let Some(number) = to.number().filter(|number| !number.is_float() && *number != Number::I64) else { return };
        let Some(given) = self.integer(value).filter(|&given| number.narrow(given) != given) else { return };
        // A pattern of bits is the same, signed or not: `u8 all = -1`, `u8 mask = ~4`, `i8 high = 0x80`.
        let span = self.program.span(value);
        let text = &self.sources[span.file()].text()[span.range()];
        let is_pattern = given == -1 || text.starts_with(['0', '~', '\'']) || text.contains("<<");
        let count = number.limits().1 - number.limits().0 + 1;
        if !is_pattern || !(-count..count).contains(&given) {
            let keyword = number.keyword();
            let message = format!("{given} does not fit in `{keyword}`, and becomes {}", number.narrow(given));
            self.warn("out-of-range", span, message, format!("if that is meant, write `{keyword}(...)`"));
        }
    }

    fn note_store(&mut self, place: ExprId) {
        self.has_effects[rank(self.function)] |= !matches!(self.program[place], Expr::Variable(..));
    }

    fn assignment(&mut self, id: ExprId, place: ExprId, value: ExprId) {
        let program = self.program;
        self.note_store(place);
        let variable = if let Expr::Variable(variable, _) = program[place] { Some(variable) } else { None };
        if variable.is_none() {
            self.expression(place);
        }
        if self.is_same_place(place, value) {
            let help = match variable.map(|variable| program[variable].typing) {
                Some(Typing::LikeField) => {
                    "in a constructor block both sides name the field; rename the variable outside"
                }
                _ => "to set a field that a parameter hides, write `self.` before it",
            };
            self.warn("self-assignment", program.span(id), "this assigns a value to itself, and changes nothing", help);
            self.assigned_stand_ins.extend(variable);
        }
        self.stored(value, program.type_of(place));
        self.assigned_stand_ins.extend(variable.filter(|&variable| program[variable].hidden.is_some()));
    }

    fn is_same_place(&self, a: ExprId, b: ExprId) -> bool {
        match (&self.program[a], &self.program[b]) {
            (Expr::Variable(a, _), Expr::Variable(b, _)) => a == b,
            (&Expr::Field { object: a, name }, &Expr::Field { object: b, name: other }) => {
                name == other && self.is_same_place(a, b)
            }
            (&Expr::Index { array: a, index: i }, &Expr::Index { array: b, index: j }) => {
                self.is_same_place(a, b) && self.is_same_place(i, j)
            }
            _ => false,
        }
    }

    pub(super) fn condition(&mut self, id: ExprId) {
        self.expression(id);
        self.tested(id);
    }

    /// `while (line = next())` is an idiom. Testing an assignment of a constant, or of a plain number, is not.
    fn tested(&mut self, id: ExprId) {
        let program = self.program;
        match program[id] {
            Expr::Unary(UnaryOp::Not, operand) => self.tested(operand),
            Expr::Logical { first, ref rest } => {
                self.tested(first);
                rest.iter().for_each(|link| self.tested(link.operand));
            }
            Expr::Assign { value, .. } => {
                let is_plain =
                    matches!(program[value], Expr::Variable(..)) && program.type_of(value).number().is_some();
                if is_plain || program.evaluate(value).is_some() {
                    self.warn(
                        "assignment-as-test",
                        program.span(id),
                        "this condition is an assignment",
                        "to compare, write `==`",
                    );
                }
            }
            _ => {}
        }
    }

    pub(super) fn is_pure_built_in(&self, callee: ExprId) -> bool {
        matches!(self.program[callee], Expr::Variable(variable, _) if self.pure_built_ins.contains(&variable))
    }

    fn call(&mut self, callee: ExprId, arguments: &[ExprId]) {
        let program = self.program;
        self.expression(callee);
        match program.known_callee(&program.inferred, callee) {
            _ if self.is_pure_built_in(callee) => {}
            Some(Constant::Function(function)) if !program.never_returns(callee) => {
                self.calls.push((function, self.function))
            }
            _ => self.has_effects[rank(self.function)] = true,
        }
        if program.as_assertion(callee).is_some() {
            self.tested(arguments[0]);
        }
        let parameters = match program.types().shape(program.type_of(callee)) {
            Shape::Function(list, _) => program.types().parameters(list),
            _ => &[],
        };
        // A method's first parameter has no argument.
        let hidden = parameters.len().saturating_sub(arguments.len());
        for (position, &argument) in arguments.iter().enumerate() {
            self.stored(argument, parameters.get(hidden + position).copied().unwrap_or(Type::INT));
        }
    }
}
