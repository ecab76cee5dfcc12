//! What a long-lived host pays for each one-line module, and for each call, beside Cranelift's JIT.
//!
//! Each row is measured in a process of its own. The time covers building, verifying, compiling and loading.

use std::error::Error;
use std::hint::black_box;
use std::process::Command;

use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module as _;
use shoal::Compiler;
use shoal::codegen::{Jit, LoadOptions, Loaded};
use shoal::ir::{BinaryOp, Builder, FuncId, Linkage, Module, Signature, Type};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Function = extern "C" fn(i64) -> i64;

const ROWS: [&str; 3] = ["shoal", "cranelift, one JITModule", "cranelift, a JITModule each"];
const MODULES: i64 = 100_000;
/// Cranelift takes a page for each, and a mapping of its own for each that can be freed.
const CRANELIFT_MODULES: i64 = 10_000;
const CALLS: i64 = 20_000_000;

fn main() -> Outcome {
    match std::env::args().nth(1).and_then(|row| ROWS.iter().position(|&name| name == row)) {
        Some(0) => measure_shoal(),
        Some(1) => {
            let mut jit = new_cranelift()?;
            measure(ROWS[1], CRANELIFT_MODULES, |factor| Ok(((), cranelift(&mut jit, factor)?))).map(drop)
        }
        Some(_) => {
            let load = |factor| {
                let mut jit = new_cranelift()?;
                cranelift(&mut jit, factor).map(|function| (jit, function))
            };
            measure(ROWS[2], CRANELIFT_MODULES, load).map(drop)
        }
        None => {
            println!("{:<30}{:>10}{:>14}{:>14}{:>16}", "", "modules", "load, us", "memory, KB", "by pointer, ns");
            for row in ROWS {
                if !Command::new(std::env::current_exe()?).arg(row).status()?.success() {
                    return Err(format!("`{row}` failed").into());
                }
            }
            Ok(())
        }
    }
}

fn measure_shoal() -> Outcome {
    let (jit, mut compiler) = (Jit::new(), Compiler::default());
    let (modules, by_pointer) = measure(ROWS[0], MODULES, |factor| shoal(&jit, &mut compiler, factor))?;
    // SAFETY: the function only computes.
    let guarded = time_calls(|x| unsafe { modules[0].call(FuncId::new(0), &[x]) }.ok().flatten().unwrap_or(0));
    let start = cpu_seconds();
    drop(modules);
    let dropping = (cpu_seconds() - start) * 1e6 / MODULES as f64;
    println!(
        "  a guarded call: {guarded:.1} ns, or {:.1} by pointer; dropping: {dropping:.1} us",
        guarded / by_pointer
    );
    Ok(())
}

/// Loads `count` modules and keeps them. Gives them, and the nanoseconds of a call by pointer.
fn measure<T>(name: &str, count: i64, mut load: impl FnMut(i64) -> Outcome<(T, Function)>) -> Outcome<(Vec<T>, f64)> {
    let (first, function) = load(3)?;
    let (mut modules, before, start) = (vec![first], resident_kilobytes()?, cpu_seconds());
    for factor in 1..=count {
        let (module, function) = load(factor)?;
        if function(10) != 10 * factor + 1 {
            return Err(format!("{name} gives a wrong result").into());
        }
        modules.push(module);
    }
    let microseconds = (cpu_seconds() - start) * 1e6 / count as f64;
    let kilobytes = (resident_kilobytes()? - before) / count as f64;
    let call = time_calls(|x| black_box(function)(x));
    println!("{name:<30}{count:>10}{microseconds:>14.1}{kilobytes:>14.2}{call:>16.2}");
    Ok((modules, call))
}

/// The nanoseconds of one call, in the best of ten rounds.
fn time_calls(call: impl Fn(i64) -> i64) -> f64 {
    let round = |_| {
        let start = cpu_seconds();
        (0..CALLS / 10).for_each(|x| _ = black_box(call(x)));
        (cpu_seconds() - start) * 1e10 / CALLS as f64
    };
    (0..10).map(round).fold(f64::INFINITY, f64::min)
}

/// A wall clock would also count the time in which other processes run.
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: this only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn resident_kilobytes() -> Outcome<f64> {
    let sizes = std::fs::read_to_string("/proc/self/statm")?;
    Ok(4.0 * sizes.split(' ').nth(1).ok_or("no resident size")?.parse::<f64>()?)
}

fn shoal(jit: &Jit, compiler: &mut Compiler<'_>, factor: i64) -> Outcome<(Loaded, Function)> {
    let mut module = Module::new();
    let f = module.declare(format!("f{factor}"), Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let (x, factor, one) = (b.param(0), b.int(Type::I64, factor), b.int(Type::I64, 1));
    let product = b.binary(BinaryOp::Mul, x, factor);
    let sum = b.binary(BinaryOp::Add, product, one);
    b.ret(Some(sum));
    b.finish()?;
    // SAFETY: no library is named, and that is the function's signature.
    unsafe {
        let loaded = jit.load(&compiler.compile(&mut module)?, &LoadOptions::default())?;
        let address = loaded.function_address(f).ok_or("the export is missing")?;
        Ok((loaded, std::mem::transmute::<*const (), Function>(address)))
    }
}

fn new_cranelift() -> Outcome<JITModule> {
    let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
    Ok(JITModule::new(JITBuilder::with_flags(&flags, cranelift_module::default_libcall_names())?))
}

fn cranelift(jit: &mut JITModule, factor: i64) -> Outcome<Function> {
    let (mut context, mut scratch) = (jit.make_context(), FunctionBuilderContext::new());
    context.func.signature.params.push(AbiParam::new(types::I64));
    context.func.signature.returns.push(AbiParam::new(types::I64));
    let f = jit.declare_anonymous_function(&context.func.signature)?;
    let mut b = FunctionBuilder::new(&mut context.func, &mut scratch);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    let (x, factor, one) =
        (b.block_params(entry)[0], b.ins().iconst(types::I64, factor), b.ins().iconst(types::I64, 1));
    let product = b.ins().imul(x, factor);
    let sum = b.ins().iadd(product, one);
    b.ins().return_(&[sum]);
    b.finalize(jit.target_config());
    jit.define_function(f, &mut context)?;
    jit.finalize_definitions()?;
    // SAFETY: that is the function's signature.
    Ok(unsafe { std::mem::transmute::<*const u8, Function>(jit.get_finalized_function(f)) })
}
