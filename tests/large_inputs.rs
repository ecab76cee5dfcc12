//! What is done for large inputs: streamed bodies, and fewer passes for optimized code.

use std::sync::atomic::{AtomicUsize, Ordering};

use shoal::codegen::ObjectOptions;
use shoal::ir::{FuncId, Graph, Module, text};
use shoal::{Compiler, Error, Level, Pass, Pipeline};

use crate::support::Sandbox;

const FUNCTIONS: usize = 120;

/// A module, and the bodies that have been taken from it.
fn without_bodies(first_line: &str) -> (Module, Vec<(FuncId, Graph)>) {
    let function = |n: usize| {
        let steps: String = (0..40).map(|k| format!("a{k} = imul x{k}, x{k}\nx{} = iadd a{k}, {n}\n", k + 1)).collect();
        format!("export fn f{n}(x0: i64) -> i64 {{\n{first_line}\n{steps}y = call f0(x40)\nreturn y\n}}\n")
    };
    let mut module = text::parse(&(0..FUNCTIONS).map(function).collect::<String>()).unwrap();
    let bodies = module.take_graphs();
    (module, bodies)
}

fn sizes(bodies: &[(FuncId, Graph)]) -> Vec<(FuncId, usize)> {
    bodies.iter().map(|(function, graph)| (*function, graph.node_count())).collect()
}

#[test]
fn streamed_bodies_give_the_same_object() {
    let (module, bodies) = without_bodies("");
    for (level, threads, verifies) in
        [(Level::O0, 1, false), (Level::O0, 3, false), (Level::O0, 1, true), (Level::O2, 3, false)]
    {
        let compiler = || Compiler::new(Pipeline::new(level)).threads(threads).trust_input(true).verify(verifies);
        let mut whole = module.clone();
        bodies.iter().for_each(|(function, graph)| whole.define(*function, graph.clone()));
        let expected = compiler().compile(&mut whole).unwrap().object(&ObjectOptions::default()).unwrap();

        let (mut module, mut compiler, built) = (module.clone(), compiler(), AtomicUsize::new(0));
        let program = compiler.compile_streamed(&mut module, &sizes(&bodies), |_, function| {
            built.fetch_add(1, Ordering::Relaxed);
            Ok(bodies[function.index()].1.clone())
        });
        assert!(program.unwrap().object(&ObjectOptions::default()).unwrap() == expected);
        assert_eq!(built.into_inner(), FUNCTIONS);
        assert_eq!(compiler.statistics()[0].name == "build", level == Level::O0 && !verifies);
    }
}

#[test]
fn the_first_body_that_cannot_be_streamed_is_the_error() {
    for level in [Level::O0, Level::O2] {
        let refusal = |first_line, failing| {
            let (mut module, bodies) = without_bodies(first_line);
            let mut compiler = Compiler::new(Pipeline::new(level)).threads(3).trust_input(true);
            let build = |_: &_, function: FuncId| match function.index() {
                index if index >= failing => Err(format!("no body {index}")),
                index => Ok(bodies[index].1.clone()),
            };
            compiler.compile_streamed(&mut module, &sizes(&bodies), build).err()
        };
        assert_eq!(refusal("", 7), Some(Error::FrontEnd("no body 7".into())));
        assert_eq!(refusal("p = alloc 8", 7), Some(Error::FrontEnd("`f0` allocates, so it cannot be streamed".into())));
    }
}

/// A command that exits with 42, with about 20 bytes of code for each step.
fn guest(steps: usize) -> String {
    let step = "(i64.store (i32.const 8) (i64.xor (i64.load (i32.const 8)) (i64.const 0x7fffffffffffff)))";
    let helpers: String = (0..steps / 20).map(|n| format!("(func $f{n} {})", step.repeat(20))).collect();
    let calls: String = (0..steps / 20).map(|n| format!("(call $f{n})")).collect();
    format!(
        r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) (memory (export "memory") 1) {helpers}
           (func (export "_start") {calls} (call $exit (i32.add (i32.load (i32.const 8)) (i32.const 42)))))"#
    )
}

#[test]
fn a_large_guest_is_taken_to_be_optimized_unless_told_otherwise() {
    let sandbox = Sandbox::with(&[("large.wat", &guest(1200)), ("small.wat", &guest(100))]);
    for (arguments, phase, is_there) in [
        ("small.wat", "cond-elim", true),
        ("large.wat", "cond-elim", false),
        ("--thorough large.wat", "cond-elim", true),
        ("-O0 large.wat", "build", true),
        ("-O0 --verify large.wat", "build", false),
    ] {
        let timings = sandbox.run(&format!("shoal build --timings {arguments} -o guest")).stderr;
        assert_eq!(timings.lines().any(|line| line.starts_with(phase)), is_there, "{arguments}: {timings}");
        assert_eq!(sandbox.run("./guest").status, 42, "{arguments}");
    }
}

#[test]
fn passes_that_were_asked_for_stay_for_optimized_input() {
    let has = |pipeline: Pipeline, name| pipeline.for_optimized_input().passes().iter().any(|pass| pass.name() == name);
    assert!(!has(Pipeline::default(), "cond-elim") && has(Pipeline::default(), "inline"));
    assert!(has(Pipeline::of(["cond-elim"]).unwrap(), "cond-elim"));
    assert!(has(Pipeline::default().with(Pass::function("mine", |_, _| {}).after("cond-elim")).unwrap(), "mine"));
}
