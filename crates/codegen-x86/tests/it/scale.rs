//! Large functions.

use std::fmt::Write;

use shoal_codegen_x86::{Context, Options, compile};
use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{FuncId, Report};

use crate::{Native, checked, fixed, link};

/// `count` values that are all live across `count` diamonds, inside a loop.
fn crowded(count: usize) -> String {
    let mut text = String::from("export fn f(x: i64) -> i64 fixed {\nentry:\n");
    (0..count).for_each(|n| writeln!(text, "v{n} = imul x, {}", 2 * n + 3).unwrap());
    writeln!(text, "jump m0\nm0:\ns0 = phi.i64 entry: x, again: s{count}\ni = phi.i64 entry: 3, again: j").unwrap();
    for (n, next) in (0..count).zip(1..) {
        writeln!(text, "c{n} = and s{n}, 4\nbranch c{n}, a{n}, b{n}\na{n}:\nt{n} = iadd s{n}, v{n}\njump m{next}")
            .unwrap();
        writeln!(text, "b{n}:\nu{n} = xor s{n}, v{}\njump m{next}", count - next).unwrap();
        writeln!(text, "m{next}:\ns{next} = phi.i64 a{n}: t{n}, b{n}: u{n}").unwrap();
    }
    text + &format!("j = iadd i, -1\nbranch j, again, done\nagain:\njump m0\ndone:\nreturn s{count}\n}}")
}

/// Returns the report, having checked the result on a small stack.
fn run(source: &str) -> Report {
    let module = fixed(source);
    let (id, mut report) = (FuncId::new(0), Report::default());
    let expected = Interpreter::new(&module, Imports::new()).unwrap().call(id, &[12345]).unwrap();
    let work = || {
        compile(&module, id, module.graph(id).unwrap(), &Options::default(), &mut Context::default(), &mut report)
            .unwrap();
        assert_eq!(Native::new(&module, &Options::default()).call("f", &[12345]).unwrap(), expected);
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, work).unwrap().join().unwrap()
    });
    report
}

#[test]
fn past_its_budget_liveness_is_approximate_and_says_so() {
    let counter = "functions allocated with approximate liveness";
    assert_eq!(run(&crowded(40)).counter(counter), 0);
    assert_eq!(run(&crowded(3000)).counter(counter), 1);
}

/// A switch in a loop over `count` variables. Arm `n` gives variable `n` the sum of the counter and variable `n + reach`.
fn counters(count: usize, reach: usize) -> String {
    let mut text = String::from("export fn f(x: i64) -> i64 fixed {\nentry:\njump round\nround:\n");
    (0..count).for_each(|n| writeln!(text, "v{n} = phi.i64 entry: {n}, again: w{n}").unwrap());
    let arms: String = (1..count).map(|n| format!("[{n}] arm{n}, ")).collect();
    writeln!(text, "i = phi.i64 entry: x, again: j\nkey = and i, 127\nswitch key, {arms}else arm0").unwrap();
    (0..count).for_each(|n| writeln!(text, "arm{n}:\nu{n} = iadd v{}, i\njump merge", (n + reach) % count).unwrap());
    text += "merge:\n";
    for n in 0..count {
        let inputs = (0..count).map(|arm| format!("arm{arm}: {}{n}", if arm == n { 'u' } else { 'v' }));
        writeln!(text, "w{n} = phi.i64 {}", inputs.collect::<Vec<_>>().join(", ")).unwrap();
    }
    text += "j = iadd i, -1\nbranch j, again, done\nagain:\njump round\ndone:\ns0 = iadd x, 1\n";
    (0..count).for_each(|n| writeln!(text, "t{n} = imul s{n}, 31\ns{} = iadd t{n}, w{n}", n + 1).unwrap());
    text + &format!("return s{count}\n}}")
}

#[test]
fn a_variable_in_memory_is_not_copied_by_the_arms_that_leave_it_alone() {
    for reach in [0, 1] {
        let source = counters(80, reach);
        run(&source);
        let lines = link(&fixed(&source), &checked()).assembly(|_| None).lines().count();
        assert!(lines < 30 * 80, "{lines} lines");
    }
}

#[test]
#[ignore = "takes a minute"]
fn a_million_nodes() {
    run(&crowded(100_000));
    let steps: String = (0..1_000_000).map(|n| format!("v{} = imul v{n}, v{}\n", n + 1, n / 2)).collect();
    run(&format!("export fn f(v0: i64) -> i64 fixed {{\n{steps}return v1000000\n}}"));
}
