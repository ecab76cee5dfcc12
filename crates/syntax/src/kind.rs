//! The kinds of tokens and nodes.

macro_rules! kinds {
    (fixed { $($fixed:ident $text:literal)* } other { $($(#[$doc:meta])* $other:ident,)* }) => {
        /// What a token or a node is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum SyntaxKind {
            $(#[doc = concat!("`", $text, "`")] $fixed,)*
            $($(#[$doc])* $other,)*
        }

        impl SyntaxKind {
            pub(crate) const ALL: &[SyntaxKind] = &[$(Self::$fixed,)* $(Self::$other,)*];

            /// The spelling of a token that has only one.
            pub fn text(self) -> Option<&'static str> {
                match self {
                    $(Self::$fixed => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    fixed {
        LParen "(" RParen ")" LBrace "{" RBrace "}" LBracket "[" RBracket "]"
        Semicolon ";" Comma "," Dot "." Question "?" Colon ":" Hash "#" Arrow "->" Bang "!" Tilde "~"
        Plus "+" Minus "-" Star "*" Slash "/" Percent "%" PlusPlus "++" MinusMinus "--"
        Amp "&" Pipe "|" Caret "^" Shl "<<" Shr ">>" UShr ">>>" AmpAmp "&&" PipePipe "||"
        EqEq "==" BangEq "!=" Less "<" LessEq "<=" Greater ">" GreaterEq ">="
        Eq "=" PlusEq "+=" MinusEq "-=" StarEq "*=" SlashEq "/=" PercentEq "%="
        AmpEq "&=" PipeEq "|=" CaretEq "^=" ShlEq "<<=" ShrEq ">>=" UShrEq ">>>="
        Break "break" Continue "continue" Else "else" False "false" For "for" If "if" New "new" Null "null"
        Return "return" Struct "struct" True "true" Val "val" Var "var" While "while"
        Do "do" Switch "switch" Case "case" Default "default"
    }
    other {
        /// An identifier. The parser turns some into the contextual keywords `do`, `switch`, `case` and `default`.
        Name,
        /// The name of a number type.
        Primitive,
        /// An integer literal.
        Integer,
        /// A float literal.
        Float,
        /// A character literal.
        Char,
        /// A string literal.
        Text,
        /// Bytes up to and including space.
        Whitespace,
        /// A comment, or the `#!` line.
        Comment,
        /// Characters that start no token.
        Unknown,
        /// The end of the text. It is in no tree.
        End,
        /// A whole file.
        File,
        /// Tokens that the parser skipped.
        Error,
        /// `{ statements }`
        Block,
        /// `return e;`
        ReturnStmt,
        /// `break;`
        BreakStmt,
        /// `continue;`
        ContinueStmt,
        /// `;` or `#showGraph;`
        EmptyStmt,
        /// `e;`
        ExprStmt,
        /// `if (c) s`, with all its `else if` arms and its `else`.
        IfStmt,
        /// `while (c) s`
        WhileStmt,
        /// `do s while (c);`
        DoStmt,
        /// `for (init; c; step) s`
        ForStmt,
        /// `switch (e) { arms }`
        SwitchStmt,
        /// `case keys -> s` or `default -> s`
        SwitchArm,
        /// `struct S { statements };`
        StructStmt,
        /// `type items;`
        Declaration,
        /// `!name = e`
        Declarator,
        /// A number type, or a dotted name.
        NamedType,
        /// `T?`
        NullableType,
        /// `T[]` or `T[~]`
        ArrayType,
        /// `{A B -> R}`
        FunctionType,
        /// `(e)`
        ParenExpr,
        /// Operands with operators of one precedence between them.
        ChainExpr,
        /// `place = e` or `place += e`
        AssignExpr,
        /// `c ? a : d ? b : e`
        ConditionalExpr,
        /// `-e`, `!e`, `~e`, `++e` or `--e`
        PrefixExpr,
        /// `e++`, `e--` or `e#`
        PostfixExpr,
        /// `e.name`
        FieldExpr,
        /// `e[i]`
        IndexExpr,
        /// `e(arguments)`
        CallExpr,
        /// `int(e)`
        ConvertExpr,
        /// `[elements]`
        ArrayExpr,
        /// `new T`, `new T { statements }` or `new T[n]`
        NewExpr,
        /// `{ parameters -> statements }`
        FunctionExpr,
        /// `type name`
        Parameter,
    }
}

impl SyntaxKind {
    /// Whether this is white space or a comment.
    #[inline]
    pub fn is_trivia(self) -> bool {
        matches!(self, Self::Whitespace | Self::Comment)
    }

    /// How tightly a binary operator binds, from 1 for `&&` and `||` upward.
    pub(crate) fn precedence(self) -> Option<u8> {
        Some(match self {
            Self::AmpAmp | Self::PipePipe => 1,
            Self::Amp | Self::Pipe | Self::Caret => 2,
            Self::EqEq | Self::BangEq => 3,
            Self::Less | Self::LessEq | Self::Greater | Self::GreaterEq => 4,
            Self::Shl | Self::Shr | Self::UShr => 5,
            Self::Plus | Self::Minus => 6,
            Self::Star | Self::Slash | Self::Percent => 7,
            _ => return None,
        })
    }

    pub(crate) fn is_assignment(self) -> bool {
        (Self::Eq..=Self::UShrEq).contains(&self)
    }

    pub(crate) fn is_reserved_word(self) -> bool {
        (Self::Break..=Self::While).contains(&self) || self == Self::Primitive
    }

    #[inline]
    pub(crate) fn is_literal(self) -> bool {
        matches!(self, Self::Integer | Self::Float | Self::Char | Self::Text | Self::True | Self::False | Self::Null)
    }

    #[inline]
    pub(crate) fn from_raw(raw: rowan::SyntaxKind) -> Self {
        Self::ALL[usize::from(raw.0)]
    }

    pub(crate) fn to_raw(self) -> rowan::SyntaxKind {
        rowan::SyntaxKind(self as u16)
    }
}

/// Simple, as a rowan language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Simple {}

impl rowan::Language for Simple {
    type Kind = SyntaxKind;

    fn kind_from_raw(raw: rowan::SyntaxKind) -> SyntaxKind {
        SyntaxKind::from_raw(raw)
    }

    fn kind_to_raw(kind: SyntaxKind) -> rowan::SyntaxKind {
        kind.to_raw()
    }
}
