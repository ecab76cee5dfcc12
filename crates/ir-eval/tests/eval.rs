//! The interpreter, on small programs in the text form.
#![allow(unsafe_code)] // Some of them call C.

use shoal_ir_eval::{Error, Imports, Interpreter};
use shoal_ir_graph::{TrapCause, text};

fn run_with(text: &str, imports: Imports<'_>, arguments: &[i64]) -> Result<i64, Error> {
    let module = text::parse(&text.replace(" | ", "\n")).unwrap();
    let mut interpreter = Interpreter::new(&module, imports)?;
    interpreter.set_fuel(20_000_000);
    interpreter.set_memory_limit(1 << 20);
    Ok(interpreter.call(module.find_function("f").unwrap(), arguments)?.unwrap_or_default())
}

fn run(text: &str, arguments: &[i64]) -> Result<i64, Error> {
    run_with(text, Imports::new(), arguments)
}

fn c_library() -> Imports<'static> {
    // SAFETY: the programs of these tests call C rightly.
    unsafe { Imports::new().c_library() }
}

#[test]
fn phis_take_their_values_at_once() {
    let swap = "fn f(n: i64) -> i64 { | jump loop
        loop: | a = phi entry: 1, again: b | b = phi entry: 2, again: a | i = phi entry: n, again: next
            next = isub i, 1 | branch i, again, done
        again: | jump loop
        done: | return a | }";
    assert_eq!([0, 1, 2, 3].map(|n| run(swap, &[n]).unwrap()), [1, 2, 1, 2]);
}

#[test]
fn a_switch_takes_the_arm_of_its_key() {
    let text = "fn f(k: i8) -> i64 { | switch k, [255, 3] a, else b | a: | return 1 | b: | return 0 | }";
    assert_eq!([-1, 255, 3, 4].map(|key| run(text, &[key]).unwrap()), [1, 1, 1, 0]);
}

#[test]
fn a_load_reads_the_state_that_it_names() {
    let text = "fn f() -> i64 { | p = alloc 8 + 3 * 8 | store [p + 1 * 8 + 8], 40 | old = load.i64 [p + 16]
        store [p + 16], 7 | copy p, p, 0 | n = load.i32 [p] | wide = zext.i64 n | sum = iadd old, wide | return sum | }";
    assert_eq!(run(text, &[]), Ok(43));
}

#[test]
fn recursion_uses_no_host_stack_and_overflows_as_a_trap() {
    let text = "fn f(n: i64) -> i64 { | branch n, deeper, done
        deeper: | m = isub n, 1 | r = call f(m) | s = iadd r, 2 | return s | done: | return 0 | }";
    assert_eq!(run(text, &[200_000]), Ok(400_000));
    assert!(matches!(run(text, &[-1]), Err(Error::Trap { cause: TrapCause::StackOverflow, .. })));
}

#[test]
fn a_trap_runs_the_hook_and_keeps_its_position() {
    let text = r#"file 0 "a" | trap_hook flush | import fn note() | fn flush() { | call note() | trap length | }
        fn f() { | trap index @3:4 | }"#;
    let mut notes = 0;
    let outcome = run_with(
        text,
        Imports::new().function("note", |_| {
            notes += 1;
            0
        }),
        &[],
    );
    let Err(Error::Trap { cause: TrapCause::Index, position }) = outcome else { panic!("{outcome:?}") };
    assert_eq!((notes, position.line(), position.column()), (1, 3, 4));
}

#[test]
fn fuel_and_memory_run_out() {
    let endless = text::parse("fn f() {\njump a\na:\njump a\n}").unwrap();
    let func = endless.find_function("f").unwrap();
    let mut interpreter = Interpreter::new(&endless, Imports::new()).unwrap();
    interpreter.set_fuel(100);
    assert_eq!(interpreter.call(func, &[]), Err(Error::OutOfFuel));
    let greedy = run("fn f() { | jump a | a: | alloc 64 | jump a | }", &[]);
    assert!(matches!(greedy, Err(Error::Trap { cause: TrapCause::OutOfMemory, .. })));
}

#[test]
fn broken_promises_are_faults() {
    let cases = [
        ("store [null], 1", "outside every object"),
        ("store [ptr -4], 1", "outside every object"),
        ("p = alloc 8 | store [p + 1], 1", "outside every object"),
        ("p = alloc 8 | copy p, &d, 4", "outside every object"),
        ("p = call leak() | store [p], 1", "outside every object"),
        ("store [&d], i8 1", "read-only"),
        ("call_indirect &d()", "no function"),
        ("call_indirect &leak(1)", "does not fit"),
        ("x = refine 5 [0..4] | alloc 8 + x * 1", "outside its refinement"),
        ("alloc 8 + -1 * 1", "length -1"),
    ];
    for (body, cause) in cases {
        let text = format!(
            "data d = \"abc\" | fn leak() -> ptr {{ | s = slot 8 | return s | }} | fn f() {{ | {body} | return | }}"
        );
        for imports in [Imports::new(), c_library()] {
            let outcome = run_with(&text, imports, &[]);
            assert!(
                matches!(&outcome, Err(Error::Fault { message, .. }) if message.contains(cause)),
                "{body}: {outcome:?}"
            );
        }
    }
}

#[test]
fn data_holds_function_pointers() {
    let text = "data table = i64 0, &double | fn double(x: i64) -> i64 { | y = iadd x, x | return y | }
        fn f() -> i64 { | g = load.ptr [&table + 8] | y = call_indirect.i64 g(21) | return y | }";
    assert_eq!(run(text, &[]), Ok(42));
}

#[test]
fn c_takes_floats_and_variadic_arguments_beyond_the_registers() {
    let text = r#"import fn snprintf(ptr, i64, ptr, ...) -> i32 | import fn malloc(i64) -> ptr | import fn powf(f32, f32) -> f32
        import fn strcmp(ptr, ptr) -> i32
        data format = "%d%d%d%d%d %g%g%g%g%g%g%g%g%g %d %g\0" | data wanted = "12345 123456789 -6 8\0"
        fn f() -> i32 { | out = call malloc(64) | store [out + 63], i8 0
            cube = call_indirect.f32 &powf(f32 2, f32 3) | wide = fconv cube
            call snprintf(out, 64, &format, 1, 2, 3, 4, 5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, i32 -6, wide)
            order = call strcmp(out, &wanted) | return order | }"#;
    assert_eq!(run_with(text, c_library(), &[]), Ok(0));
    assert_eq!(run(text, &[]), Err(Error::MissingImport("powf".to_owned())));
}
