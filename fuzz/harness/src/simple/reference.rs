//! Structs, arrays, strings and function values.

use super::code::{Code, Expr, INT, Level, Number, Type};
use super::expression::{Place, apply, binary, choose, logical, with};
use super::{Field, Generator, Variable};

pub(super) fn length(array: &Expr) -> Expr {
    Expr::of(format!("{}#", array.at(Level::Postfix)), Level::Postfix, &[array], |c| format!("({})->length", c[0]))
}

pub(super) fn field(object: &Expr, name: &str) -> Expr {
    Expr::of(format!("{}.{name}", object.at(Level::Postfix)), Level::Postfix, &[object], |c| {
        format!("({})->{name}", c[0])
    })
}

pub(super) fn element(array: &Expr, index: &Expr, ty: Type) -> Expr {
    let (simple, ty) = (format!("{}[{}]", array.at(Level::Postfix), index.simple), ty.c());
    let address =
        Expr::of(simple, Level::Postfix, &[array, index], |c| format!("at({}, {}, sizeof({ty}))", c[0], c[1]));
    Expr { c: format!("(*({ty} *){})", address.c), ..address }
}

impl Generator<'_> {
    /// An expression of a type that is not a number. It is never the literal `null`.
    pub(super) fn reference(&mut self, ty: Type, depth: usize) -> Expr {
        let mark = self.choices.mark();
        let weights =
            [(10, 0), (if depth > 0 { 5 } else { 0 }, 1), (3, 2), (2 * depth.min(1), 3), (2 * depth.min(1), 4)];
        let inner = depth.saturating_sub(1);
        let found = match self.choices.weighted(&weights) {
            0 => self.variable(|variable| variable.ty == ty).map(|variable| variable.read()),
            1 => None,
            2 if depth > 0 => self.memory_place(|found| found == ty, inner).map(|place| place.expr),
            2 => self.variable(|variable| variable.ty == ty).map(|variable| variable.read()),
            3 => self.call_for(ty, inner),
            _ => Some(match ty {
                Type::Struct(index) if self.choices.chance(40) => {
                    logical(&self.reference(Type::MaybeStruct(index), inner), "||", &self.reference(ty, inner))
                }
                _ => choose(&self.condition(inner), &self.reference(ty, inner), Some(&self.reference(ty, inner))),
            }),
        };
        let expr = found.unwrap_or_else(|| self.make(ty, inner));
        self.choices.end_span(mark);
        expr
    }

    fn make(&mut self, ty: Type, depth: usize) -> Expr {
        let element = match ty {
            Type::Struct(index) => return self.construct(index, depth),
            Type::MaybeStruct(index) => return self.reference(Type::Struct(index), depth),
            Type::Callback | Type::Hidden => return self.callback(),
            Type::Number(number) => return self.literal(number),
            Type::Array(element) => Type::Number(element),
            Type::Objects(index) => Type::MaybeStruct(index),
        };
        let is_risky = self.dares();
        let extra = if self.choices.chance(50) {
            with(&self.number(INT, 0), "&", 7)
        } else {
            Expr::int(self.choices.between(0, 4))
        };
        let count = with(&extra, "+", if is_risky { self.choices.pick(&[0, 0, -1, 0xffff_ffff]) } else { 8 });
        let simple = format!("new {}[{}]", element.simple(), count.simple);
        Expr::of(simple, Level::Unary, &[&count], |c| format!("array({}, sizeof({}))", c[0], element.c()))
            .with_effect(is_risky)
    }

    fn construct(&mut self, index: usize, depth: usize) -> Expr {
        let (fields, object) = (self.structs[index].clone(), self.fresh("made"));
        let variable = |field: &Field| Variable::new(&field.name, format!("{object}->{}", field.name), field.ty);
        let mut c = format!("({{ {} {object} = calloc(1, sizeof *{object}); ", Type::Struct(index).c());
        for field in &fields {
            c += &format!("{object}->{} = {}; ", field.name, field.default.as_deref().unwrap_or("0"));
        }
        // The fields hide those of `self`. A reference may not be set yet.
        let shadows = fields.iter().map(|field| match field.ty {
            Type::Number(_) => variable(field),
            _ => Variable { ty: Type::Hidden, ..variable(field) }.frozen(),
        });
        let (mut simple, mut has_effect) = (String::new(), false);
        self.scoped(shadows.collect(), |this| {
            for field in &fields {
                let is_optional = matches!(field.ty, Type::Number(_)) || depth > 0;
                if field.default.is_none() || is_optional && this.choices.chance(50) {
                    let value = this.value(field.ty, depth);
                    simple += &format!(" {} = {};", field.name, value.simple);
                    c += &format!("{object}->{} = {}; ", field.name, field.ty.narrow(&value.c));
                    has_effect |= value.has_effect;
                }
            }
        });
        let simple = if simple.is_empty() { format!("new S{index}") } else { format!("new S{index} {{{simple} }}") };
        Expr { simple, c: format!("{c}{object}; }})"), level: Level::Unary, has_effect }
    }

    fn callback(&mut self) -> Expr {
        let name = self.fresh("callback");
        let params = ["a", "b"].map(|name| Variable::new(name, name, Type::Number(INT)));
        // Its body makes no further ones.
        let plain = self.numbers.iter().copied().map(Type::Number).collect();
        let (types, functions) = (std::mem::replace(&mut self.types, plain), std::mem::take(&mut self.functions));
        let body = self.body(None, params.into(), |_| Code::default());
        (self.types, self.functions) = (types, functions);
        self.c_globals += &format!("static i64 {name}_$(i64 a, i64 b) {}\n", body.braced().c);
        let simple = format!("{{ int a, int b -> {}}}", body.simple.replace('\n', " "));
        Expr { simple, c: format!("(Callback){name}_$"), level: Level::Unary, has_effect: false }
    }

    /// A field or an element whose type passes `test`.
    pub(super) fn memory_place(&mut self, test: impl Fn(Type) -> bool, depth: usize) -> Option<Place> {
        let counter =
            self.variable(|variable| variable.indexes.as_ref().is_some_and(|array| test(Type::Number(array.1))));
        if let Some(counter) = counter.filter(|_| self.choices.chance(70)) {
            let (array, number) = counter.indexes.clone()?;
            let (ty, may_trap) = (Type::Number(number), self.risk > 0);
            let is_shifted = self.dares();
            let index =
                if is_shifted { with(&counter.read(), "+", self.choices.pick(&[1, -1, 2])) } else { counter.read() };
            if !may_trap || !self.frame.is_pure {
                return Some(Place { expr: element(&array, &index, ty).with_effect(may_trap), ty, may_trap });
            }
        }

        let mut options: Vec<(Type, Type, Option<String>)> = Vec::new();
        for &holder in &self.types {
            match holder {
                Type::Array(number) => options.extend(std::iter::repeat_n((holder, Type::Number(number), None), 2)),
                Type::Objects(index) => options.push((holder, Type::MaybeStruct(index), None)),
                Type::Struct(index) => {
                    options
                        .extend(self.structs[index].iter().map(|field| (holder, field.ty, Some(field.name.clone()))));
                }
                _ => {}
            }
        }
        // Where lengths may be short, any index may trap.
        options.retain(|option| test(option.1) && (option.2.is_some() || self.risk == 0 || !self.frame.is_pure));
        let (holder, ty, name) = (!options.is_empty()).then(|| self.choices.pick(&options))?;
        let holder = self.reference(holder, depth);
        if let Some(name) = name {
            return Some(Place { expr: field(&holder, &name), ty, may_trap: false });
        }
        let any = self.number(INT, depth);
        let index = match self.choices.below(4) {
            _ if self.dares() => with(&with(&any, "&", 15), "-", 1),
            0 => Expr::int(self.choices.between(0, 7)),
            1 if !holder.has_effect && !holder.simple.contains("new") => {
                binary(&length(&holder), "-", &Expr::int(1), INT)
            }
            _ => with(&any, "&", 7),
        };
        Some(Place { expr: element(&holder, &index, ty).with_effect(self.risk > 0), ty, may_trap: self.risk > 0 })
    }

    pub(super) fn string(&mut self) -> (Expr, i64) {
        let (simple, c, bytes) =
            self.choices.pick(&[("shoal ", "shoal ", 6), (r#"a\tb\\\"\x41\n"#, r#"a\tb\\\"A\n"#, 7), ("é→", "é→", 5)]);
        (Expr::atom(format!("\"{simple}\""), format!("literal({bytes}, 1, \"{c}\")")), bytes)
    }

    /// An `int` that comes from a reference, or from constant data.
    pub(super) fn inspect(&mut self, depth: usize) -> Expr {
        let ty = self.choices.pick(&self.types);
        match ty {
            Type::Array(_) | Type::Objects(_) => length(&self.reference(ty, depth)),
            Type::Struct(_) | Type::MaybeStruct(_) if self.choices.chance(30) => {
                binary(&self.reference(ty, depth), self.choices.pick(&["==", "!="]), &self.reference(ty, 0), INT)
            }
            Type::Struct(index) => {
                let Some(object) = self.variable(|variable| variable.ty == ty) else { return Expr::int(0) };
                let next = field(&object.read(), &self.structs[index][1].name);
                self.through_nullable(&next, index)
            }
            Type::MaybeStruct(index) => match self.variable(|variable| variable.ty == ty) {
                Some(object) => self.through_nullable(&object.read(), index),
                None => Expr::int(0),
            },
            _ => self.table_entry(depth),
        }
    }

    /// Reads a field through `path`, if it is not null.
    fn through_nullable(&mut self, path: &Expr, index: usize) -> Expr {
        let (first, null) = (field(path, &self.structs[index][0].name), Expr::atom("null", "0"));
        match self.choices.below(4) {
            0 => choose(path, &first, None),
            1 => choose(&binary(path, "==", &null, INT), &self.number(INT, 0), Some(&first)),
            2 => logical(&binary(&null, "!=", path, INT), "&&", &first),
            _ => {
                let simple = format!("{} && {}", path.simple, first.simple);
                Expr { level: Level::Logical, ..Expr::atom(simple, format!("(i64)({} && {})", path.c, first.c)) }
            }
        }
    }

    fn table_entry(&mut self, depth: usize) -> Expr {
        let index = with(&self.number(INT, depth), "&", 3);
        let (table, number) = match self.choices.below(3) {
            0 => (Expr::atom("support.PRIMES", "PRIMES"), INT),
            1 => (self.string().0, Number("u8")),
            _ => {
                let items = [(); 4].map(|()| self.number(INT, 0));
                let simple = format!("[{}]", items.each_ref().map(|item| item.simple.as_str()).join(", "));
                let c = |c: &[String]| format!("literal(4, 8, (i64[]){{{}}})", c.join(", "));
                (Expr::of(simple, Level::Unary, &items.each_ref(), c), INT)
            }
        };
        let entry = element(&table, &index, Type::Number(number));
        Expr { c: format!("(i64){}", entry.c), ..entry }
    }

    /// An `int` that depends on a variable, or on some of what it refers to.
    pub(super) fn summarize(&mut self, value: Expr, ty: Type) -> Option<Expr> {
        match ty {
            Type::Hidden | Type::Callback => None,
            Type::Number(number) if number.is_float() => Some(apply("support.fold", "fold", &value)),
            Type::Number(_) => Some(Expr { c: format!("(i64){}", value.c), ..value }),
            Type::MaybeStruct(index) => Some(choose(&value, &field(&value, &self.structs[index][0].name), None)),
            Type::Objects(_) => Some(length(&value)),
            Type::Array(number) => {
                let (index, ty) = (Expr::int(self.choices.between(0, 7)), Type::Number(number));
                let item = self.summarize(element(&value, &index, ty), ty)?;
                Some(choose(&binary(&index, "<", &length(&value), INT), &item, None))
            }
            Type::Struct(index) => {
                let fields = self.structs[index].clone();
                let numbers = fields.iter().filter(|field| matches!(field.ty, Type::Number(_)));
                numbers.filter_map(|at| self.summarize(field(&value, &at.name), at.ty)).reduce(mix)
            }
        }
    }
}

pub(super) fn mix(hash: Expr, value: Expr) -> Expr {
    binary(&with(&hash, "*", 1_000_003), "+", &value, INT)
}
