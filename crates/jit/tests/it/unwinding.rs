//! Panics, exceptions, backtraces and gdb, through every kind of frame.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use crate::{BASICS, Code, in_child, said};

/// `outer(n)` comes to the host through `n` frames that save all the registers, and then one that probes the stack.
fn frames() -> String {
    let kept: String = (0..8).map(|n| format!("k{n} = imul n, {}\n", 2 * n + 11)).collect();
    let sums: String = (0..8).map(|n| format!("s{} = xor s{n}, k{n}\n", n + 1)).collect();
    format!(
        "{BASICS}import fn host(i64) -> i64
        export fn outer(n: i64) -> i64 {{\nbranch n, more, done
        done:\nr = call large()\nreturn r
        more:\n{kept}m = iadd n, -1\ns0 = call outer(m) @21:1\n{sums}return s8\n}}
        fn large() -> i64 {{\ns = slot 20000\nstore [s], 0\nr = call host(0) @30:1\nz = load.i64 [s]\nsum = iadd r, z\nreturn sum\n}}"
    )
}

#[test]
fn a_panic_passes_through_and_the_program_goes_on() {
    extern "C-unwind" fn host(_: i64) -> i64 {
        std::panic::resume_unwind(Box::new(42))
    }
    let code = Code::new(&frames(), &[("host", host as *const ())]);
    let ways: [&dyn Fn(); 2] = [&|| _ = code.call("outer", &[5]), &|| _ = code.pointer("outer")(5)];
    for way in ways {
        assert_eq!(catch_unwind(AssertUnwindSafe(way)).unwrap_err().downcast_ref(), Some(&42));
        assert!(code.call("check", &[0]).is_err() && code.call("deep", &[-1]).is_err());
    }
}

#[test]
fn a_backtrace_counts_every_frame_and_reaches_the_hosts_stack() {
    extern "C" fn host(_: i64) -> i64 {
        let mut found = [std::ptr::null_mut(); 200];
        assert!(
            std::backtrace::Backtrace::force_capture().to_string().contains("reaches_the_hosts_stack::{{closure}}")
        );
        unsafe { libc::backtrace(found.as_mut_ptr(), 200) }.into()
    }
    let code = Code::new(&frames(), &[("host", host as *const ())]);
    let mixed = |n: i64| (1..=n).flat_map(|n| (0..8).map(move |k| n * (2 * k + 11))).fold(0, |all, kept| all ^ kept);
    let depth = |n| code.call("outer", &[n]).unwrap().unwrap() ^ mixed(n);
    assert_eq!(depth(9) - depth(2), 7);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn tools_an_exception_passes_through_and_restores_the_registers() {
    let source = r#"
        extern "C" long toss(long) { throw 1000L; }
        extern "C" long guard(long (*f)(long), volatile long *p) {
            long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], g = p[5];
            try { return f(3); } catch (long thrown) { return thrown + a + b + c + d + e + g; }
        }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("toss.cc"), source).unwrap();
    let words = ["-O2", "-shared", "-fPIC", "toss.cc", "-o", "toss.so"];
    assert!(Command::new("c++").args(words).current_dir(folder.path()).status().unwrap().success());
    unsafe {
        let library = libloading::Library::new(folder.path().join("toss.so")).unwrap();
        let code = Code::new(&frames(), &[("host", *library.get::<*const ()>("toss").unwrap())]);
        let guard = library.get::<extern "C" fn(extern "C-unwind" fn(i64) -> i64, &[i64; 6]) -> i64>("guard").unwrap();
        assert_eq!(guard(code.pointer("outer"), &[1, 2, 4, 8, 16, 32]), 1063);
    }
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_names_the_frames_and_their_lines() {
    extern "C" fn host(_: i64) -> i64 {
        std::process::abort()
    }
    let gdb = ["gdb", "--nx", "--batch", "-ex", "run", "-ex", "backtrace", "--args"];
    let trace = said(&in_child(&gdb, || _ = Code::new(&frames(), &[("host", host as *const ())]).call("outer", &[2])));
    assert!(trace.contains("in large () at basics.smp:30"), "{trace}");
    assert_eq!(trace.matches("in outer () at basics.smp:21").count(), 2, "{trace}");
    assert!(trace.contains("in_child"), "{trace}");
}
