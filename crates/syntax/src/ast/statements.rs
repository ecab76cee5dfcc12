//! Views of statements.

use super::{Expr, NamedType, Type};
use crate::{Element, Node, SyntaxKind, Token};

views! {
    /// A list of statements: a block, or a whole file.
    Block,
    /// `return e;`
    ReturnStmt,
    /// `e;`
    ExprStmt,
    /// `if (c) s`, with all its `else if` arms and its `else`.
    IfStmt,
    /// `while`, `do` or `for`.
    LoopStmt,
    /// `switch (e) { arms }`
    SwitchStmt,
    /// `case keys -> s` or `default -> s`
    SwitchArm,
    /// `struct S { statements };`
    StructStmt,
    /// `type items;`, `var items;` or `val items;`
    Declaration,
    /// `!name = e`
    Declarator,
}

/// A statement.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the view that it holds")]
pub enum Stmt<'a> {
    Block(Block<'a>),
    Return(ReturnStmt<'a>),
    Break(Node<'a>),
    Continue(Node<'a>),
    Empty(Node<'a>),
    Expr(ExprStmt<'a>),
    If(IfStmt<'a>),
    Loop(LoopStmt<'a>),
    Switch(SwitchStmt<'a>),
    Struct(StructStmt<'a>),
    Declaration(Declaration<'a>),
}

impl<'a> Stmt<'a> {
    #[inline]
    pub(super) fn cast(element: Element<'a>) -> Option<Self> {
        let node = element.node()?;
        Some(match node.kind() {
            SyntaxKind::Block => Self::Block(Block(node)),
            SyntaxKind::ReturnStmt => Self::Return(ReturnStmt(node)),
            SyntaxKind::BreakStmt => Self::Break(node),
            SyntaxKind::ContinueStmt => Self::Continue(node),
            SyntaxKind::EmptyStmt => Self::Empty(node),
            SyntaxKind::ExprStmt => Self::Expr(ExprStmt(node)),
            SyntaxKind::IfStmt => Self::If(IfStmt(node)),
            SyntaxKind::WhileStmt | SyntaxKind::DoStmt | SyntaxKind::ForStmt => Self::Loop(LoopStmt(node)),
            SyntaxKind::SwitchStmt => Self::Switch(SwitchStmt(node)),
            SyntaxKind::StructStmt => Self::Struct(StructStmt(node)),
            SyntaxKind::Declaration => Self::Declaration(Declaration(node)),
            _ => return None,
        })
    }

    /// The untyped node.
    #[inline]
    pub fn node(self) -> Node<'a> {
        match self {
            Self::Block(Block(node))
            | Self::Return(ReturnStmt(node))
            | Self::Break(node)
            | Self::Continue(node)
            | Self::Empty(node)
            | Self::Expr(ExprStmt(node))
            | Self::If(IfStmt(node))
            | Self::Loop(LoopStmt(node))
            | Self::Switch(SwitchStmt(node))
            | Self::Struct(StructStmt(node))
            | Self::Declaration(Declaration(node)) => node,
        }
    }
}

impl<'a> Block<'a> {
    /// The statements, in order.
    pub fn statements(self) -> impl Iterator<Item = Stmt<'a>> {
        self.0.statements()
    }
}

impl<'a> ReturnStmt<'a> {
    /// What is returned.
    pub fn value(self) -> Option<Expr<'a>> {
        self.0.expressions().next()
    }
}

impl<'a> ExprStmt<'a> {
    /// The expression.
    pub fn value(self) -> Option<Expr<'a>> {
        self.0.expressions().next()
    }
}

impl<'a> IfStmt<'a> {
    /// Each arm, with its condition. A final `else` has none.
    pub fn arms(self) -> impl Iterator<Item = (Option<Expr<'a>>, Stmt<'a>)> {
        let mut condition = None;
        self.0.children().filter_map(move |child| {
            condition = Expr::cast(child).or(condition);
            Stmt::cast(child).map(|body| (condition.take(), body))
        })
    }
}

impl<'a> LoopStmt<'a> {
    /// Whether the body runs before the first test, as in `do`.
    pub fn tests_last(self) -> bool {
        self.0.kind() == SyntaxKind::DoStmt
    }

    /// The first clause of a `for`.
    pub fn initializer(self) -> Option<Stmt<'a>> {
        self.is_for().then(|| self.0.statements().next()).flatten()
    }

    /// The test.
    pub fn condition(self) -> Option<Expr<'a>> {
        self.0.children().take_while(|child| child.kind() != SyntaxKind::Semicolon).find_map(Expr::cast)
    }

    /// The last clause of a `for`.
    pub fn step(self) -> Option<Expr<'a>> {
        self.0.after(SyntaxKind::Semicolon).find_map(Expr::cast)
    }

    /// The statement that is repeated.
    pub fn body(self) -> Option<Stmt<'a>> {
        self.0.statements().nth(self.is_for().into())
    }

    fn is_for(self) -> bool {
        self.0.kind() == SyntaxKind::ForStmt
    }
}

impl<'a> SwitchStmt<'a> {
    /// The value that chooses the arm.
    pub fn value(self) -> Option<Expr<'a>> {
        self.0.expressions().next()
    }

    /// The arms, in order.
    pub fn arms(self) -> impl Iterator<Item = SwitchArm<'a>> {
        self.0.nodes(SyntaxKind::SwitchArm).map(SwitchArm)
    }
}

impl<'a> SwitchArm<'a> {
    /// The keys after `case`. A `default` arm has none.
    pub fn keys(self) -> impl Iterator<Item = Expr<'a>> {
        self.0.expressions()
    }

    /// The statement after the arrow.
    pub fn body(self) -> Option<Stmt<'a>> {
        self.0.statements().next()
    }
}

impl<'a> StructStmt<'a> {
    /// The struct's own name, without those of the structs around it.
    pub fn name(self) -> Option<Token<'a>> {
        self.0.token(SyntaxKind::Name)
    }

    /// The statements between the braces.
    pub fn body(self) -> Option<Block<'a>> {
        self.0.nodes(SyntaxKind::Block).next().map(Block)
    }
}

impl<'a> Declaration<'a> {
    /// The written type. `var` and `val` have none.
    pub fn ty(self) -> Option<Type<'a>> {
        self.0.children().next().and_then(Type::cast)
    }

    /// Whether it starts with `val`.
    pub fn is_val(self) -> bool {
        self.0.children().next().is_some_and(|first| first.kind() == SyntaxKind::Val)
    }

    /// The variables.
    pub fn declarators(self) -> impl Iterator<Item = Declarator<'a>> {
        self.0.nodes(SyntaxKind::Declarator).map(Declarator)
    }

    /// The dotted name `a` of a statement such as `a ? b;` or `a ? b = 1;`.
    ///
    /// If `a` starts with a variable, the statement is a conditional expression. Else it declares `b`.
    pub fn may_be_conditional(self) -> Option<NamedType<'a>> {
        let Type::Nullable(nullable) = self.ty()? else { return None };
        let Type::Named(name) = nullable.inner()? else { return None };
        name.primitive().is_none().then_some(name)
    }

    /// The `c` of `a ? b = 1 : c;`, which only a conditional expression may have.
    pub fn otherwise(self) -> Option<Expr<'a>> {
        self.0.after(SyntaxKind::Colon).find_map(Expr::cast)
    }
}

impl<'a> Declarator<'a> {
    /// Whether a `!` stands before the name.
    pub fn has_bang(self) -> bool {
        self.0.children().next().is_some_and(|first| first.kind() == SyntaxKind::Bang)
    }

    /// The variable's name.
    pub fn name(self) -> Option<Token<'a>> {
        self.0.token(SyntaxKind::Name)
    }

    /// The expression after `=`.
    pub fn initializer(self) -> Option<Expr<'a>> {
        self.0.after(SyntaxKind::Eq).find_map(Expr::cast)
    }
}
