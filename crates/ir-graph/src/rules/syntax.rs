//! The macros that turn the text of rules into constant [`Rule`](super::Rule)s.

use super::Term;

/// A slice of rules, each written so, with the parts in brackets optional:
///
/// ```text
/// [#[early] or #[late]] NAME [for op in [A, B]]: PATTERN [if CONDITION][,] [when BENEFIT] => RESULT;
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! rules {
    // Each step moves tokens into the rule being read: {its start} [its conditions] [its result].
    (@next [$($done:expr,)*]) => { &[$($done),*] };
    (@next $done:tt $(#[doc = $doc:literal])+ $name:ident $($rest:tt)*) => { $crate::rules!(@next $done $name $($rest)*) };
    (@next $done:tt #[doc = $doc:literal] $($rest:tt)*) => { $crate::rules!(@next $done $($rest)*) };
    (@next $done:tt $(#[$phase:ident])? $name:ident $(for op in [$($member:ident),+])?: $head:ident $operands:tt $($rest:tt)*) => {
        $crate::rules!(@guards $done {[$($phase)?] $name [$($($member)+)?] $head $operands} [] $($rest)*)
    };
    (@guards $done:tt $start:tt [$(if $($condition:tt)+)?] $(,)? when $($rest:tt)*) => {
        $crate::rules!(@benefit $done $start [$($($condition)+)?] [] $($rest)*)
    };
    (@guards $done:tt $start:tt [$(if $($condition:tt)+)?] => $($rest:tt)*) => {
        $crate::rules!(@result $done $start [$($($condition)+)?] [] [] $($rest)*)
    };
    (@guards $done:tt $start:tt [$($read:tt)*] $next:tt $($rest:tt)*) => {
        $crate::rules!(@guards $done $start [$($read)* $next] $($rest)*)
    };
    (@benefit $done:tt $start:tt $condition:tt $benefit:tt => $($rest:tt)*) => {
        $crate::rules!(@result $done $start $condition $benefit [] $($rest)*)
    };
    (@benefit $done:tt $start:tt $condition:tt [$($read:tt)*] $next:tt $($rest:tt)*) => {
        $crate::rules!(@benefit $done $start $condition [$($read)* $next] $($rest)*)
    };
    (@result [$($done:tt)*] {$phase:tt $name:ident [$($member:ident)*] $($pattern:tt)+} $condition:tt $benefit:tt $result:tt ; $($rest:tt)*) => {
        $crate::rules!(@next [$($done)* $crate::rules::Rule {
            counter: concat!("rule ", stringify!($name)),
            phase: $crate::rules!(@phase $phase),
            family: &[$($crate::rules::words::$member),*],
            pattern: $crate::rule_term!($($pattern)+),
            condition: $crate::rules!(@optional $condition),
            benefit: $crate::rules!(@optional $benefit),
            result: $crate::rule_term!(@group $result),
        },] $($rest)*)
    };
    (@result $done:tt $start:tt $condition:tt $benefit:tt [$($read:tt)*] $next:tt $($rest:tt)*) => {
        $crate::rules!(@result $done $start $condition $benefit [$($read)* $next] $($rest)*)
    };
    (@phase []) => { $crate::rules::Phase::Main };
    (@phase [early]) => { $crate::rules::Phase::Early };
    (@phase [late]) => { $crate::rules::Phase::Late };
    (@optional []) => { None };
    (@optional $term:tt) => { Some($crate::rule_term!(@group $term)) };
    (@$($unread:tt)*) => { compile_error!("a rule is `name: pattern if condition, when benefit => result;`") };
    ($($text:tt)*) => { $crate::rules!(@next [] $($text)*) };
}

/// One [`Term`]. The operators bind as in Rust, and mean what they do on an `i64` that wraps.
#[doc(hidden)]
#[macro_export]
macro_rules! rule_term {
    (@group [$($term:tt)+]) => { $crate::rule_term!($($term)+) };
    (@apply $head:expr, $($operand:tt)*) => { $crate::rules::Term::Apply($head, &[$($crate::rule_term!(@group $operand)),*]) };
    (@word $word:ident $($operand:tt)*) => { $crate::rule_term!(@apply $crate::rules::words::$word, $($operand)*) };

    (@operands $word:ident [$($done:tt)*] $last:tt) => { $crate::rule_term!(@word $word $($done)* $last) };
    (@operands $word:ident [$($done:tt)*] $read:tt , $($rest:tt)*) => { $crate::rule_term!(@operands $word [$($done)* $read] [] $($rest)*) };
    (@operands $word:ident $done:tt [$($read:tt)*] $next:tt $($rest:tt)*) => { $crate::rule_term!(@operands $word $done [$($read)* $next] $($rest)*) };

    // Looks for an operator of one level, and failing that, of the next tighter one.
    (@either $left:tt || $($right:tt)+) => { $crate::rule_term!(@apply $crate::rules::Head::Either, $left [$($right)+]) };
    (@either [$($all:tt)+]) => { $crate::rule_term!(@both [] $($all)+) };
    (@both $left:tt && $($right:tt)+) => { $crate::rule_term!(@apply $crate::rules::Head::Both, $left [$($right)+]) };
    (@both [$($all:tt)+]) => { $crate::rule_term!(@order [] $($all)+) };
    (@order $left:tt == $($right:tt)+) => { $crate::rule_term!(@word eq $left [$($right)+]) };
    (@order $left:tt != $($right:tt)+) => { $crate::rule_term!(@word ne $left [$($right)+]) };
    (@order $left:tt < $($right:tt)+) => { $crate::rule_term!(@word slt $left [$($right)+]) };
    (@order $left:tt <= $($right:tt)+) => { $crate::rule_term!(@word sle $left [$($right)+]) };
    (@order $left:tt > $($right:tt)+) => { $crate::rule_term!(@word slt [$($right)+] $left) };
    (@order $left:tt >= $($right:tt)+) => { $crate::rule_term!(@word sle [$($right)+] $left) };
    (@order [$($all:tt)+]) => { $crate::rule_term!(@mask [] $($all)+) };
    (@mask $left:tt & $($right:tt)+) => { $crate::rule_term!(@word and $left [$($right)+]) };
    (@mask [$($all:tt)+]) => { $crate::rule_term!(@shift [] $($all)+) };
    (@shift $left:tt << $word:tt $(($($operands:tt)+))?) => { $crate::rule_term!(@word shl $left [$word $(($($operands)+))?]) };
    (@shift $left:tt >> $word:tt $(($($operands:tt)+))?) => { $crate::rule_term!(@word sar $left [$word $(($($operands)+))?]) };
    (@shift [$($all:tt)+]) => { $crate::rule_term!(@sum [] $($all)+) };
    (@sum $left:tt + $($right:tt)+) => { $crate::rule_term!(@word iadd $left [$($right)+]) };
    (@sum [$($left:tt)+] - $word:tt $(($($operands:tt)+))?) => { $crate::rule_term!(@word isub [$($left)+] [$word $(($($operands)+))?]) };
    (@sum [! $word:tt $(($($operands:tt)+))?]) => { $crate::rule_term!(@word xor [$word $(($($operands)+))?] [-1]) };
    (@sum [$($all:tt)+]) => { compile_error!(concat!("this term needs parentheses: ", stringify!($($all)+))) };
    (@$level:ident [$($left:tt)*] $next:tt $($rest:tt)*) => { $crate::rule_term!(@$level [$($left)* $next] $($rest)*) };

    (const $($number:tt)+) => { $crate::rules::Term::Constant(&$crate::rule_term!($($number)+)) };
    (test $name:ident) => { $crate::rules::Term::Test($crate::rules::words::$name) };
    ($name:ident @ $($pattern:tt)+) => { $crate::rules::Term::Named($crate::rules::words::$name, &$crate::rule_term!($($pattern)+)) };
    ($name:ident) => { $crate::rules::Term::Variable($crate::rules::words::$name) };
    ($word:ident($($operands:tt)+)) => { $crate::rule_term!(@operands $word [] [] $($operands)+) };
    (($($term:tt)+)) => { $crate::rule_term!($($term)+) };
    (- $name:ident) => { $crate::rule_term!(0 - $name) };
    ($number:literal) => { const { $crate::rules::Term::literal(stringify!($number), $number as f64) } };
    ($($term:tt)+) => { $crate::rule_term!(@either [] $($term)+) };
}

impl Term {
    /// The constant that is spelled `text`, and has `value`: a float if it has a point. A larger integer than a double
    /// holds exactly is better computed.
    pub const fn literal(text: &str, value: f64) -> Self {
        let mut rest = text.as_bytes();
        while let [first, others @ ..] = rest {
            if *first == b'.' {
                return Term::Float(value);
            }
            rest = others;
        }
        Term::Int(value as i64)
    }
}
