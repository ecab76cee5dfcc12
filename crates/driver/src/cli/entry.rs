//! Where a program starts.
//!
//! A module's entry is its function `main`. It takes C's `argc` and `argv`, or one integer, or nothing. A front end that
//! prints results in its own way also exports `main.print`, which `--print` starts instead.

use std::ffi::OsString;

use shoal::ir::{
    Address, AliasClass, BinaryOp, BuildError, Builder, Cond, FuncId, Linkage, Module, Signature, Type, UnaryOp, Value,
};
use shoal_lower::{MAIN, PRINTING_MAIN};

use crate::failure::{Failure, Outcome};

const C_PARAMS: [Type; 2] = [Type::I32, Type::Ptr];

/// The function to run, and whether it prints its own result.
pub(crate) fn find(module: &Module, prints: bool) -> Outcome<(FuncId, bool)> {
    if let Some(entry) = defined(module, PRINTING_MAIN).filter(|&entry| prints && takes_words(module, entry)) {
        return Ok((entry, true));
    }
    let entry = defined(module, MAIN)
        .ok_or_else(|| Failure::error("there is nothing to run: this is a library, with no `main`"))?;
    match module.function(entry).signature().params() {
        [] => Ok((entry, false)),
        [only] if only.is_int() => Ok((entry, false)),
        _ if takes_words(module, entry) => Ok((entry, false)),
        _ => Err(Failure::error("`main` must take nothing, one integer, or C's (i32, ptr)")),
    }
}

fn takes_words(module: &Module, entry: FuncId) -> bool {
    module.function(entry).signature().params() == C_PARAMS
}

/// Exports `entry`, and lets the optimizer drop the other way in.
pub(crate) fn keep_only(module: &mut Module, entry: FuncId) {
    for func in module.graphs().map(|(func, _)| func).collect::<Vec<_>>() {
        let is_rival = [MAIN, PRINTING_MAIN].contains(&module.function(func).name());
        if func == entry || is_rival {
            module.set_linkage(func, if func == entry { Linkage::Export } else { Linkage::Local });
        }
    }
}

/// Leaves out the printing entry, which only `run` and `eval` use.
pub(crate) fn hide_print(module: &mut Module) {
    if let Some(entry) = defined(module, PRINTING_MAIN) {
        module.set_linkage(entry, Linkage::Local);
    }
}

/// Whether the module exports a `main` that C's start-up code can call.
pub(crate) fn has_c_main(module: &Module) -> bool {
    defined(module, MAIN).is_some_and(|main| {
        module.function(main).linkage() == Linkage::Export && *module.function(main).signature() == c_main()
    })
}

/// Gives the module a `main` of C's kind, which calls the one that it has.
pub(crate) fn add_c_main(module: &mut Module) -> Outcome {
    let (entry, _) = find(module, false)?;
    keep_only(module, entry);
    if has_c_main(module) {
        return Ok(());
    }
    let source_name = module.function(entry).source_name().map(str::to_owned);
    module.rename(entry, "main.body");
    module.set_source_name(entry, source_name.as_deref());
    module.set_linkage(entry, Linkage::Local);
    wrap(module, entry).map_err(Failure::error)
}

fn wrap(module: &mut Module, entry: FuncId) -> Result<(), BuildError> {
    let params = module.function(entry).signature().params().to_vec();
    let parse = define_parse(module)?;
    let main = module.declare(MAIN, c_main(), Linkage::Export);
    module.set_source_name(main, None);

    let mut b = Builder::new(module, main);
    let (count, words, zero) = (b.param(0), b.param(1), b.zero(Type::I64));
    let arguments = match params[..] {
        [] => Vec::new(),
        [ty] => {
            let (arg, one) = (b.variable_with("arg", zero), b.int(Type::I32, 1));
            let is_given = b.compare(Cond::Slt, one, count);
            b.begin_if(is_given);
            let word = b.load(Type::Ptr, Address::new(words, AliasClass::ANY).offset(8));
            let number = b.call(parse, &[word]).unwrap_or(zero);
            b.assign(arg, number);
            b.end_if();
            let arg = b.read(arg);
            vec![b.convert(UnaryOp::Trunc, ty, arg)]
        }
        _ => vec![count, words],
    };
    let result = b.call(entry, &arguments).filter(|&result| b.type_of(result).is_int()).unwrap_or(zero);
    let low_byte = b.convert(UnaryOp::Trunc, Type::I8, result);
    let status = b.convert(UnaryOp::Zext, Type::I32, low_byte);
    b.ret(Some(status));
    b.finish()
}

/// Defines a function that reads a C string as [`arg`] does. C's `strtoll` would take spaces, and numbers too large.
fn define_parse(module: &mut Module) -> Result<FuncId, BuildError> {
    let parse = module.declare("main.arg", Signature::new([Type::Ptr], Some(Type::I64)), Linkage::Local);
    let mut b = Builder::new(module, parse);
    let [zero, one, ten, least_tenth] = [0, 1, 10, i64::MIN / 10].map(|value| b.int(Type::I64, value));
    let [plus, minus, first_digit] = [b'+', b'-', b'0'].map(|byte| b.int(Type::I64, byte.into()));
    let word = Address::new(b.param(0), AliasClass::ANY);
    let byte_at = |b: &mut Builder<'_>, index: Value| {
        let byte = b.load(Type::I8, word.index(index, 1));
        b.convert(UnaryOp::Zext, Type::I64, byte)
    };
    let give_zero_if = |b: &mut Builder<'_>, cond, left, right| {
        let holds = b.compare(cond, left, right);
        b.begin_if(holds);
        b.ret(Some(zero));
        b.end_if();
    };
    let sign = byte_at(&mut b, zero);
    let (is_plus, is_minus) = (b.compare(Cond::Eq, sign, plus), b.compare(Cond::Eq, sign, minus));
    let has_sign = b.binary(BinaryOp::Or, is_plus, is_minus);
    let start = b.select(has_sign, one, zero);
    // Counting downward reaches the least integer, which has no positive twin.
    let (index, negated) = (b.variable_with("index", start), b.variable_with("negated", zero));

    let (head, body, end) = (b.loop_header(), b.block(), b.block());
    b.jump(head);
    b.switch_to(head);
    let (at, so_far) = (b.read(index), b.read(negated));
    let byte = byte_at(&mut b, at);
    b.branch(byte, body, end);
    b.switch_to(body);
    let digit = b.binary(BinaryOp::Sub, byte, first_digit);
    give_zero_if(&mut b, Cond::Ule, ten, digit);
    give_zero_if(&mut b, Cond::Slt, so_far, least_tenth);
    let shifted = b.binary(BinaryOp::Mul, so_far, ten);
    let (longer, next) = (b.binary(BinaryOp::Sub, shifted, digit), b.binary(BinaryOp::Add, at, one));
    give_zero_if(&mut b, Cond::Slt, zero, longer);
    b.assign(negated, longer);
    b.assign(index, next);
    b.jump(head);
    b.seal(head);

    b.switch_to(end);
    let positive = b.binary(BinaryOp::Sub, zero, so_far);
    let is_too_large = b.compare(Cond::Slt, positive, zero);
    let positive = b.select(is_too_large, zero, positive);
    let number = b.select(is_minus, so_far, positive);
    b.ret(Some(number));
    b.finish().map(|()| parse)
}

/// The first word after the file if that is an integer, else 0.
pub(crate) fn arg(words: &[OsString]) -> i64 {
    words.get(1).and_then(|word| word.to_str()?.parse().ok()).unwrap_or(0)
}

pub(crate) fn c_main() -> Signature {
    Signature::new(C_PARAMS, Some(Type::I32))
}

pub(crate) fn defined(module: &Module, name: &str) -> Option<FuncId> {
    module.find_function(name).filter(|&func| module.graph(func).is_some())
}
