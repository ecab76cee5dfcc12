use shoal::{Compiler, Level, Pipeline};
use shoal_wasm::script;

#[test]
fn corners_that_the_specifications_tests_leave_out() {
    for level in [Level::O0, Level::O2] {
        let report = script::run(include_str!("corners.wast"), Compiler::new(Pipeline::new(level)).verify(true));
        assert!(report.failures.is_empty() && report.passed > 0, "{:#?}", report.failures);
    }
}

#[test]
fn what_is_wrong_or_cannot_run_is_a_failure() {
    let source = r#"(module (func (export "one") (result f32) (f32.const 1)) (func (export "stop") unreachable))
        (assert_return (invoke "one") (f32.const 1))
        (assert_return (invoke "one") (f32.const nan:arithmetic))
        (assert_return (invoke "one"))
        (assert_trap (invoke "one") "unreachable")
        (assert_trap (invoke "stop") "integer overflow")
        (assert_invalid (module) "type mismatch")
        (assert_unlinkable (module) "unknown import")
        (assert_exception (invoke "one"))
        (module (tag))
        (assert_return (invoke "one") (f32.const 1))"#;
    let report = script::run(source, Compiler::default());
    assert_eq!(report.passed, 2);
    assert!(report.failures.iter().map(|failure| failure.line).eq(3..=11), "{:#?}", report.failures);

    let report = script::run("(module)\n(assert_nothing)", Compiler::default());
    assert_eq!((report.passed, report.failures.len(), report.failures[0].line), (0, 1, 2));
}
