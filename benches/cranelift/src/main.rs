//! Hands the same unoptimized functions to Cranelift and to shoal, and compares compile time and run time.
//!
//! Both compile on one thread, from IR in memory to callable code. Where the comparison cannot be even, Cranelift is
//! favoured: it gets functions that shoal has already scheduled, the translation is not timed, and it may use every
//! instruction of this processor. It does not inline, so shoal is also shown at `-O1`, where it does not either.

mod translate;

use std::error::Error;
use std::time::Instant;

use cranelift_codegen::Context;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module as _;
use shoal::ir::{FuncId, Linkage, Module};
use shoal::{Compiler, Level, Pipeline};
use shoal_lower::Entry;
use shoal_source::Sources;

type Outcome<T> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 3;
const APP_LINES: usize = 20_000;

/// Seconds to compile and to run, and the program's result.
#[derive(Clone, Copy)]
struct Sample {
    compile: f64,
    run: f64,
    result: i64,
}

fn main() -> Outcome<()> {
    // SAFETY: this only loads libm, so that Cranelift finds its functions.
    unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    println!("{:<12}{:^30}{:^30}", "", "compile, ms", "run, ms");
    println!(
        "{:<12}{}",
        "",
        ["cranelift", "shoal -O1", "shoal -O2"].map(|name| format!("{name:>10}")).concat().repeat(2)
    );
    let mut rows = Vec::new();
    for kernel in shoal_benches::kernels() {
        let samples = compare(&kernel.name, &std::fs::read_to_string(&kernel.path)?, kernel.arg)?;
        if samples[0].result.to_string() != kernel.result {
            return Err(format!("{} gives a wrong result", kernel.name).into());
        }
        rows.push(samples);
    }
    let app = compare("app", &shoal_benches::generate("app", APP_LINES).simple, 7)?;

    println!("\nshoal's time over Cranelift's:");
    for (index, level) in [(1, "-O1"), (2, "-O2")] {
        let mean = |time: fn(&Sample) -> f64| {
            (rows.iter().map(|row| (time(&row[index]) / time(&row[0])).ln()).sum::<f64>() / rows.len() as f64).exp()
        };
        let (compile, run, large) =
            (mean(|sample| sample.compile), mean(|sample| sample.run), app[index].compile / app[0].compile);
        println!(
            "  {level}: {compile:.2} to compile the kernels, {run:.2} to run them (geometric means), {large:.2} to compile app"
        );
    }
    Ok(())
}

/// The best of some rounds, for Cranelift and for shoal at its two levels.
fn compare(name: &str, source: &str, arg: i64) -> Outcome<[Sample; 3]> {
    let (module, script) = lower(source)?;
    let round = || {
        Outcome::Ok([
            cranelift(&module, script, arg)?,
            shoal(&module, script, arg, Level::O1)?,
            shoal(&module, script, arg, Level::O2)?,
        ])
    };
    let mut best = round()?;
    for _ in 1..ROUNDS {
        for (best, next) in best.iter_mut().zip(round()?) {
            (best.compile, best.run) = (best.compile.min(next.compile), best.run.min(next.run));
        }
    }
    if best.iter().any(|sample| sample.result != best[0].result) {
        return Err(format!("the compilers disagree on the result of {name}").into());
    }
    let columns = |time: fn(Sample) -> f64| best.map(|sample| format!("{:>10.2}", time(sample) * 1e3)).concat();
    println!("{name:<12}{}{}", columns(|sample| sample.compile), columns(|sample| sample.run));
    Ok(best)
}

/// A module whose one export is the program's top level, which takes `arg` and gives the result.
fn lower(source: &str) -> Outcome<(Module, FuncId)> {
    let mut sources = Sources::new();
    let file = sources.add("program.smp", source)?;
    let checked = shoal_lower::check(&mut sources, file, &[]);
    let mut module = shoal_lower::lower(checked.program().ok_or("the program is refused")?, &sources, Entry::Main)?;
    let find = |name| module.find_function(name).ok_or("the entry is missing");
    let (main, script) = (find(shoal_lower::MAIN)?, find("script")?);
    module.set_linkage(main, Linkage::Local);
    module.set_linkage(script, Linkage::Export);
    Compiler::new(Pipeline::of(["dead-functions"])?).run(&mut module)?;
    Ok((module, script))
}

fn shoal(module: &Module, script: FuncId, arg: i64, level: Level) -> Outcome<Sample> {
    let mut module = module.clone();
    let start = Instant::now();
    let program = Compiler::new(Pipeline::new(level)).threads(1).trust_input(true).compile(&mut module)?;
    // SAFETY: no library is named, and a Simple program keeps to its own memory.
    let loaded = unsafe { program.load(&Default::default()) }?;
    time_run(start, || unsafe { loaded.call(script, &[arg]) }.ok().flatten().ok_or("the program traps".into()))
}

fn cranelift(module: &Module, script: FuncId, arg: i64) -> Outcome<Sample> {
    let mut module = module.clone();
    Compiler::new(Pipeline::new(Level::O0)).run(&mut module)?;
    let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
    let mut jit = JITModule::new(JITBuilder::with_flags(&flags, cranelift_module::default_libcall_names())?);
    let symbols = translate::declare(&mut jit, &module)?;
    let bodies: Vec<_> = module
        .graphs()
        .map(|(func, graph)| (symbols.function(func), translate::function(&mut jit, &module, &symbols, func, graph)))
        .collect();

    let start = Instant::now();
    let mut context = Context::new();
    for (id, body) in bodies {
        context.clear();
        context.func = body;
        jit.define_function(id, &mut context)?;
    }
    jit.finalize_definitions()?;
    // SAFETY: this is the script's signature, and a Simple program keeps to its own memory.
    let entry = unsafe {
        std::mem::transmute::<*const u8, extern "C" fn(i64) -> i64>(
            jit.get_finalized_function(symbols.function(script)),
        )
    };
    time_run(start, || Ok(entry(arg)))
}

/// Runs the program in a child process, since it never frees its memory.
fn time_run(compile_start: Instant, run: impl FnOnce() -> Outcome<i64>) -> Outcome<Sample> {
    use std::io::{Read, Write};
    let compile = compile_start.elapsed().as_secs_f64();
    let (mut reader, mut writer) = std::io::pipe()?;
    // SAFETY: no other thread is working, and the child only runs the program and reports.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let start = Instant::now();
        _ = run().map(|result| write!(writer, "{} {result}", start.elapsed().as_secs_f64()));
        // SAFETY: the child has nothing to clean up.
        unsafe { libc::_exit(0) };
    }
    drop(writer);
    let mut report = String::new();
    reader.read_to_string(&mut report)?;
    // SAFETY: the child is ours.
    unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    let (run, result) = report.split_once(' ').ok_or("the program did not finish")?;
    Ok(Sample { compile, run: run.parse()?, result: result.parse()? })
}
