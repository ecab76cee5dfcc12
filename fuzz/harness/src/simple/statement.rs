//! Statements.

use super::code::{Code, Expr, INT, Level, Type};
use super::expression::{apply, binary, with};
use super::reference::{field, length, mix};
use super::{Generator, Variable};

const MAX_NESTING: usize = 4;

type Make<'a> = fn(&mut Generator<'a>) -> Code;

/// `keyword (test) body`.
pub(super) fn headed(keyword: &str, test: &Expr, body: &Code) -> Code {
    Code::new(format!("{keyword} ({}) {}", test.simple, body.simple), format!("{keyword} ({}) {}", test.c, body.c))
}

fn or_else(first: Code, second: Code) -> Code {
    Code::new(format!("{} else {}", first.simple, second.simple), format!("{} else {}", first.c, second.c))
}

fn returning(value: &Expr) -> Code {
    Code::new(format!("return {};", value.simple), format!("return {};", value.c))
}

pub(super) fn printing(int: &Expr) -> Code {
    Code::new(format!("sys.io.println({});", int.simple), format!("printf(\"%ld\\n\", {});", int.c))
}

impl<'a> Generator<'a> {
    /// One statement after another, each with this chance in a hundred.
    pub(super) fn statements(&mut self, percent: usize) -> Code {
        let mut code = Code::default();
        while self.frame.budget > 0 {
            let mark = self.choices.mark();
            if !self.choices.chance(if code.simple.is_empty() { 95 } else { percent }) {
                break;
            }
            self.frame.budget -= 1;
            code.push(self.statement());
            self.choices.end_span(mark);
        }
        code
    }

    fn statement(&mut self) -> Code {
        let open = usize::from(self.frame.nesting < MAX_NESTING);
        let is_in_script = self.scope.iter().any(|known| known.simple == "arg") && self.frame.function.is_none();
        let makers: [(usize, Make<'a>); 17] = [
            (18, Self::update),
            (6, Self::declaration),
            (5, Self::relink),
            (2, Self::print),
            (2, Self::call_statement),
            (3, Self::early_exit),
            (2, Self::recurse),
            (7 * open, Self::if_else),
            (3 * open, Self::null_test),
            (2 * open, Self::switch),
            (2 * open, Self::equality_chain),
            (4 * open, Self::counted_loop),
            (6 * open, Self::array_loop),
            (12 * usize::from(is_in_script && self.frame.loops == 0), Self::element_loop),
            (2 * open, Self::while_loop),
            (open, Self::list_walk),
            (open, |this| this.block(Vec::new())),
        ];
        self.choices.weighted(&makers)(self)
    }

    fn block(&mut self, variables: Vec<Variable>) -> Code {
        self.scoped(variables, |this| this.statements(55)).braced()
    }

    fn update(&mut self) -> Code {
        let number = self.choices.pick(&self.numbers).widened();
        self.assignment(number, 2).into()
    }

    fn relink(&mut self) -> Code {
        match self.place(|ty| !matches!(ty, Type::Number(_)), 1) {
            Some(place) => self.assign(&place, |this| this.value(place.ty, 2)).into(),
            None => self.update(),
        }
    }

    pub(super) fn declaration(&mut self) -> Code {
        let ty = self.choices.pick(&self.types);
        let value = self.value(ty, 2);
        self.bind(ty, value)
    }

    /// Declares a variable, which may hide an outer one.
    pub(super) fn bind(&mut self, ty: Type, value: Expr) -> Code {
        let c = self.fresh("v");
        let here: Vec<String> = self.scope[self.frame.block_start..].iter().map(|known| known.simple.clone()).collect();
        let is_hidable =
            |known: &Variable| known.is_assignable && known.simple.starts_with('v') && !here.contains(&known.simple);
        let hidden = if self.choices.chance(10) { self.variable(is_hidable) } else { None };
        let variable = Variable::new(hidden.map_or(c.clone(), |hidden| hidden.simple), &c, ty);
        let keyword = match ty {
            Type::Number(INT) => self.choices.pick(&["int ", "int ", "var ", "val "]).to_owned(),
            Type::Number(_) => ty.simple() + " ",
            _ => ty.simple() + " !",
        };
        let simple = format!("{keyword}{} = {};", variable.simple, value.simple);
        self.scope.push(Variable { is_assignable: keyword != "val ", ..variable });
        Code::new(simple, format!("{} {c} = {};", ty.c(), ty.narrow(&value.c)))
    }

    fn print(&mut self) -> Code {
        if self.choices.chance(25) {
            return apply(self.choices.pick(&["sys.io.p", "sys.io.print"]), "print", &self.string().0).into();
        }
        printing(&self.number(INT, 2))
    }

    fn call_statement(&mut self) -> Code {
        if self.functions.is_empty() {
            return self.update();
        }
        let function = self.choices.pick_recent(&self.functions);
        let call = self.call(&function, 1);
        if self.choices.chance(70) { self.bind(function.result, call) } else { call.into() }
    }

    fn result_type(&self) -> Type {
        self.frame.function.as_ref().map_or(Type::Number(INT), |function| function.result)
    }

    fn result(&mut self) -> Expr {
        match self.result_type() {
            Type::Number(number) => self.number(number, 2),
            ty => self.reference(ty, 2),
        }
    }

    /// Returns something that depends on most of the variables, or else prints that first.
    pub(super) fn last_return(&mut self) -> Code {
        let mut summaries = Vec::new();
        for variable in self.visible(|variable| !variable.is_constant) {
            if self.choices.chance(85) {
                summaries.extend(self.summarize(variable.read(), variable.ty));
            }
        }
        let (hash, mut result, mut code) = (summaries.into_iter().reduce(mix), self.result(), Code::default());
        match hash {
            Some(hash) if self.result_type() == Type::Number(INT) => result = mix(hash, result),
            Some(hash) if self.choices.chance(50) => code.push(printing(&hash)),
            _ => {}
        }
        let mut last = returning(&result);
        if self.frame.function.is_some() && self.choices.chance(30) {
            last.simple = Code::from(result).simple;
        }
        Code::new(code.simple + &last.simple, code.c + &last.c)
    }

    fn early_exit(&mut self) -> Code {
        let test = self.condition(1);
        let exit = match self.choices.below(5) {
            0 | 1 if self.frame.can_break => Code::new("break;", "break;"),
            2 | 3 if self.frame.loops > 0 => Code::new("continue;", "continue;"),
            _ => returning(&self.result()),
        };
        headed("if", &test, &exit)
    }

    /// Calls this function, perhaps as its last act.
    fn recurse(&mut self) -> Code {
        let Some(function) = self.frame.function.clone().filter(|_| self.frame.loops == 0) else {
            return self.update();
        };
        let depth = Expr::atom("depth", "depth");
        let mut call = self.call_with(&function, with(&depth, "-", 1), 1);
        if let Type::Number(number) = function.result
            && self.choices.chance(50)
        {
            call = binary(&self.number(number, 1), self.choices.pick(&["+", "*", "-"]), &call, number);
        }
        let place = if self.choices.chance(50) {
            self.variable(|known| known.is_assignable && known.ty == function.result)
        } else {
            None
        };
        let action = match place {
            Some(to) => Code::new(format!("{} = {};", to.simple, call.simple), format!("{} = {};", to.c, call.c)),
            None => returning(&call),
        };
        headed("if", &with(&depth, ">", 0), &action)
    }

    fn if_else(&mut self) -> Code {
        let number = self.choices.pick(&self.numbers).widened();
        let test = if self.choices.chance(10) { self.number(number, 1) } else { self.condition(2) };
        let first = headed("if", &test, &self.block(Vec::new()));
        if self.choices.chance(45) { or_else(first, self.block(Vec::new())) } else { first }
    }

    fn null_test(&mut self) -> Code {
        let Some(variable) = self.variable(|variable| matches!(variable.ty, Type::MaybeStruct(_))) else {
            return self.update();
        };
        let Type::MaybeStruct(index) = variable.ty else { return self.update() };
        let test = variable.read();
        headed("if", &test, &self.block(vec![Variable { ty: Type::Struct(index), ..variable }.frozen()]))
    }

    /// A key, and distinct constants that it may well equal.
    fn keys(&mut self) -> (Expr, Vec<i64>) {
        let base = self.choices.integer();
        let mut keys: Vec<i64> = Vec::new();
        for _ in 0..self.choices.between(1, 14) {
            let key = if self.choices.chance(10) {
                self.choices.integer()
            } else {
                base.wrapping_add(self.choices.between(-1, 8))
            };
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        (with(&with(&self.number(INT, 1), "&", 7), "+", base), keys)
    }

    fn small_block(&mut self) -> Code {
        let mut code = Code::default();
        code.push(
            self.scoped(Vec::new(), |this| if this.choices.chance(20) { this.statements(30) } else { this.update() }),
        );
        code.braced()
    }

    fn switch(&mut self) -> Code {
        let ((key, keys), mut arms) = (self.keys(), Code::default());
        let could_break = std::mem::replace(&mut self.frame.can_break, true);
        for group in keys.chunks(self.choices.pick(&[1, 1, 2, 3])) {
            let (labels, body): (Vec<Expr>, _) =
                (group.iter().map(|&key| Expr::int(key)).collect(), self.small_block());
            let simple: Vec<&str> = labels.iter().map(|label| label.simple.as_str()).collect();
            let c: String = labels.iter().map(|label| format!("case {}: ", label.c)).collect();
            arms.push(Code::new(
                format!("case {} -> {}", simple.join(", "), body.simple),
                format!("{c}{} break;", body.c),
            ));
        }
        if self.choices.chance(50) {
            let body = self.small_block();
            arms.push(Code::new(format!("default -> {}", body.simple), format!("default: {}", body.c)));
        }
        self.frame.can_break = could_break;
        headed("switch", &key, &arms.braced())
    }

    fn equality_chain(&mut self) -> Code {
        let (key, keys) = self.keys();
        let name = self.fresh("key");
        let mut code = Code::default();
        code.push(Code::new(format!("int {name} = {};", key.simple), format!("i64 {name} = {};", key.c)));
        let arms =
            keys.into_iter().map(|key| headed("if", &with(&Expr::atom(&name, &name), "==", key), &self.small_block()));
        code.push(arms.reduce(or_else).unwrap_or_default());
        code.braced()
    }

    fn loop_body(&mut self, variables: Vec<Variable>, first: Make<'a>) -> Code {
        let could_break = std::mem::replace(&mut self.frame.can_break, true);
        self.frame.loops += 1;
        let body = self.scoped(variables, |this| {
            let mut body = Code::new("", "tick();");
            body.push(first(this));
            body.push(this.statements(50));
            Code::new(body.simple.trim_end(), body.c)
        });
        self.frame.loops -= 1;
        self.frame.can_break = could_break;
        body.braced()
    }

    /// `for (int i = start, n = bound; i operator n; i += step)`, with `i` in `counter`.
    fn count(
        &mut self,
        counter: Variable,
        [start, bound]: [Expr; 2],
        operator: &str,
        step: i64,
        held: Option<Variable>,
    ) -> Code {
        let (i, n) = (counter.c.clone(), self.fresh("n"));
        let (simple, c, limit) = if bound.has_effect || held.is_none() || self.choices.chance(30) {
            (format!(", {n} = {}", bound.simple), format!(", {n} = {}", bound.c), Expr::atom(&n, &n))
        } else {
            (String::new(), String::new(), bound)
        };
        let test = binary(&counter.read(), operator, &limit, INT);
        let advance = match step {
            1 => format!("{i}++"),
            -1 => format!("--{i}"),
            _ => format!("{i} += {step}"),
        };
        let head = Expr::atom(
            format!("int {i} = {}{simple}; {}; {advance}", start.simple, test.simple),
            format!("i64 {i} = {}{c}; {}; {advance}", start.c, test.c),
        );
        let variables = held.into_iter().chain([counter]).map(Variable::frozen).collect();
        headed("for", &head, &self.loop_body(variables, Self::update))
    }

    fn counter(&mut self) -> Variable {
        let name = self.fresh("k");
        Variable::new(&name, &name, Type::Number(INT))
    }

    /// A few trips, which may end at the edge of the integers or cross it.
    fn counted_loop(&mut self) -> Code {
        let (counter, step) = (self.counter(), self.choices.pick(&[1, 1, 1, -1, -1, 2, 3, -2]));
        let start = match self.choices.below(6) {
            0..=2 => Expr::int(0),
            3 => self.number(INT, 0),
            4 => Expr::int(self.choices.integer()),
            _ => Expr::int(i64::MAX.wrapping_sub(step * self.choices.between(0, 8))),
        };
        let trips = with(&self.number(INT, 0), "&", if self.frame.loops == 0 { 15 } else { 3 });
        let bound = binary(&start, "+", &with(&trips, "*", step), INT);
        let operator = self.choices.pick(if step > 0 { &["<", "<", "<=", "!="] } else { &[">", ">", ">=", "!="] });
        self.count(counter, [start, bound], operator, step, None)
    }

    /// Over an array, up or down, perhaps one step too far.
    fn array_loop(&mut self) -> Code {
        let is_local_array = |known: &Variable| matches!(known.ty, Type::Array(_)) && !known.c.contains("->");
        let Some(array @ Variable { ty: Type::Array(number), .. }) = self.variable(is_local_array) else {
            return self.declaration();
        };
        let counter = Variable { indexes: Some((array.read(), number)), ..self.counter() };
        let (mut first, mut end) = (Expr::int(self.choices.pick(&[0, 0, 1, 3])), length(&array.read()));
        if self.choices.chance(30) {
            end = with(&self.number(INT, 0), "&", if self.risk > 0 { 15 } else { 7 });
        }
        if self.choices.chance(3 * self.risk) {
            if self.choices.chance(30) { first = Expr::int(-1) } else { end = with(&end, "+", 1) }
        }
        // A bound that is computed again must not change.
        if !end.simple.starts_with(&array.simple) {
            end.has_effect = true;
        }
        let (last, step) = (with(&end, "-", 1), self.choices.pick(&[1, 1, 1, 2, 3]));
        match self.choices.below(4) {
            0 | 1 => self.count(counter, [first, end], "<", step, Some(array)),
            2 => self.count(counter, [first, last], "<=", step, Some(array)),
            _ => self.count(counter, [last, first], ">=", -step, Some(array)),
        }
    }

    fn while_loop(&mut self) -> Code {
        let (counter, trips, mut code) = (self.counter(), with(&self.number(INT, 0), "&", 7), Code::default());
        let i = counter.c.clone();
        code.push(Code::new(format!("int {i} = {};", trips.simple), format!("i64 {i} = {};", trips.c)));
        let mut test = Expr { level: Level::Relation, ..Expr::atom(format!("{i}-- > 0"), format!("({i}-- > 0)")) };
        if self.choices.chance(40) {
            let more = self.condition(1);
            test = Expr::atom(
                format!("{} && {}", test.simple, more.at(Level::Logical)),
                format!("{} && {}", test.c, more.c),
            );
        }
        let body = self.loop_body(vec![counter.frozen()], Self::update);
        code.push(if self.choices.chance(50) {
            Code::new(
                format!("do {} while ({});", body.simple, test.simple),
                format!("do {} while ({});", body.c, test.c),
            )
        } else {
            headed("while", &test, &body)
        });
        code.braced()
    }

    fn list_walk(&mut self) -> Code {
        if self.structs.is_empty() {
            return self.update();
        }
        let (index, cursor, left) = (self.choices.below(self.structs.len()), self.fresh("node"), self.fresh("left"));
        let (ty, node) = (Type::MaybeStruct(index), Variable::new(&cursor, &cursor, Type::Struct(index)).frozen());
        let (first, next) = (self.reference(ty, 1), field(&node.read(), &self.structs[index][1].name));
        let head = Expr::atom(
            format!("{} !{cursor} = {}; {cursor} && {left}--; {cursor} = {}", ty.simple(), first.simple, next.simple),
            format!("{} {cursor} = {}; {cursor} && {left}--; {cursor} = {}", ty.c(), first.c, next.c),
        );
        let mut code = Code::new(format!("int {left} = 5;\n"), format!("i64 {left} = 5;\n"));
        code.push(headed("for", &head, &self.loop_body(vec![node], Self::update)));
        code.braced()
    }
}
