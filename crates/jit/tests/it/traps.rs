//! Traps and stack overflows, across programs, threads and host functions.

use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;

use shoal_ir_graph::{DataId, TrapCause};
use shoal_jit::Jit;

use crate::{BASICS, Code, in_child, said};

/// `relay` calls the host, and adds 1.
const RELAY: &str = "import fn host(i64) -> i64
    export fn relay(x: i64) -> i64 {\ny = call host(x)\nz = iadd y, 1\nreturn z\n}";

fn relaying(host: extern "C" fn(i64) -> i64) -> Code {
    Code::new(&format!("{BASICS}{RELAY}"), &[("host", host as *const ())])
}

/// A hook that counts its runs in the first data object.
const COUNTING_HOOK: &str = "trap_hook count
    data runs writable = zeros 8
    fn count() {\nn = load.i64 [&runs]\nm = iadd n, 1\nstore [&runs], m\nreturn\n}\n";

fn hook_runs(code: &Code) -> u8 {
    unsafe { *code.loaded.data_address(DataId::new(0)).unwrap() }
}

#[test]
fn a_trap_in_an_imported_program_ends_the_call_and_runs_both_hooks() {
    let jit = Jit::new();
    let callee = Code::load(&jit, &format!("{BASICS}{COUNTING_HOOK}"), &[]).unwrap();
    let caller = Code::load(&jit, &format!("{COUNTING_HOOK}{}", RELAY.replace("host", "check")), &[]).unwrap();
    let trap = caller.call("relay", &[0]).unwrap_err();
    assert_eq!((trap.cause(), trap.program()), (TrapCause::Index, callee.loaded.id()));
    assert_eq!(callee.module.describe(trap.position()).unwrap(), "basics.smp:7:3");
    assert_eq!([hook_runs(&callee), hook_runs(&caller)], [1, 1]);
    assert_eq!(caller.call("relay", &[4]), Ok(Some(5)));
}

#[test]
fn threads_call_and_trap_at_once() {
    let code = Code::new(BASICS, &[]);
    std::thread::scope(|scope| {
        for number in 1..=4 {
            let code = &code;
            scope.spawn(move || {
                for _ in 0..50 {
                    assert_eq!(code.call("check", &[0]).unwrap_err().cause(), TrapCause::Index);
                    assert_eq!(code.call("deep", &[-1]).unwrap_err().cause(), TrapCause::StackOverflow);
                    assert_eq!(code.call("deep", &[1000 * number]), Ok(Some(1000 * number)));
                }
            });
        }
    });
}

#[test]
fn a_call_from_a_host_function_catches_its_own_traps() {
    extern "C" fn host(code: i64) -> i64 {
        let code = Code::at(code);
        let traps = [code.call("check", &[0]), code.call("deep", &[-1]), code.call("deep", &[-1])];
        traps.iter().filter(|outcome| outcome.is_err()).count() as i64 + code.call("deep", &[100]).unwrap().unwrap()
    }
    let code = relaying(host);
    assert_eq!(code.call("relay", &[code.address()]), Ok(Some(104)));
}

#[test]
fn recursion_through_the_host_overflows_in_a_guarded_call() {
    extern "C" fn host(code: i64) -> i64 {
        Code::at(code).call("relay", &[code]).map_or(0, Option::unwrap)
    }
    let code = relaying(host);
    let depth = code.call("relay", &[code.address()]).unwrap().unwrap();
    assert!((100..20_000).contains(&depth), "{depth}");
}

#[test]
fn a_host_function_can_raise_a_trap() {
    extern "C" fn host(code: i64) -> i64 {
        unsafe { if code == 0 { shoal_jit::raise(TrapCause::Length) } else { shoal_jit::raise_with(code as u32) } }
    }
    assert_eq!(relaying(host).call("relay", &[0]).unwrap_err().cause(), TrapCause::Length);
    assert_eq!(relaying(host).call("relay", &[77]).unwrap_err().code(), Some(77));
}

#[test]
fn an_overflow_lets_the_running_host_function_finish() {
    static CALLS: Mutex<u64> = Mutex::new(0);
    extern "C" fn host() {
        let mut calls = CALLS.lock().unwrap();
        // It is always the deepest, so it is the one to reach the end of the stack.
        #[inline(never)]
        fn work() {
            std::hint::black_box(vec![std::hint::black_box([1u8; 50_000])]);
        }
        work();
        *calls += 1;
    }
    let source = "export fn down(host: ptr) -> i64 {\ns = slot 3000\nstore [s], 1\ncall_indirect host()
        r = call down(host)\nt = iadd r, 1\nreturn t\n}";
    let code = Code::new(&format!("{COUNTING_HOOK}{source}"), &[]);
    for round in 1..=3 {
        assert_eq!(code.call("down", &[host as *const () as i64]).unwrap_err().cause(), TrapCause::StackOverflow);
        assert!(*CALLS.try_lock().unwrap() > 100);
        assert_eq!(hook_runs(&code), round);
    }
}

#[test]
fn endless_recursion_in_the_host_or_in_the_hook_is_still_an_overflow() {
    #[allow(unconditional_recursion)]
    extern "C" fn host(n: i64) -> i64 {
        std::hint::black_box(host(n + 1)) + n
    }
    let hook = "trap_hook hook\nfn hook() {\ncall deep(-1)\ntrap unreachable\n}\n";
    let code = Code::new(&format!("{BASICS}{hook}{RELAY}"), &[("host", host as *const ())]);
    for _ in 0..2 {
        assert_eq!(code.call("relay", &[0]).unwrap_err().cause(), TrapCause::StackOverflow);
        assert_eq!(code.call("deep", &[-1]).unwrap_err().cause(), TrapCause::StackOverflow);
        assert_eq!(code.call("check", &[0]).unwrap_err().cause(), TrapCause::Index);
    }
}

#[test]
fn a_trap_on_a_thread_without_a_guarded_call_aborts() {
    extern "C" fn host(code: i64) -> i64 {
        std::thread::spawn(move || Code::at(code).pointer("check")(0)).join().unwrap()
    }
    let child = in_child(&[], || {
        let code = relaying(host);
        _ = code.call("relay", &[code.address()]);
    });
    assert_eq!(child.status.signal(), Some(libc::SIGABRT));
    assert!(said(&child).contains("error: array index out of range at basics.smp:7:3\nnote: no guarded call"));
}

#[test]
fn compiled_code_may_exit_the_process_from_its_stack() {
    let source = "import fn exit(i32)\nexport fn f() {\ncall exit(9)\ntrap unreachable\n}";
    assert_eq!(in_child(&[], || _ = Code::new(source, &[]).call("f", &[])).status.code(), Some(9));
}

#[test]
fn arguments_go_in_registers_and_on_the_stack() {
    for count in 14..20 {
        let params: Vec<_> = (0..count).map(|n| format!("p{n}: {}", ["i64", "f64"][n % 2])).collect();
        let steps = (1..count).map(|n| match n % 2 {
            0 => format!("t{n} = imul s{}, 2\ns{n} = iadd t{n}, p{n}\n", n - 1),
            _ => format!("b{n} = bitcast p{n}\nt{n} = imul s{}, 2\ns{n} = iadd t{n}, b{n}\n", n - 1),
        });
        let body = steps.collect::<String>().replacen("s0", "p0", 1);
        let code =
            Code::new(&format!("export fn f({}) -> i64 {{\n{body}return s{}\n}}", params.join(", "), count - 1), &[]);
        let arguments: Vec<i64> = (1..=count as i64).collect();
        assert_eq!(code.call("f", &arguments), Ok(Some(arguments.iter().fold(0, |sum, n| 2 * sum + n))));
    }
}

#[test]
fn a_backtrace_passes_through_programs_and_is_made_only_on_request() {
    extern "C" fn refuse(_: i64) -> i64 {
        unsafe { shoal_jit::raise(TrapCause::Assertion) }
    }
    let (jit, options) = (Jit::new(), shoal_jit::LoadOptions::default().backtraces(true));
    let callee = Code::load(&jit, BASICS, &[]).unwrap();
    callee.call("check", &[0]).unwrap_err();
    assert_eq!(shoal_jit::take_backtrace(), None);

    let caller = Code::load_with(&jit, &RELAY.replace("host", "check"), options.clone()).unwrap();
    caller.call("relay", &[0]).unwrap_err();
    assert_eq!(shoal_jit::take_backtrace().unwrap().to_string(), "\n  in check at basics.smp:7:3\n  in relay");

    let raising = Code::load_with(&jit, RELAY, options.symbol("host", refuse as *const ())).unwrap();
    raising.call("relay", &[0]).unwrap_err();
    assert_eq!(shoal_jit::take_backtrace().unwrap().to_string(), "\n  in relay");
}
