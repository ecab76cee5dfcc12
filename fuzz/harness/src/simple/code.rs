//! Types, and pieces of a program in both languages.

/// A number type, by its name in both languages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Number(pub(super) &'static str);

pub(super) const INT: Number = Number("i64");
pub(super) const FLT: Number = Number("flt");
pub(super) const NUMBERS: [Number; 10] = [
    INT,
    FLT,
    Number("u8"),
    Number("i32"),
    Number("u32"),
    Number("f32"),
    Number("i8"),
    Number("u16"),
    Number("i16"),
    Number("u1"),
];

impl Number {
    pub(super) fn is_float(self) -> bool {
        self.0.starts_with('f')
    }

    /// The type of an expression that reads it.
    pub(super) fn widened(self) -> Self {
        if self.is_float() { FLT } else { INT }
    }

    /// Converts a C value as a store does.
    pub(super) fn narrow(self, c: &str) -> String {
        if self.0 == "u1" { format!("(({c}) & 1)") } else { format!("({})({c})", self.0) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Number(Number),
    /// A struct, by its index.
    Struct(usize),
    MaybeStruct(usize),
    Array(Number),
    /// An array of nullable structs.
    Objects(usize),
    /// `{int int -> int}`.
    Callback,
    /// Of a name that must not be used, and that hides another.
    Hidden,
}

impl Type {
    pub(super) fn simple(self) -> String {
        match self {
            Type::Number(INT) => "int".to_owned(),
            Type::Number(Number("u1")) => "bool".to_owned(),
            Type::Number(number) => number.0.to_owned(),
            Type::Struct(index) => format!("S{index}"),
            Type::MaybeStruct(index) => format!("S{index}?"),
            Type::Array(element) => format!("{}[]", element.0),
            Type::Objects(index) => format!("S{index}?[]"),
            Type::Callback | Type::Hidden => "{int int -> int}".to_owned(),
        }
    }

    /// In C, a `$` in a name stands for the program's number, since many programs share a file.
    pub(super) fn c(self) -> String {
        match self {
            Type::Number(number) => number.0.to_owned(),
            Type::Struct(index) | Type::MaybeStruct(index) => format!("struct S{index}_$ *"),
            Type::Array(_) | Type::Objects(_) => "Array *".to_owned(),
            Type::Callback | Type::Hidden => "Callback".to_owned(),
        }
    }

    pub(super) fn widened(self) -> Self {
        if let Type::Number(number) = self { Type::Number(number.widened()) } else { self }
    }

    pub(super) fn narrow(self, c: &str) -> String {
        if let Type::Number(number) = self { number.narrow(c) } else { c.to_owned() }
    }
}

/// How tightly Simple's operators bind, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Assignment,
    Logical,
    Bitwise,
    Equality,
    Relation,
    Shift,
    Sum,
    Product,
    Unary,
    Postfix,
}

/// An expression. Its C text can be an operand as it is.
#[derive(Clone)]
pub(super) struct Expr {
    pub(super) simple: String,
    pub(super) c: String,
    pub(super) level: Level,
    /// Whether it may write, print or trap. C then has to be told the order.
    pub(super) has_effect: bool,
}

impl Expr {
    pub(super) fn atom(simple: impl Into<String>, c: impl Into<String>) -> Self {
        Self { simple: simple.into(), c: c.into(), level: Level::Postfix, has_effect: false }
    }

    pub(super) fn int(value: i64) -> Self {
        let simple = match value {
            0x41..=0x5a => format!("'{}'", value as u8 as char),
            100..=255 => format!("{value:#b}"),
            1000..=1002 => format!("1_{:03}", value - 1000),
            -0xffff..=0x7fff_ffff => value.to_string(),
            _ => format!("{value:#x}"),
        };
        let level = if simple.starts_with('-') { Level::Unary } else { Level::Postfix };
        Self { level, ..Self::atom(simple, format!("(i64){value:#x}ul")) }
    }

    pub(super) fn float(value: f64) -> Self {
        let text = match value {
            _ if value.is_nan() => "(0.0 / 0.0)".to_owned(),
            _ if value.is_infinite() => format!("({:?} / 0.0)", value.signum()),
            _ => format!("{value:?}"),
        };
        Self { level: Level::Unary, ..Self::atom(&text, format!("({text})")) }
    }

    /// The Simple text, in parentheses if it binds less tightly than `level`.
    pub(super) fn at(&self, level: Level) -> String {
        if self.level < level { format!("({})", self.simple) } else { self.simple.clone() }
    }

    /// The same, in parentheses if it binds no more tightly.
    pub(super) fn above(&self, level: Level) -> String {
        if self.level <= level { format!("({})", self.simple) } else { self.simple.clone() }
    }

    /// An expression whose operands run from left to right. `c` gets their C texts.
    pub(super) fn of(simple: String, level: Level, operands: &[&Expr], c: impl FnOnce(&[String]) -> String) -> Self {
        let has_effect = operands.iter().any(|operand| operand.has_effect);
        if !has_effect || operands.len() == 1 {
            let texts: Vec<String> = operands.iter().map(|operand| operand.c.clone()).collect();
            return Self { simple, c: format!("({})", c(&texts)), level, has_effect };
        }
        let names: Vec<String> = (0..operands.len()).map(|index| format!("t{index}")).collect();
        let steps: String = operands
            .iter()
            .zip(&names)
            .map(|(operand, name)| format!("__auto_type {name} = {}; ", operand.c))
            .collect();
        Self { simple, c: format!("({{ {steps}{}; }})", c(&names)), level, has_effect }
    }

    pub(super) fn with_effect(self, has_effect: bool) -> Self {
        Self { has_effect: self.has_effect || has_effect, ..self }
    }
}

/// Statements or declarations.
#[derive(Clone, Default)]
pub(super) struct Code {
    pub(super) simple: String,
    pub(super) c: String,
}

impl Code {
    pub(super) fn new(simple: impl Into<String>, c: impl Into<String>) -> Self {
        Self { simple: simple.into(), c: c.into() }
    }

    /// Adds `line` and a line break.
    pub(super) fn push(&mut self, line: Code) {
        self.simple += &line.simple;
        self.simple.push('\n');
        self.c += &line.c;
        self.c.push('\n');
    }

    /// The lines, indented between braces.
    pub(super) fn braced(&self) -> Self {
        Self::new(format!("{{\n{}}}", self.indented()), format!("{{\n{}}}", self.c))
    }

    pub(super) fn indented(&self) -> String {
        self.simple.lines().map(|line| format!("    {line}\n")).collect()
    }
}

impl From<Expr> for Code {
    fn from(expr: Expr) -> Self {
        // At the start of a statement, `a ? b` could be a declaration, and `{` is a block.
        let is_ambiguous = expr.simple.starts_with('{') || expr.simple.contains('?');
        Self::new(if is_ambiguous { format!("({});", expr.simple) } else { expr.simple + ";" }, expr.c + ";")
    }
}
