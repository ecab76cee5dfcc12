//! Loops over arrays, for the vectorizer: one array under two names, near elements, all types, an index that fails midway.

use super::code::{Code, Expr, FLT, INT, Level, NUMBERS, Number, Type};
use super::expression::{apply, binary, choose, with};
use super::reference::{element, mix};
use super::statement::{headed, printing};
use super::{Generator, Variable};

const MAX_TRIPS: i64 = 70;
const MAX_DISTANCE: i64 = 9;
const LENGTH: i64 = MAX_TRIPS + 2 * MAX_DISTANCE + 1;

/// What the statements of one loop can use.
struct Lanes {
    arrays: Vec<(Expr, Number)>,
    counter: Expr,
    invariants: Vec<Expr>,
    totals: Vec<(Variable, &'static str)>,
    /// The chance in a hundred that an access is not at the counter itself.
    scatter: usize,
}

fn declaration(variable: &Variable, value: &Expr) -> Code {
    let (ty, mark) = (variable.ty, if let Type::Number(_) = variable.ty { "" } else { "!" });
    let simple = format!("{} {mark}{} = {};", ty.simple(), variable.simple, value.simple);
    Code::new(simple, format!("{} {} = {};", ty.c(), variable.c, ty.narrow(&value.c)))
}

/// Only indexes can fail, and all in one way, so their order does not show.
fn assignment(place: &Expr, number: Number, value: &Expr) -> Code {
    Code::new(format!("{} = {};", place.simple, value.simple), format!("{} = {};", place.c, number.narrow(&value.c)))
}

fn counting(counter: &Expr, [start, end]: [&Expr; 2], rises: bool, body: &Code) -> Code {
    let (i, (test, step)) = (&counter.simple, if rises { ("<", "++") } else { (">", "--") });
    let head = Expr::atom(
        format!("int {i} = {}; {i} {test} {}; {i}{step}", start.simple, end.above(Level::Relation)),
        format!("i64 {i} = {}; {i} {test} {}; {i}{step}", start.c, end.c),
    );
    headed("for", &head, &body.braced())
}

impl Generator<'_> {
    pub(super) fn element_loop(&mut self) -> Code {
        let (mut code, name) = (Code::default(), self.fresh("k"));
        let (counter, types) = (Expr::atom(&name, &name), [(); 2].map(|()| self.choices.pick(&NUMBERS)));
        let owned: Vec<_> = (0..self.choices.between(1, 3))
            .map(|index| self.filled_array(types[index as usize / 2], &counter, &mut code))
            .collect();
        let mut arrays = owned.clone();
        if self.choices.chance(50) {
            let either = choose(&self.condition(0), &owned[0].0, Some(&owned[owned.len().min(2) - 1].0));
            arrays.push((self.local(Type::Array(types[0]), &either, &mut code).read(), types[0]));
        }
        let invariants = [255, 15, -1].map(|mask| {
            let value = with(&self.number(INT, 0), "&", mask);
            self.local(Type::Number(INT), &value, &mut code).read()
        });
        let totals: Vec<_> = (0..self.choices.pick(&[0, 0, 1, 1, 2])).map(|_| self.total(&mut code)).collect();
        let overshoot = if self.choices.chance(4 * self.risk) { 30 } else { 0 };
        let trips = with(
            &with(&with(&Expr::atom("arg", "arg"), "&", 0xffff), "+", self.choices.between(0, 99)),
            "%",
            MAX_TRIPS + overshoot + 1,
        );
        let (trips, zero) = (self.local(Type::Number(INT), &trips, &mut code).read(), Expr::int(0));

        let scatter = self.choices.pick(&[0, 20, 60]);
        let lanes = Lanes { arrays, counter: counter.clone(), invariants: invariants.into(), totals, scatter };
        let (mut body, rises) = (Code::default(), self.choices.chance(70));
        (0..self.choices.pick(&[1, 1, 2, 3])).for_each(|_| body.push(self.lane_statement(&lanes, 2)));
        code.push(counting(&counter, if rises { [&zero, &trips] } else { [&trips, &zero] }, rises, &body));

        lanes.totals.iter().for_each(|(total, _)| code.push(printing(&total.read())));
        owned.iter().for_each(|(array, number)| self.print_elements(array, *number, &counter, &mut code));
        code.braced()
    }

    fn local(&mut self, ty: Type, value: &Expr, code: &mut Code) -> Variable {
        let name = self.fresh("e");
        let variable = Variable::new(&name, &name, ty);
        code.push(declaration(&variable, value));
        variable
    }

    fn total(&mut self, code: &mut Code) -> (Variable, &'static str) {
        let number = self.choices.pick(&[INT, INT, Number("i32"), Number("u8"), Number("u32"), Number("i16")]);
        let start = self.number(INT, 0);
        (self.local(Type::Number(number), &start, code), self.choices.pick(&["+", "+", "<", ">", "-", "&", "|", "^"]))
    }

    fn filled_array(&mut self, number: Number, counter: &Expr, code: &mut Code) -> (Expr, Number) {
        let made = Expr::atom(format!("new {}[{LENGTH}]", number.0), format!("array({LENGTH}, sizeof({}))", number.0));
        let array = self.local(Type::Array(number), &made, code).read();
        let scrambled = with(&with(counter, "+", self.choices.between(0, 999)), "*", 0x1e37_79b9_7f4a_7c15);
        let mut value = with(&scrambled, ">>", self.choices.pick(&[56, 48, 20, 0, 61]));
        if number.is_float() {
            value = binary(&apply("flt", "real", &value), "/", &Expr::float(7.0), FLT);
        }
        let mut fill = Code::default();
        fill.push(assignment(&element(&array, counter, Type::Number(number)), number, &value));
        code.push(counting(counter, [&Expr::int(0), &Expr::int(LENGTH)], true, &fill));
        (array, number)
    }

    fn print_elements(&mut self, array: &Expr, number: Number, counter: &Expr, code: &mut Code) {
        let (name, ty, mut step) =
            (self.local(Type::Number(INT), &Expr::int(0), code).c, Type::Number(number), Code::default());
        let (hash, item) = (Expr::atom(&name, &name), self.summarize(element(array, counter, ty), ty));
        step.push(assignment(&hash, INT, &mix(hash.clone(), item.unwrap_or(Expr::int(0)))));
        code.push(counting(counter, [&Expr::int(0), &Expr::int(LENGTH)], true, &step));
        code.push(printing(&hash));
    }

    fn lane_statement(&mut self, lanes: &Lanes, depth: usize) -> Code {
        if depth > 0 && self.choices.chance(25) {
            let (test, mut inner) = (self.lane_test(lanes, 1), Code::default());
            inner.push(self.lane_statement(lanes, depth - 1));
            return headed("if", &test, &inner.braced());
        }
        let depth = self.choices.below(4);
        if lanes.totals.is_empty() || self.choices.chance(40) {
            let (place, number) = self.lane_element(lanes);
            return assignment(&place, number, &self.lane(lanes, number.widened(), depth));
        }
        let ((total, operator), term) = (self.choices.pick(&lanes.totals), self.lane(lanes, INT, depth.min(2)));
        let (place, Type::Number(number)) = (Expr::atom(&total.simple, &total.c), total.ty) else {
            return Code::default();
        };
        match operator {
            "<" | ">" => headed("if", &binary(&term, operator, &total.read(), INT), &assignment(&place, number, &term)),
            _ => assignment(&place, number, &binary(&total.read(), operator, &term, INT)),
        }
    }

    fn lane_element(&mut self, lanes: &Lanes) -> (Expr, Number) {
        let ((array, number), is_scattered) = (self.choices.pick(&lanes.arrays), self.choices.chance(lanes.scatter));
        let index = match if is_scattered { self.choices.below(6) } else { 6 } {
            0 => binary(&Expr::int(MAX_TRIPS + MAX_DISTANCE), "-", &lanes.counter, INT),
            1 => binary(&lanes.counter, "+", &lanes.invariants[1], INT),
            2..=5 => with(&lanes.counter, "+", self.choices.between(0, 2 * MAX_DISTANCE)),
            _ => with(&lanes.counter, "+", MAX_DISTANCE),
        };
        (element(&array, &index, Type::Number(number)), number)
    }

    fn lane_test(&mut self, lanes: &Lanes, depth: usize) -> Expr {
        let number = if self.choices.chance(15) { FLT } else { INT };
        let [a, b] = [depth, 0].map(|depth| self.lane(lanes, number, depth));
        binary(&a, self.choices.pick(&["<", ">", "==", "<=", ">=", "!="]), &b, number)
    }

    /// An `int` or a `flt` that differs from trip to trip, or may.
    fn lane(&mut self, lanes: &Lanes, number: Number, depth: usize) -> Expr {
        let (value, own) = match self.choices.weighted(&[
            (8, 0),
            (1, 1),
            (2, 2),
            (2, 3),
            (10 * depth, 4),
            (3 * depth, 5),
            (2 * depth, 6),
        ]) {
            0 => {
                let (item, own) = self.lane_element(lanes);
                (Expr { c: format!("({}){}", own.widened().0, item.c), ..item }, own.widened())
            }
            1 => (lanes.counter.clone(), INT),
            2 => (self.choices.pick(&lanes.invariants), INT),
            3 => (self.literal(number), number),
            4 => (self.lane_arithmetic(lanes, number, depth - 1), number),
            5 => {
                let (value, (least, greatest)) = (
                    self.lane(lanes, INT, depth - 1),
                    self.choices.pick(&[(0, 255), (-32768, 32767), (-128, 127), (1, 99)]),
                );
                let below_top = choose(&with(&value, ">", greatest), &Expr::int(greatest), Some(&value));
                (choose(&with(&value, "<", least), &Expr::int(least), Some(&below_top)), INT)
            }
            _ => {
                let (test, yes, no) = (
                    self.lane_test(lanes, depth - 1),
                    self.lane(lanes, number, depth - 1),
                    self.lane(lanes, number, 0),
                );
                (choose(&test, &yes, Some(&no)), number)
            }
        };
        match (own, number) {
            (INT, FLT) => apply("flt", "real", &value),
            (FLT, INT) => apply("int", "whole", &value),
            _ => value,
        }
    }

    fn lane_arithmetic(&mut self, lanes: &Lanes, number: Number, depth: usize) -> Expr {
        const OPERATORS: &[&str] = &["+", "-", "*", "/", "+", "*", "&", "|", "^", "%", ">>", ">>>", "<<", ">>"];
        let (operator, left) = (
            self.choices.pick(if number == FLT { &OPERATORS[..4] } else { OPERATORS }),
            self.lane(lanes, number, depth),
        );
        let right = match operator {
            "/" | "%" if number == INT => Expr::int(self.choices.pick(&[3, 2, 10, 255, 16])),
            ">>" | ">>>" | "<<" if self.choices.chance(20) => lanes.invariants[1].clone(),
            ">>" | ">>>" | "<<" => Expr::int(self.choices.pick(&[1, 4, 8, 15, 31])),
            _ => self.lane(lanes, number, depth),
        };
        binary(&left, operator, &right, number)
    }
}
