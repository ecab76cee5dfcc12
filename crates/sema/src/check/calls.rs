//! Calls: of values, of methods, of functions chosen by their arguments, and of intrinsics.

use super::Checker;
use super::conversions::Use;
use crate::tree::*;
use crate::{Constant, Shape, Type};

impl Checker<'_> {
    pub(super) fn call(&mut self, id: ExprId, callee: ExprId, receiver: Receiver, arguments: &[ExprId]) -> Type {
        let program = self.program;
        if let Expr::Variable(variable, _) = program[callee]
            && let Some(Constant::Choice(choice)) = program.named_constant(variable)
        {
            return self.chosen_call(id, callee, choice, arguments);
        }
        let (ty, hidden) = self.callee(callee, receiver);
        let (parameters, result) = match self.shape(ty) {
            Shape::Function(parameters, result) => {
                self.non_null(callee, ty);
                (Some(parameters), result.widened())
            }
            Shape::Unknown => (None, Type::UNKNOWN),
            _ => (None, self.error("bad-call", callee, format!("`{}` is not a function", self.spell(ty)))),
        };
        let expected = parameters.map(|parameters| self.inferred.types.parameters(parameters).len() - hidden);
        if let Some(expected) = expected.filter(|&expected| expected != arguments.len()) {
            let plural = if expected == 1 { "" } else { "s" };
            self.error("bad-call", id, format!("expected {expected} argument{plural}, found {}", arguments.len()));
        }
        for (position, &argument) in arguments.iter().enumerate() {
            let parameters = parameters.filter(|_| expected == Some(arguments.len()));
            let target =
                parameters.map_or(Type::UNKNOWN, |list| self.inferred.types.parameters(list)[hidden + position]);
            self.converted(argument, target, Use::Argument);
        }
        self.flow.forget_steps();
        result
    }

    /// The type of what is called, and how many of its parameters the call does not write out.
    fn callee(&mut self, callee: ExprId, receiver: Receiver) -> (Type, usize) {
        let program = self.program;
        match (receiver, &program[callee]) {
            (Receiver::Object, &Expr::Field { object, name }) => {
                let Some((through, member)) = self.member(callee, object, name) else { return (Type::UNKNOWN, 0) };
                let is_method = matches!(program[member].field, Some((_, FieldKind::Method)));
                if is_method {
                    self.convert(object, through, through.bare(), Use::Argument);
                }
                (self.read_member(callee, through, member), is_method.into())
            }
            (Receiver::Missing, &Expr::Variable(method, _)) => {
                if matches!(program.constant(method), Some(Constant::Function(function)) if program[function].needs_self)
                {
                    self.error(
                        "bad-call",
                        callee,
                        format!("`{}` uses `self`, so it needs an object", self.name(method)),
                    );
                }
                (self.expression(callee), 1)
            }
            _ => (self.expression(callee), 0),
        }
    }

    fn chosen_call(&mut self, id: ExprId, callee: ExprId, choice: ExprId, arguments: &[ExprId]) -> Type {
        let Expr::Intrinsic(_, candidates) = &self.program[choice] else { return Type::UNKNOWN };
        let given: Vec<Type> = arguments.iter().map(|&argument| self.expression(argument)).collect();
        if given.contains(&Type::UNKNOWN) {
            // Every candidate may agree on the result, as those of `print` do, but one that does not must wait.
            let results: Vec<Type> = candidates.iter().map(|&candidate| self.candidate(candidate).1).collect();
            return if results.iter().all(|&result| result == results[0]) { results[0] } else { Type::UNKNOWN };
        }
        for &candidate in candidates {
            let (parameters, result) = self.candidate(candidate);
            let fits = |(&from, &to): (&Type, &Type)| self.converts(from.non_null(), to, Use::Argument);
            if parameters.len() == given.len() && given.iter().zip(&parameters).all(fits) {
                for ((&argument, &from), &to) in arguments.iter().zip(&given).zip(&parameters) {
                    self.convert(argument, from, to, Use::Argument);
                }
                self.inferred.chosen.insert(callee, candidate);
                self.flow.forget_steps();
                return result;
            }
        }
        let list = |this: &Self, types: &[Type]| types.iter().map(|&ty| this.spell(ty)).collect::<Vec<_>>().join(", ");
        let mut forms = Vec::new();
        for &candidate in candidates {
            let parameters = self.candidate(candidate).0;
            forms.push(format!("`({})`", list(self, &parameters)));
        }
        self.error(
            "bad-call",
            id,
            format!("this function takes {}, not `({})`", forms.join(" or "), list(self, &given)),
        )
    }

    fn candidate(&mut self, candidate: ExprId) -> (Vec<Type>, Type) {
        let Some(Constant::Function(function)) = self.program.evaluate(candidate) else {
            return (vec![], Type::UNKNOWN);
        };
        let ty = self.function_type(function);
        let Shape::Function(parameters, result) = self.shape(ty) else { return (vec![], Type::UNKNOWN) };
        (self.inferred.types.parameters(parameters).to_vec(), result)
    }

    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[ExprId]) -> Type {
        let (parameter, result) = match intrinsic {
            Intrinsic::State(id) => return self.inferred.types.intern(Shape::Struct(id)),
            Intrinsic::Choose => (Type::UNKNOWN, Type::INT),
            Intrinsic::Errno | Intrinsic::Load | Intrinsic::LoadByte => (Type::INT, Type::INT),
            Intrinsic::SquareRoot | Intrinsic::Absolute => (Type::FLT, Type::FLT),
            Intrinsic::Bits => (Type::FLT, Type::INT),
        };
        arguments.iter().for_each(|&argument| _ = self.converted(argument, parameter, Use::Argument));
        result
    }
}
