//! Forms to IR. Each form at the top level becomes a module, with a function for itself and one for each `lambda`.

use std::error::Error;

use shoal::ir::{Block, Builder, Data, FileId, FuncId, Linkage, Module, Position, Signature, Type, Value};

use crate::emit::{Emitter, Host, signature};
use crate::reader::Form::{self, Atom, List};
use crate::reader::Place;
use crate::runtime::{self, CLOSURE, FALSE, FLOAT, Fault, MAX_GLOBALS, NIL, Operator, PAIR, TRUE, header};

pub(crate) type Outcome<T> = Result<T, Box<dyn Error>>;

/// A function whose closure has been made, and whose body is yet to be built.
struct Lambda<'a> {
    id: FuncId,
    /// The name by which its body knows it, if it has one, and then its parameters.
    params: Vec<&'a str>,
    captures: Vec<&'a str>,
    body: &'a [Form<'a>],
}

/// The module, and its function that evaluates `form`. `globals` has the name of each global, and gains any new ones.
pub(crate) fn compile<'a>(form: &'a Form<'a>, globals: &mut Vec<String>) -> Outcome<(Module, FuncId)> {
    let mut module = Module::new();
    let (host, file) = (Host::import(&mut module)?, module.add_file("input"));
    let entry = module.declare("entry", Signature::new([], Some(Type::Ptr)), Linkage::Export);
    let mut pending = vec![Lambda { id: entry, params: vec![], captures: vec![], body: std::slice::from_ref(form) }];
    while let Some(lambda) = pending.pop() {
        let e = Emitter { b: Builder::new(&mut module, lambda.id), host };
        Function { e, lambda: &lambda, file, scope: Vec::new(), globals, pending: &mut pending }.build()?;
    }
    Ok((module, entry))
}

/// The function that is being built.
struct Function<'a, 'm> {
    e: Emitter<'m>,
    lambda: &'m Lambda<'a>,
    file: FileId,
    /// Names never change their value, so each is just a value of the IR.
    scope: Vec<(&'a str, Value)>,
    globals: &'m mut Vec<String>,
    pending: &'m mut Vec<Lambda<'a>>,
}

impl<'a> Function<'a, '_> {
    fn build(mut self) -> Outcome<()> {
        for (index, &name) in self.lambda.captures.iter().enumerate() {
            let closure = self.e.b.param(0);
            self.scope.push((name, self.e.field(closure, 1 + index)));
        }
        for (index, &name) in self.lambda.params.iter().enumerate() {
            self.scope.push((name, self.e.b.param(index)));
        }
        let result = match (&self.lambda.params[..], self.lambda.body) {
            ([], [form]) => self.top_level(form)?,
            (_, body) => self.body(body, true)?,
        };
        self.e.b.ret(Some(result));
        Ok(self.e.b.finish()?)
    }

    fn top_level(&mut self, form: &'a Form<'a>) -> Outcome<Value> {
        let Some((name, value)) = self.definition(form)? else { return self.value(form) };
        let index = self.global(form.place(), name)?;
        let address = self.e.global(index);
        self.e.b.store(address, value);
        Ok(self.e.constant(NIL))
    }

    /// Evaluates the forms in order, and gives the last one's value. What they define is known only among them.
    fn body(&mut self, forms: &'a [Form<'a>], is_tail: bool) -> Outcome<Value> {
        let (outer, mut result) = (self.scope.len(), self.e.constant(NIL));
        for (index, form) in forms.iter().enumerate() {
            match self.definition(form)? {
                Some(binding) => self.scope.push(binding),
                None => result = self.expression(form, is_tail && index + 1 == forms.len())?,
            }
        }
        self.scope.truncate(outer);
        Ok(result)
    }

    /// The name and value that `form` defines, if it is a `define`.
    fn definition(&mut self, form: &'a Form<'a>) -> Outcome<Option<(&'a str, Value)>> {
        let List(place, items) = form else { return Ok(None) };
        match &items[..] {
            [Atom(_, "define"), Atom(_, name), value] => Ok(Some((name, self.value(value)?))),
            [Atom(_, "define"), List(_, head), body @ ..] => match &head[..] {
                [Atom(_, name), params @ ..] => Ok(Some((name, self.closure(name, params, body)?))),
                _ => Err(place.error("this function has no name").into()),
            },
            _ => Ok(None),
        }
    }

    fn value(&mut self, form: &'a Form<'a>) -> Outcome<Value> {
        self.expression(form, false)
    }

    /// Evaluates the operands of the form at `place`, which is then where errors are reported.
    fn operands(&mut self, place: Place, forms: &'a [Form<'a>]) -> Outcome<Vec<Value>> {
        let values = forms.iter().map(|form| self.value(form)).collect();
        self.e.b.set_position(Position::new(self.file, place.line, place.column));
        values
    }

    fn exactly<const N: usize>(&mut self, place: Place, forms: &'a [Form<'a>]) -> Outcome<[Value; N]> {
        let values = self.operands(place, forms)?;
        Ok(values.try_into().map_err(|_| place.error(&format!("this takes {N} operands, not {}", forms.len())))?)
    }

    /// If `is_tail`, the value is the function's result, so a call need not come back here.
    fn expression(&mut self, form: &'a Form<'a>, is_tail: bool) -> Outcome<Value> {
        let (place, items) = match form {
            Atom(place, word) => return self.atom(*place, word),
            List(place, items) => (*place, &items[..]),
        };
        let (word, rest) = match items {
            [] => return Ok(self.e.constant(NIL)),
            [Atom(_, word), rest @ ..] => (*word, rest),
            _ => return self.call(place, items, is_tail),
        };
        match (word, rest) {
            ("if", [test, yes, no]) => {
                self.choose(test, |f, holds| f.expression(if holds { yes } else { no }, is_tail))
            }
            ("begin", body) => self.body(body, is_tail),
            ("lambda", [List(_, params), body @ ..]) => self.closure("", params, body),
            ("if" | "lambda" | "define", _) => {
                Err(place.error(&format!("this `{word}` is malformed or misplaced")).into())
            }
            ("<" | "=" | "null?", _) => {
                self.choose(form, |f, holds| Ok(f.e.constant(if holds { TRUE } else { FALSE })))
            }
            ("+", _) => self.exactly(place, rest).map(|pair| self.e.arithmetic(Operator::Add, pair)),
            ("-", _) => self.exactly(place, rest).map(|pair| self.e.arithmetic(Operator::Subtract, pair)),
            ("*", _) => self.exactly(place, rest).map(|pair| self.e.arithmetic(Operator::Multiply, pair)),
            ("/", _) => self.exactly(place, rest).map(|pair| self.e.calculate_on_host(Operator::Divide, pair)),
            ("cons", _) => self.exactly::<2>(place, rest).map(|pair| self.e.object(PAIR, &pair)),
            ("car" | "cdr", _) => {
                let [pair] = self.exactly(place, rest)?;
                self.e.expect(pair, PAIR, Fault::NotAPair);
                Ok(self.e.field(pair, usize::from(word == "cdr")))
            }
            ("print", _) => {
                let value = self.exactly::<1>(place, rest)?;
                self.e.b.call(self.e.host.print, &value);
                Ok(self.e.constant(NIL))
            }
            _ => self.call(place, items, is_tail),
        }
    }

    fn atom(&mut self, place: Place, word: &str) -> Outcome<Value> {
        if let Some(&(_, value)) = self.scope.iter().rfind(|(name, _)| *name == word) {
            return Ok(value);
        }
        if let Some(integer) = word.parse().ok().and_then(runtime::Value::integer) {
            return Ok(self.e.constant(integer));
        }
        if let Ok(float) = word.parse::<f64>() {
            // An object outside the heap, which the collector leaves alone.
            let bytes = [header(FLOAT, 1).to_le_bytes(), float.to_le_bytes()].concat();
            let object = self.e.b.module().add_data(Data::new(word, bytes));
            return Ok(self.e.b.data_address(object));
        }
        self.operands(place, &[])?;
        match word {
            "#t" => Ok(self.e.constant(TRUE)),
            "#f" => Ok(self.e.constant(FALSE)),
            _ => self.global(place, word).map(|index| self.e.read_global(index)),
        }
    }

    fn global(&mut self, place: Place, name: &str) -> Outcome<usize> {
        if let Some(index) = self.globals.iter().position(|known| known == name) {
            return Ok(index);
        }
        if self.globals.len() == MAX_GLOBALS {
            return Err(place.error("there are too many global names").into());
        }
        self.globals.push(name.to_owned());
        Ok(self.globals.len() - 1)
    }

    /// The value of `arm(true)` if `test` holds, and else that of `arm(false)`.
    fn choose(&mut self, test: &'a Form<'a>, arm: impl Fn(&mut Self, bool) -> Outcome<Value>) -> Outcome<Value> {
        let [yes, no, done] = [(); 3].map(|()| self.e.b.block());
        // A variable that two blocks assign. The builder makes the phi.
        let result = self.e.b.variable("result", Type::Ptr);
        self.branch(test, yes, no)?;
        for (block, holds) in [(yes, true), (no, false)] {
            self.e.b.switch_to(block);
            let value = arm(self, holds)?;
            self.e.b.assign(result, value);
            self.e.b.jump(done);
        }
        self.e.b.switch_to(done);
        Ok(self.e.b.read(result))
    }

    /// Everything but `#f` is true. A comparison branches without making either.
    fn branch(&mut self, test: &'a Form<'a>, yes: Block, no: Block) -> Outcome<()> {
        let items = if let List(_, items) = test { &items[..] } else { &[] };
        match items {
            [Atom(_, word @ ("<" | "=")), rest @ ..] => {
                let pair = self.exactly(test.place(), rest)?;
                self.e.comparison(if *word == "<" { Operator::Less } else { Operator::Equal }, pair, yes, no);
            }
            [Atom(_, "null?"), rest @ ..] => {
                let [list] = self.exactly(test.place(), rest)?;
                let is_more = self.e.differs(list, NIL);
                self.e.b.branch(is_more, no, yes);
            }
            _ => {
                let value = self.value(test)?;
                let holds = self.e.differs(value, FALSE);
                self.e.b.branch(holds, yes, no);
            }
        }
        Ok(())
    }

    /// A closure holds copies of the values whose names its body mentions.
    fn closure(&mut self, name: &'a str, params: &'a [Form<'a>], body: &'a [Form<'a>]) -> Outcome<Value> {
        let mut names = vec![name];
        for param in params {
            let Atom(_, name) = param else { return Err(param.place().error("a parameter must be a name").into()) };
            names.push(name);
        }
        let is_used = |(name, _): &(&str, Value)| body.iter().any(|form| form.mentions(name));
        let (captures, values): (Vec<_>, Vec<_>) = self.scope.iter().copied().filter(is_used).unzip();
        let label = if name.is_empty() { "lambda" } else { name };
        let id = self.e.b.module().declare(label, signature(params.len()), Linkage::Local);
        self.pending.push(Lambda { id, params: names, captures, body });
        let fields = [vec![self.e.b.function_address(id)], values].concat();
        Ok(self.e.object(CLOSURE + params.len() as i64, &fields))
    }

    fn call(&mut self, place: Place, items: &'a [Form<'a>], is_tail: bool) -> Outcome<Value> {
        let values = self.operands(place, items)?;
        let (closure, arity, own) = (values[0], values.len() - 1, self.lambda.id);
        // A function that calls itself needs no test, and the optimizer turns its tail calls into a loop.
        let is_own = values.len() == self.lambda.params.len() && closure == self.e.b.param(0);
        let code = if is_own { None } else { Some(self.e.code(closure, arity)) };
        let b = &mut self.e.b;
        match (code, is_tail) {
            (None, false) => return Ok(b.call_many(own, &values)[0]),
            (Some(code), false) => return Ok(b.call_indirect_many(code, &signature(arity), &values)[0]),
            (None, true) => b.tail_call(own, &values),
            (Some(code), true) => b.tail_call_indirect(code, &signature(arity), &values),
        }
        // Nothing can be reached from here, and the builder drops what is emitted. Any value will do.
        Ok(closure)
    }
}
