//! Numbers, conditions and assignments.

use super::code::{Expr, FLT, INT, Level, NUMBERS, Number, Type};
use super::{Function, Generator};

const COMPARISONS: &[&str] = &["<", "==", "!=", "<=", ">", ">="];

/// Something that can be assigned. Its C text is an lvalue.
pub(super) struct Place {
    pub(super) expr: Expr,
    pub(super) ty: Type,
    /// Whether an index may be out of range. The language does not say if that is found before the value is computed.
    pub(super) may_trap: bool,
}

/// An arithmetic operation or a comparison of numbers, of which at least one has type `number`.
pub(super) fn binary(left: &Expr, operator: &str, right: &Expr, number: Number) -> Expr {
    let level = match operator {
        "&" | "|" | "^" => Level::Bitwise,
        "==" | "!=" => Level::Equality,
        "<" | "<=" | ">" | ">=" => Level::Relation,
        "<<" | ">>" | ">>>" => Level::Shift,
        "+" | "-" => Level::Sum,
        _ => Level::Product,
    };
    let first = if level == Level::Relation { left.above(level) } else { left.at(level) };
    let simple = format!("{first} {operator} {}", right.above(level));
    Expr::of(simple, level, &[left, right], |c| c_operation(&c[0], operator, &c[1], number))
}

fn c_operation(left: &str, operator: &str, right: &str, number: Number) -> String {
    let function = match operator {
        "/" if number == INT => "quotient",
        "%" => "rest",
        "<<" => "shl",
        ">>" => "sar",
        ">>>" => "shr",
        _ if COMPARISONS.contains(&operator) => return format!("(i64)({left} {operator} {right})"),
        _ => return format!("{left} {operator} {right}"),
    };
    format!("{function}({left}, {right})")
}

pub(super) fn with(left: &Expr, operator: &str, constant: i64) -> Expr {
    binary(left, operator, &Expr::int(constant), INT)
}

/// A call of a function that has one parameter.
pub(super) fn apply(simple: &str, c: &str, operand: &Expr) -> Expr {
    Expr::of(format!("{simple}({})", operand.simple), Level::Postfix, &[operand], |texts| format!("{c}({})", texts[0]))
}

/// `test ? yes : no`. Without `no`, it is zero.
pub(super) fn choose(test: &Expr, yes: &Expr, no: Option<&Expr>) -> Expr {
    let otherwise = no.map_or(String::new(), |no| format!(" : {}", no.at(Level::Logical)));
    Expr {
        simple: format!("{} ? {}{otherwise}", test.at(Level::Logical), yes.at(Level::Logical)),
        c: format!("({} ? {} : {})", test.c, yes.c, no.map_or("0", |no| &no.c)),
        level: Level::Assignment,
        has_effect: test.has_effect || yes.has_effect || no.is_some_and(|no| no.has_effect),
    }
}

/// `&&` or `||` of two values of one type, which gives one of them.
pub(super) fn logical(left: &Expr, operator: &str, right: &Expr) -> Expr {
    let arms = if operator == "&&" { format!("{} : left", right.c) } else { format!("left : {}", right.c) };
    Expr {
        simple: format!("{} {operator} {}", left.above(Level::Logical), right.at(Level::Logical)),
        c: format!("({{ __auto_type left = {}; left ? {arms}; }})", left.c),
        level: Level::Logical,
        has_effect: left.has_effect || right.has_effect,
    }
}

type Make<'a> = fn(&mut Generator<'a>, Number, usize) -> Expr;

impl<'a> Generator<'a> {
    /// An `int` or a `flt`.
    pub(super) fn number(&mut self, number: Number, depth: usize) -> Expr {
        let mark = self.choices.mark();
        let (any, int) = (usize::from(depth > 0), usize::from(depth > 0 && number == INT));
        let effect = usize::from(depth > 0 && !self.frame.is_pure);
        let makers: [(usize, Make<'a>); 12] = [
            (4, |this, number, _| this.literal(number)),
            (14, |this, number, _| this.read_number(number)),
            (18 * any, Self::arithmetic),
            (3 * any, Self::prefixed),
            (4 * any, Self::conversion),
            (3 * any, Self::conditional),
            (12 * any, Self::load),
            (any, Self::library),
            (3 * int, |this, _, depth| this.condition(depth)),
            (3 * int, |this, _, depth| this.inspect(depth)),
            (effect, |this, number, depth| this.assignment(number, depth)),
            (3 * effect, Self::call_for_number),
        ];
        let expr = self.choices.weighted(&makers)(self, number, depth.saturating_sub(1));
        self.choices.end_span(mark);
        expr
    }

    fn read_number(&mut self, number: Number) -> Expr {
        match self.variable(|variable| variable.ty.widened() == Type::Number(number)) {
            Some(variable) => variable.read(),
            None => self.literal(number),
        }
    }

    /// An operand for `number`: an integer will do for a float, if the other is one.
    fn second_operand(&mut self, number: Number, operator: &str, depth: usize) -> Expr {
        if number == FLT && self.choices.chance(25) {
            let int = self.number(INT, depth);
            return Expr { c: format!("real({})", int.c), ..int };
        }
        let operand = if self.choices.chance(60) { self.number(number, depth) } else { self.literal(number) };
        match operator {
            "/" | "%" if number == INT && self.dares() => operand.with_effect(true),
            "/" | "%" if number == INT => match self.choices.below(3) {
                0 => Expr::int(Some(self.choices.integer()).filter(|&divisor| divisor != 0).unwrap_or(3)),
                1 => with(&operand, "|", 1),
                _ => logical(&operand, "||", &Expr::int(-1)),
            },
            _ => operand,
        }
    }

    /// Whether to leave something free to trap.
    pub(super) fn dares(&mut self) -> bool {
        !self.frame.is_pure && self.choices.chance(self.risk)
    }

    fn operator(&mut self, number: Number) -> &'static str {
        const ALL: &[&str] = &["+", "-", "*", "/", "+", "-", "^", "&", "|", "%", "<<", ">>", ">>>", "+", "*"];
        self.choices.pick(if number == FLT { &ALL[..4] } else { ALL })
    }

    fn arithmetic(&mut self, number: Number, depth: usize) -> Expr {
        let (left, operator) = (self.number(number, depth), self.operator(number));
        let right = self.second_operand(number, operator, depth);
        let result = binary(&left, operator, &right, number);
        if operator == "/" && self.choices.chance(30) {
            return binary(&left, "-", &binary(&result, "*", &right, number), number);
        }
        result
    }

    fn prefixed(&mut self, number: Number, depth: usize) -> Expr {
        let operator = if number == INT { self.choices.pick(&["-", "~", "!"]) } else { "-" };
        let operand = self.number(number, depth);
        let simple = format!("{operator}{}", operand.above(Level::Unary));
        Expr::of(simple, Level::Unary, &[&operand], |c| format!("({}){operator}{}", number.0, c[0]))
    }

    fn conversion(&mut self, number: Number, depth: usize) -> Expr {
        let from = self.choices.pick(&self.numbers).widened();
        let operand = self.number(from, depth);
        let to = match (from, number) {
            (FLT, INT) if self.choices.chance(50) => return apply("int", "whole", &operand),
            (FLT, INT) => return apply("support.fold", "fold", &operand),
            (INT, FLT) if self.choices.chance(70) => return apply("flt", "real", &operand),
            _ => self.choices.pick(&NUMBERS.into_iter().filter(|to| to.widened() == number).collect::<Vec<_>>()),
        };
        let simple = format!("{}({})", Type::Number(to).simple(), operand.simple);
        Expr::of(simple, Level::Postfix, &[&operand], |c| format!("({}){}", number.0, to.narrow(&c[0])))
    }

    fn conditional(&mut self, number: Number, depth: usize) -> Expr {
        let yes = self.number(number, depth);
        match self.choices.below(6) {
            0 => logical(&self.number(number, depth), self.choices.pick(&["&&", "||"]), &yes),
            1 => choose(&self.condition(depth), &yes, None),
            2 => {
                let no = self.number(number, 0);
                choose(&binary(&yes, self.choices.pick(COMPARISONS), &no, number), &yes, Some(&no))
            }
            _ => choose(&self.condition(depth), &yes, Some(&self.number(number, depth))),
        }
    }

    fn library(&mut self, number: Number, depth: usize) -> Expr {
        let operand = self.number(number, depth);
        if number == FLT {
            let name = self.choices.pick(&["sqrt", "floor"]);
            return apply(&format!("sys.math.{name}"), name, &operand);
        }
        let (other, end) = (self.number(INT, 0), self.choices.pick(&["first", "second"]));
        let simple = match self.choices.below(4) {
            0 => return apply(self.choices.pick(&["labs", "sys.math.abs"]), "labs", &with(&operand, ">>", 1)),
            1 => {
                format!("sys.math.{}({}, {})", if end == "first" { "min" } else { "max" }, operand.simple, other.simple)
            }
            _ => format!("support.sorted({}, {}).{end}", operand.simple, other.simple),
        };
        Expr::of(simple, Level::Postfix, &[&operand, &other], |c| format!("sorted({}, {}).{end}", c[0], c[1]))
    }

    /// An `int` that goes either way.
    pub(super) fn condition(&mut self, depth: usize) -> Expr {
        let (number, operator) = (self.choices.pick(&self.numbers).widened(), self.choices.pick(COMPARISONS));
        match self.choices.weighted(&[(4, 0), (6, 1), (3 * depth.min(1), 2), (2, 3), (2, 4), (2, 5)]) {
            0 => binary(&self.number(number, depth), operator, &self.second_operand(number, operator, depth), number),
            1 => self.test_variable(operator),
            2 => logical(&self.condition(depth - 1), self.choices.pick(&["&&", "||"]), &self.condition(depth - 1)),
            3 => {
                let [low, middle, high] = [0, depth, 0].map(|depth| self.number(number, depth));
                let operators = self.choices.pick(&[["<=", "<"], ["<", "<"], [">", ">="]]);
                let [first, second] = operators;
                let [a, b, c] = [&low, &middle, &high].map(|operand| operand.above(Level::Relation));
                let simple = format!("{a} {first} {b} {second} {c}");
                Expr::of(simple, Level::Relation, &[&low, &middle], |c| {
                    format!("(i64)({} {first} {} && {1} {second} {})", c[0], c[1], high.c)
                })
            }
            4 => {
                // The sum may wrap, whatever is known of its operand.
                let operand = self.read_number(INT);
                let other = if self.choices.chance(50) { self.number(INT, 0) } else { operand.clone() };
                binary(&with(&operand, "+", self.choices.integer()), operator, &other, INT)
            }
            _ => with(&self.number(INT, depth), "&", 1 << self.choices.below(4)),
        }
    }

    fn test_variable(&mut self, operator: &str) -> Expr {
        if !self.frame.tests.is_empty() && self.choices.chance(60) {
            let (name, constant) = self.choices.pick_recent(&self.frame.tests);
            if let Some(variable) = self.variable(|variable| variable.c == name) {
                let shifted = with(&variable.read(), "+", self.choices.between(-1, 2));
                let tested = self.choices.pick(&[variable.read(), variable.read(), shifted]);
                return with(&tested, operator, constant.wrapping_add(self.choices.between(-1, 1)));
            }
        }
        let constant = self.choices.integer();
        let Some(variable) = self.variable(|variable| variable.ty.widened() == Type::Number(INT)) else {
            return Expr::int(constant);
        };
        self.frame.tests.push((variable.c.clone(), constant));
        with(&variable.read(), operator, constant)
    }

    fn load(&mut self, number: Number, depth: usize) -> Expr {
        match self.memory_place(|ty| ty.widened() == Type::Number(number), depth) {
            Some(place) => Expr { c: format!("({}){}", number.0, place.expr.c), ..place.expr },
            None => self.read_number(number),
        }
    }

    /// A variable, field or element whose type passes `test`.
    pub(super) fn place(&mut self, test: impl Fn(Type) -> bool + Copy, depth: usize) -> Option<Place> {
        let in_memory = if self.choices.chance(50) { self.memory_place(test, depth) } else { None };
        in_memory.or_else(|| {
            let variable = self.variable(|variable| variable.is_assignable && test(variable.ty))?;
            Some(Place { expr: Expr::atom(variable.simple, variable.c), ty: variable.ty, may_trap: false })
        })
    }

    /// `place = value`, which yields the value before it is converted.
    pub(super) fn assign(&mut self, place: &Place, make: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let is_pure = self.frame.is_pure || place.may_trap;
        let was_pure = std::mem::replace(&mut self.frame.is_pure, is_pure);
        let value = make(self);
        self.frame.is_pure = was_pure;
        let stored = place.ty.narrow("value");
        let c = format!(
            "({{ __auto_type place = &{}; __auto_type value = {}; *place = {stored}; value; }})",
            place.expr.c, value.c
        );
        Expr {
            simple: format!("{} = {}", place.expr.simple, value.simple),
            c,
            level: Level::Assignment,
            has_effect: true,
        }
    }

    /// Any form of assignment to a number.
    pub(super) fn assignment(&mut self, number: Number, depth: usize) -> Expr {
        let Some(place) = self.place(|ty| ty.widened() == Type::Number(number), depth.min(1)) else {
            return self.read_number(number);
        };
        let target = &place.expr.simple;
        let (simple, operator, operand, yields) = match self.choices.below(8) {
            0..=2 => return self.assign(&place, |this| this.number(number, depth)),
            3 => {
                let sign = self.choices.pick(&["+", "-"]);
                let forms = [(format!("{target}{sign}{sign}"), "old"), (format!("{sign}{sign}{target}"), "*place")];
                let (simple, yields) = self.choices.pick(
                    &forms[..1 + usize::from(target.starts_with(char::is_alphabetic) && !target.starts_with("new"))],
                );
                (simple, sign, Expr::int(1), yields)
            }
            _ => {
                let operator = self.operator(number);
                let operand = self.second_operand(number, operator, depth);
                (format!("{target} {operator}= {}", operand.simple), operator, operand, "*place")
            }
        };
        let (wide, stored) = (number.0, place.ty.narrow(&c_operation("old", operator, "value", number)));
        let steps =
            format!("__auto_type place = &{}; {wide} old = *place; __auto_type value = {}", place.expr.c, operand.c);
        Expr {
            simple,
            c: format!("({{ {steps}; *place = {stored}; ({wide}){yields}; }})"),
            level: Level::Assignment,
            has_effect: true,
        }
    }

    fn call_for_number(&mut self, number: Number, depth: usize) -> Expr {
        if number == INT && self.types.contains(&Type::Callback) && self.choices.chance(40) {
            let [callee, first, second] =
                [self.reference(Type::Callback, depth), self.number(INT, depth), self.number(INT, 0)];
            let simple = format!("{}({}, {})", callee.at(Level::Postfix), first.simple, second.simple);
            let operands = [&callee, &first, &second];
            return Expr::of(simple, Level::Postfix, &operands, |c| format!("({})({}, {})", c[0], c[1], c[2]))
                .with_effect(true);
        }
        self.call_for(Type::Number(number), depth).unwrap_or_else(|| self.read_number(number))
    }

    /// A call of an earlier function that returns `ty`, if there is one.
    pub(super) fn call_for(&mut self, ty: Type, depth: usize) -> Option<Expr> {
        let found: Vec<Function> = self.functions.iter().filter(|function| function.result == ty).cloned().collect();
        let function = (!found.is_empty() && !self.frame.is_pure).then(|| self.choices.pick(&found))?;
        Some(self.call(&function, depth))
    }

    pub(super) fn call(&mut self, function: &Function, depth: usize) -> Expr {
        let levels = with(&self.number(INT, 0), "&", 3);
        self.call_with(function, levels, depth)
    }

    pub(super) fn call_with(&mut self, function: &Function, levels: Expr, depth: usize) -> Expr {
        let receiver = function.receiver.map(|index| self.reference(Type::Struct(index), 0));
        let mut arguments = vec![levels];
        for &ty in &function.params[1..] {
            let argument = self.value(ty, depth);
            arguments.push(Expr { c: ty.narrow(&argument.c), ..argument });
        }
        let prefix = match &receiver {
            Some(receiver) if receiver.simple != "self" || self.choices.chance(50) => receiver.at(Level::Postfix) + ".",
            _ => String::new(),
        };
        let list: Vec<&str> = arguments.iter().map(|argument| argument.simple.as_str()).collect();
        let simple = format!("{prefix}{}({})", function.name, list.join(", "));
        let operands: Vec<&Expr> = receiver.iter().chain(&arguments).collect();
        Expr::of(simple, Level::Postfix, &operands, |c| format!("{}_$({})", function.name, c.join(", ")))
            .with_effect(true)
    }
}
