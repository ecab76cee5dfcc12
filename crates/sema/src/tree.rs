//! The resolved tree: what a [`Program`](crate::Program) is made of. Index the program with the ids defined here.
//!
//! The enums gain variants as the language grows. A consumer that must give every construct a meaning should pin this
//! crate's exact version.

use la_arena::Idx;
use shoal_source::Span;

use crate::{Number, Parameters, Type};

/// Names an [`Expr`].
pub type ExprId = Idx<Expr>;
/// Names a [`Stmt`].
pub type StmtId = Idx<Stmt>;
/// Names a [`Variable`].
pub type VariableId = Idx<Variable>;
/// Names a [`Function`].
pub type FunctionId = Idx<Function>;
/// Names a [`Struct`].
pub type StructId = Idx<Struct>;
/// Names the bytes of a string literal.
pub type TextId = Idx<Box<[u8]>>;
/// Names an identifier. Equal identifiers have equal symbols.
pub type Symbol = Idx<Box<str>>;

/// An expression. Parentheses are gone.
#[derive(Debug)]
#[expect(missing_docs, reason = "fields are described with their variants")]
#[non_exhaustive]
pub enum Expr {
    /// Stands for something that was refused. No accepted program has one.
    Error,
    /// An integer, character, `true` or `false`.
    Int(i64),
    /// A float literal.
    Float(f64),
    /// A string literal.
    Text(TextId),
    /// `null`
    Null,
    /// A function literal.
    Function(FunctionId),
    /// The `"C"` that initializes an extern.
    Extern(VariableId),
    /// A variable's value.
    Variable(VariableId, Reach),
    /// An operator with one operand.
    Unary(UnaryOp, ExprId),
    /// Arithmetic, bitwise or equality operators, applied from the left.
    Binary { first: ExprId, rest: Box<[Link<BinaryOp>]> },
    /// `a < b <= c`: true if each operand stands so to the next.
    Ordered { first: ExprId, rest: Box<[Link<Order>]> },
    /// `&&` and `||`, grouped to the right.
    Logical { first: ExprId, rest: Box<[Link<LogicalOp>]> },
    /// The value paired with the first true condition, else `otherwise`, else zero.
    Conditional { arms: Box<[(ExprId, ExprId)]>, otherwise: Option<ExprId> },
    /// `place = value`
    Assign { place: ExprId, value: ExprId },
    /// `place += value`, and `++` and `--` with a value of 1.
    Update { place: ExprId, op: BinaryOp, value: ExprId, yields_old: bool },
    /// `object.name`
    Field { object: ExprId, name: Symbol },
    /// `array[index]`
    Index { array: ExprId, index: ExprId },
    /// `callee(arguments)`
    Call { callee: ExprId, receiver: Receiver, arguments: Box<[ExprId]> },
    /// `u8(e)`
    Convert(Number, ExprId),
    /// `[elements]`
    Array(Box<[ExprId]>),
    /// `new element[length]`
    NewArray { element: Type, length: ExprId },
    /// `new S { body }`. The body sees each instance field as the variable of the same rank in `fields`.
    ///
    /// Without a block, both lists are empty.
    New { of: StructId, fields: Box<[VariableId]>, body: Box<[StmtId]> },
    /// Something that only the built-in library can write.
    Intrinsic(Intrinsic, Box<[ExprId]>),
}

/// How a name leads to its variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// It was declared earlier in the same function.
    Local,
    /// It was declared earlier, outside the function, so it must be a constant.
    Captured,
    /// It is declared later, so it must be a constant.
    Forward,
    /// It is named through its struct or module.
    Qualified,
}

/// What a call passes as `self`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Receiver {
    /// Nothing: the callee is a plain value.
    None,
    /// The callee is an [`Expr::Field`]. If that names a method, its object.
    Object,
    /// `null`: the callee names a method, with no object.
    Missing,
}

/// An operator and its right operand.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Link<Op> {
    /// The operator.
    pub op: Op,
    /// The operator's offset in its file.
    pub offset: u32,
    /// What follows it.
    pub operand: ExprId,
}

/// `-`, `!`, `~` or `#`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
    Length,
}

/// An operator that evaluates both of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightLogical,
    Equal,
    NotEqual,
}

/// `<`, `<=`, `>` or `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Order {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// `&&` or `||`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum LogicalOp {
    And,
    Or,
}

/// What the built-in library cannot say in Simple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intrinsic {
    /// `__choose(f, g)`: a constant that, when called, is the first of these functions that fits the arguments.
    Choose,
    /// `__state(S)`: the program's one instance of a struct, zeroed at the start.
    State(StructId),
    /// `__errno()`: a constant that reads C's `errno` at each use.
    Errno,
    /// `__load(address)`: the 64 bits there.
    Load,
    /// `__loadByte(address)`: the unsigned byte there.
    LoadByte,
    /// `__sqrt(x)`
    SquareRoot,
    /// `__bits(x)`: a float's bits, as an integer.
    Bits,
    /// `__abs(x)`: a float with its sign cleared.
    Absolute,
    /// `__assert(f)`: a constant that is called with a condition, and perhaps a text. If the condition is false, it
    /// passes the text to `f` and stops the program.
    Assert,
    /// `__temporary(n)`: the address of two words in the function's frame, the first of which is `n`.
    Temporary,
}

/// A statement.
#[derive(Debug)]
#[expect(missing_docs, reason = "fields are described with their variants")]
#[non_exhaustive]
pub enum Stmt {
    /// An expression, evaluated.
    Expr(ExprId),
    /// Variables come into being, one after another.
    Declare(Box<[VariableId]>),
    /// Statements in order. `;` is an empty block.
    Block(Box<[StmtId]>),
    /// The arm of the first true condition, else `otherwise`.
    If { arms: Box<[(ExprId, StmtId)]>, otherwise: Option<StmtId> },
    /// Any loop. `continue` leads to `step`, or to the test if it comes last.
    Loop { condition: Option<ExprId>, body: StmtId, step: Option<ExprId>, tests_last: bool },
    /// The arm that has `value` among its keys, else the one with no keys.
    Switch { value: ExprId, arms: Box<[(Box<[ExprId]>, StmtId)]> },
    /// Leaves the nearest loop or switch.
    Break,
    /// Goes on with the nearest loop.
    Continue,
    /// Leaves the function.
    Return(ExprId),
    /// A struct's body, which runs here.
    Struct { id: StructId, body: Box<[StmtId]> },
}

/// A local, a parameter, a field or a module's constant.
#[derive(Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: Symbol,
    /// Where the name is declared.
    pub span: Span,
    /// What follows `=`.
    pub initializer: Option<ExprId>,
    /// For a field, its struct and kind.
    pub field: Option<(StructId, FieldKind)>,
    /// The function whose body declares it. Known once the resolver has passed the declaration.
    pub(crate) function: Option<FunctionId>,
    pub(crate) typing: Typing,
    /// Whether it can never be assigned.
    pub(crate) is_final: bool,
    /// It starts with no value, and must be assigned before it is read.
    pub is_required: bool,
    /// Whether anything but its declaration assigns it.
    pub is_assigned: bool,
    pub(crate) has_bang: bool,
    /// For a constructor block's stand-in for a field with no default, the variable of the same name that it hides.
    pub(crate) hidden: Option<VariableId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Typing {
    Written(Type),
    Var,
    Val,
    /// A constructor block's stand-in for a field, whose type it takes.
    LikeField,
}

/// How a field is stored and set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldKind {
    /// In each instance, and assignable.
    Assignable,
    /// In each instance, and set only by a constructor block.
    Final,
    /// Final, with one copy.
    Static,
    /// A static function that takes `self` first.
    Method,
}

impl FieldKind {
    /// Whether the field takes space in each instance.
    pub fn is_instance(self) -> bool {
        matches!(self, Self::Assignable | Self::Final)
    }
}

/// A function literal, or the top level of a file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Function {
    /// The dotted name of the variable that it initializes, if any. Names may repeat.
    pub name: Option<String>,
    /// Where it is written.
    pub span: Span,
    /// Its parameters, `self` included.
    pub parameters: Box<[VariableId]>,
    /// Its statements.
    pub body: Box<[StmtId]>,
    pub(crate) signature: Parameters,
    pub(crate) is_top_level: bool,
    pub(crate) needs_self: bool,
    /// The values of its `return` statements.
    pub(crate) returned: Vec<ExprId>,
}

/// A struct, declared or only named.
#[derive(Debug)]
#[non_exhaustive]
pub struct Struct {
    /// Its full dotted name.
    pub name: String,
    /// Where it is declared. An opaque struct is declared nowhere.
    pub span: Option<Span>,
    /// Its instance fields, in the order of their declarations.
    pub fields: Vec<VariableId>,
    /// Its static fields and methods.
    pub statics: Vec<VariableId>,
    /// The function in which its body runs.
    pub function: Option<FunctionId>,
    /// Nothing at all can be written through it.
    pub(crate) is_immutable: bool,
}
