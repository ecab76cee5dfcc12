//! Calls: of values, of methods, of functions chosen by their arguments, and of intrinsics.

use shoal_source::Diagnostic;

use super::conversions::Use;
use super::{Checker, Item};
use crate::tree::*;
use crate::{Constant, Number, Parameters, Shape, Type};

impl Checker<'_> {
    pub(super) fn call(&mut self, id: ExprId, callee: ExprId, receiver: Receiver, arguments: &[ExprId]) -> Type {
        let program = self.program;
        if let Expr::Variable(variable, _) = program[callee]
            && let Some(Constant::Choice(choice)) = program.named_constant(variable)
        {
            return match program.as_assertion(callee) {
                Some(_) => self.assertion(id, arguments),
                None => self.chosen_call(id, callee, choice, arguments),
            };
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
        let known = program.known_callee(self.inferred, callee);
        let function = if let Some(Constant::Function(function)) = known { Some(function) } else { None };
        let fitting = parameters.filter(|&list| self.inferred.types.parameters(list).len() == hidden + arguments.len());
        if let (Some(parameters), None) = (parameters, fitting) {
            self.report(self.wrong_count(id, arguments.len(), parameters, hidden, known));
        }
        for (position, &argument) in arguments.iter().enumerate() {
            let target = fitting.map_or(Type::UNKNOWN, |list| self.inferred.types.parameters(list)[hidden + position]);
            let ty = self.expression_for(argument, target);
            let target = if function.is_some() { self.lend(argument, ty, target) } else { target };
            self.convert(argument, ty, target, Use::Argument);
        }
        self.flow.forget_steps();
        self.reads.extend(function.map(Item::Function));
        if program.ends_the_flow(self.inferred, known) {
            self.flow.stop();
        }
        result
    }

    /// Lets a read-only struct pass for a writable one, for [`crate::loans`] to judge. Gives the type to convert it to.
    fn lend(&mut self, argument: ExprId, ty: Type, parameter: Type) -> Type {
        if !ty.is_read_only() || ty.bare() != parameter.bare() || !matches!(self.shape(ty), Shape::Struct(_)) {
            return parameter;
        }
        self.inferred.loans.insert(argument);
        self.inferred.types.read_only(parameter)
    }

    fn wrong_count(
        &self,
        call: ExprId,
        found: usize,
        list: Parameters,
        hidden: usize,
        known: Option<Constant>,
    ) -> Diagnostic {
        let program = self.program;
        let (names, declared) = match known {
            Some(Constant::Function(id)) => (&program[id].parameters[..], Some(program[id].span)),
            Some(Constant::Extern(variable)) => (&[][..], Some(program[variable].span)),
            _ => (&[][..], None),
        };
        let spell = |(position, &ty): (usize, &Type)| match names.get(position) {
            Some(&parameter) => format!("{} {}", self.spell(ty), self.name(parameter)),
            None => self.spell(ty),
        };
        let written: Vec<String> =
            self.inferred.types.parameters(list).iter().enumerate().skip(hidden).map(spell).collect();
        let plural = if written.len() == 1 { "" } else { "s" };
        let message = format!("expected {} argument{plural}, found {found}", written.len());
        let error = Diagnostic::error("bad-call", program.span(call), message)
            .with_help(format!("the function takes `({})`", written.join(", ")));
        let declared = declared.filter(|&span| !program.is_built_in(span));
        declared.into_iter().fold(error, |error, span| error.with_label(span, "declared here"))
    }

    /// What follows an assertion knows that its condition is true.
    fn assertion(&mut self, call: ExprId, arguments: &[ExprId]) -> Type {
        let (&[condition] | &[condition, _]) = arguments else {
            return self.error("bad-call", call, "this function takes `(condition)` or `(condition, u8[~] message)`");
        };
        let sides = self.condition(condition);
        self.flow = sides.when_false;
        if let Some(&message) = arguments.get(1) {
            let bytes = self.inferred.types.intern(Shape::Array(Type::of_number(Number::U8)));
            self.converted(message, self.inferred.types.read_only(bytes), Use::Argument);
        }
        self.flow.stop();
        self.flow.merge(sides.when_true);
        Type::INT
    }

    /// The type of what is called, and how many of its parameters the call does not write out.
    fn callee(&mut self, callee: ExprId, receiver: Receiver) -> (Type, usize) {
        let program = self.program;
        match (receiver, &program[callee]) {
            (Receiver::Object, &Expr::Field { object, name }) => {
                let Some((through, member)) = self.member(callee, object, name) else { return (Type::UNKNOWN, 0) };
                let is_method = matches!(program[member].field, Some((_, FieldKind::Method)));
                if is_method {
                    let receiver = self.lend(object, through, through.bare());
                    self.convert(object, through, receiver, Use::Argument);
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
            Intrinsic::Choose | Intrinsic::Assert => (Type::UNKNOWN, Type::INT),
            Intrinsic::Errno | Intrinsic::Load | Intrinsic::LoadByte | Intrinsic::Temporary => (Type::INT, Type::INT),
            Intrinsic::SquareRoot | Intrinsic::Absolute => (Type::FLT, Type::FLT),
            Intrinsic::Bits => (Type::FLT, Type::INT),
        };
        arguments.iter().for_each(|&argument| _ = self.converted(argument, parameter, Use::Argument));
        result
    }
}
