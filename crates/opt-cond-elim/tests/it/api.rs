//! Options, counters, the list of checks, and graphs too large for a file.

use shoal_ir_graph::{
    Builder, Cond, FuncId, Linkage, Module, Op, Report, Signature, Stage, TrapCause, Type, text, verify,
};
use shoal_opt_cond_elim::{Options, eliminate_conditions, eliminate_conditions_with, fix_reads, remaining_checks};

const F: FuncId = FuncId::new(0);

#[test]
fn substitution_can_be_turned_off() {
    for (substitute_constants, expected) in [(true, "return 49"), (false, "imul")] {
        let mut module = text::parse(
            "export fn f(x: i64) -> i64 {
                 is_seven = eq x, 7
                 branch is_seven, seven, other
             seven:
                 square = imul x, x
                 return square
             other:
                 return 0
             }",
        )
        .unwrap();
        let mut options = Options::default();
        options.substitute_constants = substitute_constants;
        eliminate_conditions_with(module.graph_mut(F).unwrap().0, options, &mut Report::default());
        assert!(text::print(&module).contains(expected), "{}", text::print(&module));
    }
}

#[test]
fn the_checks_that_are_left_are_counted_and_listed_by_position() {
    let mut module = text::parse(
        "file 0 \"a.smp\"
         export fn f(i: i64, n: i64) {
             first = ult i, n
             branch first, again, bad1
         again:
             second = ule i, n
             branch second, done, bad2
         done:
             return
         bad1:
             trap index @3:5
         bad2:
             trap index @4:5
         }",
    )
    .unwrap();
    let (graph, mut report) = (module.graph_mut(F).unwrap().0, Report::default());
    eliminate_conditions(graph, &mut report);
    let counters = ["range checks before", "range checks after", "branches removed"].map(|name| report.counter(name));
    assert_eq!(counters, [2, 1, 1]);
    let left: Vec<_> = remaining_checks(graph).iter().map(|check| (check.position.line(), check.cause)).collect();
    assert_eq!(left, [(3, TrapCause::Index)]);
}

#[test]
fn fixing_reads_leaves_no_refinement_guard_or_state() {
    let mut module = text::parse(
        "export fn f(p: ptr, d: i64) -> i64 {
             q = refine p [nonnull]
             store [q], d class 1
             r = refine q [nonnull]
             x = load.i64 [r + 8] class 1
             y = sdiv x, d
             return y
         }",
    )
    .unwrap();
    let (graph, symbols) = module.graph_mut(F).unwrap();
    shoal_opt_gcm::gcm(graph, symbols, &mut Report::default());
    fix_reads(graph);
    assert_eq!(graph.stage(), Stage::Fixed);
    assert!(graph.nodes().all(|node| !matches!(graph.op(node), Op::Refine(_))));
    verify(&module).unwrap();
}

#[test]
fn a_long_chain_of_tests_needs_little_stack() {
    const TESTS: i64 = 50_000;
    let work = || {
        let mut module = Module::new();
        let func = module.declare("f", Signature::new([Type::I64], None), Linkage::Export);
        let mut b = Builder::new(&mut module, func);
        let x = b.param(0);
        // Each odd test is weaker than the one before it.
        for step in 0..TESTS {
            let limit = b.int(Type::I64, 4 * TESTS - 2 * step + 3 * (step % 2));
            let is_below = b.compare(Cond::Slt, x, limit);
            b.trap_unless(is_below, TrapCause::Index);
        }
        b.ret(None);
        b.finish().unwrap();
        let graph = module.graph_mut(func).unwrap().0;
        eliminate_conditions(graph, &mut Report::default());
        remaining_checks(graph).len() as i64
    };
    assert_eq!(std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap(), TESTS / 2);
}
