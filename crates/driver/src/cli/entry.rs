//! Where a program starts.
//!
//! A module's entry is its function `main`. It takes C's `argc` and `argv`, or one integer, or nothing. A front end that
//! prints results in its own way also exports `main.print`, which `--print` starts instead.

use std::ffi::OsString;

use shoal::ir::{Address, AliasClass, BuildError, Builder, Cond, FuncId, Linkage, Module, Signature, Type, UnaryOp};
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
    module.rename(entry, "main.body");
    module.set_linkage(entry, Linkage::Local);
    wrap(module, entry).map_err(Failure::error)
}

fn wrap(module: &mut Module, entry: FuncId) -> Result<(), BuildError> {
    let params = module.function(entry).signature().params().to_vec();
    let strtoll = module.find_function("strtoll").filter(|&known| module.function(known).linkage() == Linkage::Import);
    let signature = Signature::new([Type::Ptr, Type::Ptr, Type::I32], Some(Type::I64));
    let strtoll = strtoll.unwrap_or_else(|| module.declare("strtoll", signature, Linkage::Import));
    let main = module.declare(MAIN, c_main(), Linkage::Export);

    let mut b = Builder::new(module, main);
    let (count, words, zero) = (b.param(0), b.param(1), b.zero(Type::I64));
    let arguments = match params[..] {
        [] => Vec::new(),
        [ty] => {
            let (arg, one, ten, end) =
                (b.variable_with("arg", zero), b.int(Type::I32, 1), b.int(Type::I32, 10), b.stack_slot(8, 8));
            let is_given = b.compare(Cond::Slt, one, count);
            b.begin_if(is_given);
            let word = b.load(Type::Ptr, Address::new(words, AliasClass::ANY).offset(8));
            let number = b.call(strtoll, &[word, end, ten]).unwrap_or(zero);
            let end = b.load(Type::Ptr, Address::new(end, AliasClass::ANY));
            let has_more = b.load(Type::I8, Address::new(end, AliasClass::ANY));
            let number = b.select(has_more, zero, number);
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

/// The first word after the file if that is an integer, else 0.
pub(crate) fn arg(words: &[OsString]) -> i64 {
    words.get(1).and_then(|word| word.to_str()?.parse().ok()).unwrap_or(0)
}

fn c_main() -> Signature {
    Signature::new(C_PARAMS, Some(Type::I32))
}

fn defined(module: &Module, name: &str) -> Option<FuncId> {
    module.find_function(name).filter(|&func| module.graph(func).is_some())
}
