//! Generates valid Simple programs, each with a twin in C that says what it must do.

mod arrays;
mod code;
mod expression;
mod reference;
mod statement;
pub(crate) mod twin;

use crate::choices::Choices;
use code::{Code, Expr, FLT, INT, NUMBERS, Number, Type};

/// The name and text of the module that the programs use.
pub(crate) const SUPPORT: (&str, &str) = ("support.smp", include_str!("support.smp"));

/// A program in both languages.
pub(crate) struct Program {
    pub(crate) simple: String,
    c: String,
    /// The values of `arg` to run it with.
    pub(crate) arguments: Vec<i64>,
}

#[derive(Clone)]
struct Variable {
    simple: String,
    c: String,
    ty: Type,
    is_assignable: bool,
    /// Whether functions may use it.
    is_constant: bool,
    /// For a loop's counter: the array whose indexes it runs over.
    indexes: Option<(Expr, Number)>,
}

impl Variable {
    fn new(simple: impl Into<String>, c: impl Into<String>, ty: Type) -> Self {
        Self { simple: simple.into(), c: c.into(), ty, is_assignable: true, is_constant: false, indexes: None }
    }

    fn frozen(self) -> Self {
        Self { is_assignable: false, ..self }
    }

    fn read(&self) -> Expr {
        Expr::atom(&self.simple, format!("({}){}", self.ty.widened().c(), self.c))
    }
}

#[derive(Clone)]
struct Field {
    name: String,
    ty: Type,
    /// In C. An array has none, and must be set by the constructor.
    default: Option<String>,
}

/// A function or method. Its first parameter is how much deeper it may recurse.
#[derive(Clone)]
struct Function {
    name: String,
    receiver: Option<usize>,
    params: Vec<Type>,
    result: Type,
}

struct Generator<'a> {
    choices: &'a mut Choices,
    /// The types that this program is heavy on.
    types: Vec<Type>,
    numbers: Vec<Number>,
    /// The chance in a hundred that an index, a length or a divisor is left free to trap.
    risk: usize,
    structs: Vec<Vec<Field>>,
    functions: Vec<Function>,
    /// The C text of all that is not in a function.
    c_globals: String,
    names: usize,
    scope: Vec<Variable>,
    frame: Frame,
}

/// What is known of the function being written.
#[derive(Default)]
struct Frame {
    /// `None` for the script and for a callback, which return `int`.
    function: Option<Function>,
    /// The names that the innermost block declares start here.
    block_start: usize,
    loops: usize,
    can_break: bool,
    /// Tests of a variable against a constant, to be made again a little differently.
    tests: Vec<(String, i64)>,
    budget: usize,
    nesting: usize,
    /// Whether expressions must neither write nor trap.
    is_pure: bool,
}

pub(crate) fn generate(choices: &mut Choices) -> Program {
    let arguments = (0..3).map(|_| choices.integer()).collect();
    let mut numbers = vec![INT, INT];
    numbers.extend(NUMBERS.into_iter().filter(|&number| choices.chance(if number == FLT { 50 } else { 20 })));
    let types = numbers.iter().copied().map(Type::Number).collect();
    let risk = choices.pick(&[0, 0, 2, 10]);
    let mut generator = Generator {
        choices,
        types,
        numbers,
        risk,
        structs: Vec::new(),
        functions: Vec::new(),
        c_globals: String::new(),
        names: 0,
        scope: Vec::new(),
        frame: Frame::default(),
    };
    let simple = generator.program();
    Program { simple, c: generator.c_globals, arguments }
}

impl Generator<'_> {
    fn program(&mut self) -> String {
        let mut text = "{i64 -> i64} labs = \"C\";\n".to_owned();
        self.several(70, 2, |this| this.types.push(Type::Array(this.choices.pick(&this.numbers))));
        self.several(30, 1, |this| this.types.push(Type::Callback));
        self.several(40, 3, |this| text += &this.constant());
        self.several(60, 3, |this| text += &this.declare_struct());
        let mut functions = Vec::new();
        self.several(75, 5, |this| functions.push(this.declare_function(None)));
        if self.choices.chance(20) {
            functions.reverse();
        }
        text += &functions.concat();

        let arg = Variable::new("arg", "arg", Type::Number(INT));
        let body = self.body(None, vec![arg], |this| {
            let mut code = this.statements(90);
            for function in this.functions.clone() {
                let call = this.call(&function, 1);
                code.push(this.bind(function.result, call));
            }
            code
        });
        self.c_globals += &format!("static i64 script_$(i64 arg) {}\n", body.braced().c);
        if self.choices.chance(25) {
            return format!("{text}val main = {{ int arg ->\n{}}};\n", body.indented());
        }
        text + &body.simple
    }

    /// Runs `make` again and again, each time with this chance in a hundred.
    fn several(&mut self, percent: usize, most: usize, mut make: impl FnMut(&mut Self)) {
        for _ in 0..most {
            let mark = self.choices.mark();
            if !self.choices.chance(percent) {
                break;
            }
            make(self);
            self.choices.end_span(mark);
        }
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn literal(&mut self, number: Number) -> Expr {
        if number.is_float() { Expr::float(self.choices.float()) } else { Expr::int(self.choices.integer()) }
    }

    fn add_constant(&mut self, simple: String, value: &Expr, number: Number) {
        let constant = Variable::new(simple, &value.c, Type::Number(number)).frozen();
        self.scope.push(Variable { is_constant: true, ..constant });
    }

    fn constant(&mut self) -> String {
        let (name, number) = (self.fresh("K"), self.choices.pick(&self.numbers).widened());
        let (left, right) = (self.literal(number), self.literal(number));
        let operator = self.choices.pick(&["+", "-", "*"]);
        let value = expression::binary(&left, operator, &right, number);
        self.add_constant(name.clone(), &value, number);
        format!("val {name} = {};\n", value.simple)
    }

    fn declare_struct(&mut self) -> String {
        let index = self.structs.len();
        let mut types = vec![Type::Number(INT), Type::MaybeStruct(index)];
        self.several(70, 5, |this| types.push(this.choices.pick(&this.types)));
        let (mut body, mut fields) = (Code::default(), Vec::new());
        for ty in types {
            let name = self.fresh("m");
            let (simple, default) = match ty {
                Type::Number(number) if self.choices.chance(40) => {
                    let value = self.literal(number);
                    (format!("{name} = {}", value.simple), Some(number.narrow(&value.c)))
                }
                Type::Number(_) | Type::MaybeStruct(_) => (name.clone(), Some("0".to_owned())),
                _ => (format!("!{name}"), None),
            };
            body.push(Code::new(format!("{} {simple};", ty.simple()), format!("{} {name};", ty.c())));
            fields.push(Field { name, ty, default });
        }
        self.c_globals += &format!("struct S{index}_$ {};\n", body.braced().c);
        self.structs.push(fields);
        self.types.extend([Type::Struct(index), Type::MaybeStruct(index)]);
        self.several(30, 1, |this| this.types.push(Type::Objects(index)));
        self.several(25, 1, |this| {
            let (name, value) = (this.fresh("K"), this.literal(INT));
            body.simple += &format!("val {name} = {};\n", value.simple);
            this.add_constant(format!("S{index}.{name}"), &value, INT);
        });
        self.several(35, 2, |this| body.simple += &this.declare_function(Some(index)));
        format!("struct S{index} {{\n{}}};\n", body.indented())
    }

    fn declare_function(&mut self, receiver: Option<usize>) -> String {
        let mut params = vec![Type::Number(INT)];
        let count = self.choices.pick(&[1, 0, 1, 2, 2, 3, 4, 11]);
        params.extend((0..count).map(|_| self.choices.pick(&self.types)));
        let function =
            Function { name: self.fresh("fun"), receiver, params, result: self.choices.pick(&self.types).widened() };

        let mut variables: Vec<Variable> = Vec::new();
        for &ty in &function.params {
            let name = if variables.is_empty() { "depth".to_owned() } else { self.fresh("p") };
            variables.push(Variable { is_assignable: !variables.is_empty(), ..Variable::new(&name, &name, ty) });
        }
        let simple: Vec<String> =
            variables.iter().map(|param| format!("{} {}", param.ty.simple(), param.simple)).collect();
        let mut c: Vec<String> = variables.iter().map(|param| format!("{} {}", param.ty.c(), param.c)).collect();
        if let Some(index) = receiver {
            c.insert(0, format!("{} self", Type::Struct(index).c()));
            variables.push(Variable::new("self", "self", Type::Struct(index)).frozen());
            // A field can change behind a test, so only those that need none go by their bare names.
            let fields = self.structs[index].iter().filter(|field| !matches!(field.ty, Type::MaybeStruct(_)));
            variables.extend(fields.map(|field| Variable::new(&field.name, format!("self->{}", field.name), field.ty)));
        }
        let body = self.body(Some(function.clone()), variables, |this| this.statements(85));
        let Function { name, result, .. } = &function;
        self.c_globals += &format!("static {} {name}_$({}) {{ tick();\n{}}}\n", result.c(), c.join(", "), body.c);
        let text = format!("val {name} = {{ {} ->\n{}}};\n", simple.join(", "), body.indented());
        self.functions.push(function);
        text
    }

    /// The statements of a function that sees the constants and `params`, with its last `return`.
    fn body(
        &mut self,
        function: Option<Function>,
        params: Vec<Variable>,
        fill: impl FnOnce(&mut Self) -> Code,
    ) -> Code {
        let mut scope: Vec<Variable> = self.scope.iter().filter(|variable| variable.is_constant).cloned().collect();
        scope.extend(params);
        let budget = self.choices.pick(&[16, 2, 4, 8, 12]);
        let outer_frame = std::mem::replace(&mut self.frame, Frame { function, budget, ..Frame::default() });
        let outer_scope = std::mem::replace(&mut self.scope, scope);
        let mut code = Code::default();
        self.several(55, 6, |this| code.push(this.declaration()));
        let filling = fill(self);
        code.simple += &filling.simple;
        code.c += &filling.c;
        code.push(self.last_return());
        (self.frame, self.scope) = (outer_frame, outer_scope);
        code
    }

    /// The variables that pass `test` and that no later one hides.
    fn visible(&self, test: impl Fn(&Variable) -> bool) -> Vec<Variable> {
        let is_hidden =
            |index: usize| self.scope[index + 1..].iter().any(|later| later.simple == self.scope[index].simple);
        self.scope
            .iter()
            .enumerate()
            .filter(|&(index, known)| test(known) && !is_hidden(index))
            .map(|found| found.1.clone())
            .collect()
    }

    fn variable(&mut self, test: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let found = self.visible(test);
        (!found.is_empty()).then(|| self.choices.pick_recent(&found))
    }

    /// Runs `build` with `variables` in scope, and forgets all that it declares.
    fn scoped<T>(&mut self, variables: Vec<Variable>, build: impl FnOnce(&mut Self) -> T) -> T {
        let count = self.scope.len();
        let outer_start = std::mem::replace(&mut self.frame.block_start, count);
        self.scope.extend(variables);
        self.frame.nesting += 1;
        let built = build(self);
        self.frame.nesting -= 1;
        self.frame.block_start = outer_start;
        self.scope.truncate(count);
        built
    }

    /// An expression that converts to `ty`.
    fn value(&mut self, ty: Type, depth: usize) -> Expr {
        match ty {
            Type::Number(number) if number.is_float() && self.choices.chance(15) => self.number(INT, depth),
            Type::Number(number) => self.number(number.widened(), depth),
            Type::MaybeStruct(_) if self.choices.chance(10) => Expr::atom("null", format!("({})0", ty.c())),
            _ => self.reference(ty, depth),
        }
    }
}
