//! Call graphs on which careless inlining is quadratic, exponential or endless.

use std::fmt::Write;

use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{InlinedCall, Module, Report, text, verify};
use shoal_opt_inline::{drop_dead_functions, inline, inline_sole_callees, propagate_arguments, summarize_effects};

/// Functions `f0` to `f{count}`, each of which calls the one before it `calls` times. The last is exported.
fn tower(count: usize, calls: usize) -> Module {
    let mut source = String::from("fn f0(x: i64) -> i64 {\nreturn x\n}\n");
    for n in 1..=count {
        let linkage = if n == count { "export " } else { "" };
        writeln!(source, "{linkage}fn f{n}(x0: i64) -> i64 {{").unwrap();
        (0..calls).for_each(|k| writeln!(source, "x{} = call f{}(x{k})", k + 1, n - 1).unwrap());
        writeln!(source, "y = imul x{calls}, 3\nz = iadd y, {n}\nreturn z\n}}").unwrap();
    }
    text::parse(&source).unwrap()
}

/// Returns how many nodes the passes made, those since removed included, and how many graphs were cleaned up.
fn optimize(module: &mut Module) -> (usize, usize) {
    let ids = |module: &Module| module.graphs().map(|(_, graph)| graph.id_bound()).sum::<usize>();
    let (before, mut cleaned, report) = (ids(module), 0, &mut Report::default());
    propagate_arguments(module, report);
    summarize_effects(module, report);
    inline(module, report, |_, _, _| cleaned += 1);
    let made = ids(module) - before;
    inline_sole_callees(module, report);
    drop_dead_functions(module, report);
    verify(module).unwrap();
    (made, cleaned)
}

fn value(module: &Module, name: &str) -> Option<i64> {
    Interpreter::new(module, Imports::new()).unwrap().call(module.find_function(name).unwrap(), &[5]).unwrap()
}

#[test]
fn a_long_chain_is_copied_a_bounded_number_of_times_in_little_stack() {
    let mut module = tower(10_000, 1);
    let expected = value(&module, "f10000");
    let (made, cleaned) = std::thread::scope(|scope| {
        let small_stack = std::thread::Builder::new().stack_size(256 << 10);
        small_stack.spawn_scoped(scope, || optimize(&mut module)).unwrap().join().unwrap()
    });
    assert!(made < 20 * 10_000 && cleaned < 10_000, "{made} nodes made, {cleaned} graphs cleaned up");
    assert!(module.graphs().count() < 100);
    assert_eq!(value(&module, "f10000"), expected);
}

#[test]
fn doubling_calls_do_not_double_the_code() {
    let (made, _) = optimize(&mut tower(60, 2));
    assert!(made < 60 * 200, "{made} nodes made");
}

#[test]
fn a_function_that_is_passed_to_itself_is_inlined_a_bounded_number_of_times() {
    let mut module = text::parse(
        "fn apply(f: ptr) {
             call_indirect f(f)
             return
         }
         export fn spin() {
             call apply(&apply)
             return
         }",
    )
    .unwrap();
    let mut report = Report::default();
    inline(&mut module, &mut report, |_, _, _| {});
    verify(&module).unwrap();
    assert!((1..200).contains(&report.counter("calls inlined")));
}

#[test]
fn a_position_keeps_the_innermost_and_the_outermost_of_very_many_calls() {
    let mut source = String::from("fn f0(x: i64) -> i64 {\ny = imul x, x\nreturn y\n}\n");
    for n in 1..=1000 {
        let linkage = if n == 1000 { "export " } else { "" };
        writeln!(source, "{linkage}fn f{n}(x: i64) -> i64 {{\ny = call f{}(x)\nreturn y\n}}", n - 1).unwrap();
    }
    let mut module = text::parse(&source).unwrap();
    inline(&mut module, &mut Report::default(), |_, _, _| {});
    let top = module.find_function("f1000").unwrap();
    let graph = module.graph(top).unwrap();
    let product = graph.nodes().find(|&node| graph.op(node).is_arithmetic()).unwrap();
    let names: Vec<&str> =
        module.frames(top, graph.position(product)).map(|(id, _)| module.function(id).name()).collect();
    assert_eq!(names.len(), InlinedCall::MAX_DEPTH + 1);
    assert_eq!([names[0], names[names.len() - 2], names[names.len() - 1]], ["f0", "f999", "f1000"]);
    assert!(module.inlined_calls().len() <= 1000 * (InlinedCall::MAX_DEPTH + 1));
}

#[test]
fn a_large_module_inlines_only_its_smaller_callees() {
    let squares = |name: &str, count: usize| {
        let lines: String = (0..count).map(|n| format!("x{} = imul x{n}, x{n}\n", n + 1)).collect();
        format!("export fn {name}(x0: i64) -> i64 {{\n{lines}return x{count}\n}}\n")
    };
    let inlined_beside = |ballast: usize| {
        let caller = "export fn f(x: i64) -> i64 {\ny = call small(x)\nz = call middling(y)\nreturn z\n}";
        let source = [&squares("small", 8), &squares("middling", 30), &squares("ballast", ballast), caller].concat();
        let mut report = Report::default();
        inline(&mut text::parse(&source).unwrap(), &mut report, |_, _, _| {});
        report.counter("calls inlined")
    };
    assert_eq!([inlined_beside(10_000), inlined_beside(40_000)], [2, 1]);
}
