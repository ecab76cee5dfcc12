//! The names that a generated header cannot use, if it is to compile as C and as C++.

/// The keywords of C23, C++26 and their GNU dialects.
const KEYWORDS: &str = "_Accum _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Countof _Decimal128 _Decimal32 \
    _Decimal64 _ExtInt _Float128 _Float128x _Float16 _Float32 _Float32x _Float64 _Float64x _Fract _Generic _Imaginary \
    _Nonnull _Noreturn _Null_unspecified _Nullable _Nullable_result _Pragma _Sat _Static_assert _Thread_local alignas \
    alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl \
    concept const const_cast consteval constexpr constinit continue contract_assert decltype default delete do double \
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace \
    new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires \
    restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local \
    throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor \
    xor_eq";

/// What compilers predefine, and what the headers that nearly every file includes define.
const MACROS: &str = "EOF NULL assert complex errno linux offsetof stderr stdin stdout unix";

/// Whether a parameter or a field cannot have this name. With enough `_` after it, any name is free.
///
/// ```
/// use shoal_source::is_reserved_in_c;
///
/// assert!(is_reserved_in_c("class") && is_reserved_in_c("SIZE_MAX") && is_reserved_in_c("_Bool"));
/// assert!(!is_reserved_in_c("class_") && !is_reserved_in_c("SIZE") && !is_reserved_in_c("_Node"));
/// ```
pub fn is_reserved_in_c(name: &str) -> bool {
    let is_listed = KEYWORDS.split(' ').chain(MACROS.split(' ')).any(|word| word == name);
    is_listed || is_from_stdint(name) || is_internal(name)
}

/// Whether a function, a type or a constant cannot have this name.
pub fn is_reserved_globally_in_c(name: &str) -> bool {
    is_reserved_in_c(name) || name == "std"
}

/// The types and limits of `<stdint.h>`, which every header includes.
fn is_from_stdint(name: &str) -> bool {
    let Some((stem, suffix)) = name.rsplit_once('_') else { return false };
    let is_integer = stem.trim_start_matches('U').starts_with("INT");
    let has_limits = ["PTRDIFF", "SIG_ATOMIC", "SIZE", "WCHAR", "WINT"].contains(&stem);
    match suffix {
        "t" => true,
        "MAX" | "MIN" => has_limits || stem.contains("INT"),
        "WIDTH" => has_limits || is_integer,
        "C" => is_integer,
        _ => false,
    }
}

/// The shapes that compilers and C libraries give to their own names: `__int128`, `__LINE__`, `_STDINT_H`.
fn is_internal(name: &str) -> bool {
    let final_underscores = name.len() - name.trim_end_matches('_').len();
    let is_macro = name.starts_with('_') && name.len() > 3 && !name.contains(char::is_lowercase);
    (name.starts_with("__") || is_macro) && matches!(final_underscores, 0 | 2)
}
