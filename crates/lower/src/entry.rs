//! The ways into a module: a library's exports, and the `main` that runs a script.

use shoal_ir_graph::{
    BinaryOp, BuildError, Builder, Collection, FuncId, Linkage, Module, Signature, Type as Machine, UnaryOp, Value,
};
use shoal_sema::{Constant, Type};

use crate::unit::{Definition, Unit};
use crate::{Entry, MAIN, Options, PRINTING_MAIN, ahead};

pub(crate) fn build(unit: &mut Unit<'_>, module: &mut Module, options: &Options) -> Result<(), BuildError> {
    let (program, entry) = (unit.program, options.entry);
    let is_library = program.is_library() && matches!(entry, Entry::Object | Entry::Any);
    if is_library {
        program.exports().for_each(|(variable, function)| unit.export(module, variable, function));
    }
    let names: &[&str] = match entry {
        Entry::Object if is_library => &[],
        Entry::Main | Entry::Object => &[MAIN],
        Entry::PrintingMain => &[PRINTING_MAIN],
        Entry::Any => &[MAIN, PRINTING_MAIN],
    };
    let mains: Vec<FuncId> = names.iter().map(|name| unit.entry_point(module, name)).collect();
    if !mains.is_empty() {
        unit.function(module, Definition::Function(program.script()));
    }
    ahead::build(unit, module, options.threads);
    unit.define_all(module)?;

    // A program that never touches C has no output to flush.
    let flushes = unit.has_imports();
    for (&name, id) in names.iter().zip(mains) {
        main(unit, Builder::new(module, id), name == PRINTING_MAIN, flushes)?;
    }
    if flushes {
        let hook = module.declare("sys.beforeTrap", Signature::default(), Linkage::Local);
        module.set_trap_hook(hook);
        let mut b = Builder::new(module, hook);
        call_runtime(unit, &mut b, "flushQuietly", &[]);
        b.ret(None);
        b.finish()?;
    }
    unit.define_all(module)?;
    module.set_collection(Collection::default().private(!unit.shares_references));
    unit.callbacks.define(module)
}

fn main(unit: &mut Unit<'_>, mut b: Builder<'_>, prints: bool, flushes: bool) -> Result<(), BuildError> {
    let (count, words) = (b.param(0), b.param(1));
    let command_line =
        [b.convert(UnaryOp::Sext, Machine::I64, count), b.convert(UnaryOp::PtrToInt, Machine::I64, words)];
    let arg = call_runtime(unit, &mut b, "start", &command_line);
    let result = call(unit, &mut b, Definition::Function(unit.program.script()), &[arg]);
    let mut status = b.int(Machine::I32, 0);
    match (unit.program.result_type(unit.program.script()), prints) {
        (Type::INT, true) => _ = call_runtime(unit, &mut b, "printlnInt", &[result]),
        (Type::FLT, true) => _ = call_runtime(unit, &mut b, "printlnFlt", &[result]),
        (_, true) => {
            let truth = b.truth(result);
            let is_object = b.convert(UnaryOp::Zext, Machine::I64, truth);
            call_runtime(unit, &mut b, "printlnReference", &[is_object]);
        }
        (Type::INT | Type::FLT, false) => {
            let whole = crate::numbers::convert(&mut b, result, shoal_sema::Number::I64);
            let (low, mask) = (b.convert(UnaryOp::Trunc, Machine::I32, whole), b.int(Machine::I32, 0xFF));
            status = b.binary(BinaryOp::And, low, mask);
        }
        // The low byte of an address would differ from run to run.
        (_, false) => {}
    }
    if prints || flushes {
        call_runtime(unit, &mut b, "flushAhead", &[]);
    }
    b.ret(Some(status));
    b.finish()
}

fn call_runtime(unit: &mut Unit<'_>, b: &mut Builder<'_>, name: &str, arguments: &[Value]) -> Value {
    let variable = unit.program.built_in(&format!("sys._runtime.{name}"));
    let Some(Constant::Function(function)) = variable.and_then(|variable| unit.program.constant(variable)) else {
        panic!("the program was checked without the runtime's `{name}`");
    };
    call(unit, b, Definition::Function(function), arguments)
}

fn call(unit: &mut Unit<'_>, b: &mut Builder<'_>, callee: Definition, arguments: &[Value]) -> Value {
    let callee = unit.function(b.module(), callee);
    b.call(callee, arguments).expect("every Simple function has a result")
}
