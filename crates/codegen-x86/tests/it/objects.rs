//! Object files, linked with C by `cc`.

use std::process::{Command, Output};

use shoal_codegen_x86::{ObjectOptions, Options, Program, compile_module};
use tempfile::TempDir;

use crate::memory::RECURSION;
use crate::{all_options, checked, fixed, link};

pub(crate) struct Executable(TempDir);

impl Executable {
    pub(crate) fn new(ir: &str, options: &Options, object_options: ObjectOptions, c: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let object = link(&fixed(ir), options).object(&object_options).unwrap();
        std::fs::write(directory.path().join("ir.o"), object).unwrap();
        std::fs::write(directory.path().join("host.c"), c).unwrap();
        let built = Self(directory);
        let output = built.shell("cc -O1 -fPIE -pie -rdynamic -Wl,--fatal-warnings host.c ir.o -o program");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        built
    }

    pub(crate) fn shell(&self, command: &str) -> Output {
        Command::new("sh").args(["-c", command]).current_dir(self.0.path()).output().unwrap()
    }

    /// The exit status, standard output and standard error, under a limit of 8 GB on address space.
    pub(crate) fn run(&self, arguments: &str) -> (Option<i32>, String, String) {
        let output = self.shell(&format!("ulimit -v 8000000; ulimit -c 0; exec ./program {arguments}"));
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn arguments_pass_both_ways_in_registers_and_on_the_stack() {
    let types = [
        ("i8", "signed char"),
        ("f64", "double"),
        ("i64", "long"),
        ("f32", "float"),
        ("i32", "int"),
        ("i16", "short"),
        ("f64", "double"),
    ];
    let params: Vec<_> = types.iter().cycle().take(25).enumerate().collect();
    let list = |each: &dyn Fn(usize, &str, &str) -> String| {
        params.iter().map(|&(n, (ir, c))| each(n, ir, c)).collect::<Vec<_>>().join(", ")
    };
    let (declared, ir_types) = (list(&|n, ir, _| format!("p{n}: {ir}")), list(&|_, ir, _| ir.into()));
    let (names, c_params) = (list(&|n, _, _| format!("p{n}")), list(&|n, _, c| format!("{c} p{n}")));
    // The second call needs every argument to outlive the first.
    let ir = format!(
        "import fn weigh({ir_types}) -> f64
        export fn relay({declared}) -> f64 {{
            a = call weigh({names})
            b = call_indirect.f64 &weigh({names})
            sum = fadd a, b
            return sum
        }}"
    );
    let (weights, values) =
        (list(&|n, _, _| format!("sum = sum * 2 + p{n}")), list(&|n, _, _| format!("{}", n as i32 * 3 - 30)));
    let c = format!(
        "double relay({c_params});
        double weigh({c_params}) {{
            if ((long)__builtin_frame_address(0) % 16) __builtin_abort();
            double sum = 0; {weights}; return sum;
        }}
        int main() {{ return relay({values}) == 2 * weigh({values}) ? 42 : 1; }}"
    );
    for options in all_options() {
        assert_eq!(Executable::new(&ir, &options, ObjectOptions::default(), &c).run("").0, Some(42));
    }
}

#[test]
fn variadic_calls_and_imported_data() {
    let ir = r#"import fn fprintf(ptr, ptr, ...) -> i32
        import data stdout
        data format = "%d %g %g %g %g %g %g %g %g %g %ld %ld %ld %ld %s\n\0"
        data word = "end\0"
        data words = &word
        export fn main() -> i32 {
            out = load.ptr [&stdout]
            last = load.ptr [&words]
            call fprintf(out, &format, i32 -1, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.5, 1, 2, 3, 99999999999, last)
            call_indirect &fprintf(out, &format, i32 0, 0.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.5, 1, 2, 3, 4, last) variadic
            return 7
        }"#;
    let expected = "-1 1 2 3 4 5 6 7 8 9.5 1 2 3 99999999999 end\n0 0.5 2 3 4 5 6 7 8 9.5 1 2 3 4 end\n";
    let built = Executable::new(ir, &checked(), ObjectOptions::default().executable(true), "");
    assert_eq!(built.run(""), (Some(7), expected.into(), String::new()));
}

fn troubled() -> String {
    let main = r#"
        file 0 "a.smp"
        file 1 "100%s.smp"
        trap_hook goodbye
        import fn puts(ptr) -> i32
        data bye = "bye\0"
        fn goodbye() {
            call puts(&bye)
            return
        }
        export fn main(argc: i32, argv: ptr) -> i32 {
        entry:
            switch argc, [2] fail, [3] endless, [4] large, [5] wild, else deep
        fail:
            trap index @1:12:5
        endless:
            call depth(-1)
            return 0
        large:
            call roomy(-1)
            return 0
        wild:
            store [null + 8], 1
            return 0
        deep:
            call depth(3000000)
            return 3
        }"#;
    format!("{main}{RECURSION}")
}

#[test]
fn an_executable_reports_traps_and_stack_overflow() {
    let built = Executable::new(&troubled(), &checked(), ObjectOptions::default().executable(true), "");
    assert_eq!(built.run("").0, Some(3));
    let report = "error: array index out of range at 100%s.smp:12:5\n  in main at 100%s.smp:12:5\n";
    assert_eq!(built.run("x"), (Some(70), "bye\n".into(), report.into()));
    let (status, output, error) = built.run("x x x");
    assert_eq!((status, &*output), (Some(70), "bye\n"));
    assert!(
        error.starts_with("error: stack overflow\n  in roomy\n  ... and ") && error.ends_with("  in main\n"),
        "{error}"
    );
    assert_eq!(built.run("x x x x").0, None, "a wild store is no overflow");
}

#[test]
fn a_library_leaves_signals_to_its_host_and_can_be_shared() {
    let built = Executable::new(&troubled(), &checked(), ObjectOptions::default(), "");
    assert_eq!(built.run("x").0, Some(70));
    assert_eq!(built.run("x x").0, None);
    assert!(built.shell("cc -shared -Wl,--fatal-warnings ir.o -o ir.so").status.success());
}

#[test]
fn the_unwinder_walks_through_every_kind_of_frame() {
    let ir = "import fn frames() -> i64
        export fn outer(n: i64, k: i64) -> i64 {
        entry:
            branch n, more, done
        done:
            r = call large()
            kept = iadd r, k
            return kept
        more:
            m = iadd n, -1
            inner = call outer(m, k)
            sum = iadd inner, k
            return sum
        }
        fn large() -> i64 {
            s = slot 20000 align 16
        entry:
            store [s], 0
            r = call frames()
            zero = load.i64 [s]
            sum = iadd r, zero
            return sum
        }";
    let c = "#include <execinfo.h>
        long outer(long, long);
        __attribute__((noinline)) long frames(void) { void *found[64]; return backtrace(found, 64); }
        int main() { return outer(5, 0) - frames(); }";
    for options in all_options() {
        assert_eq!(Executable::new(ir, &options, ObjectOptions::default(), c).run("").0, Some(7));
    }
}

#[test]
fn line_tables_name_the_source() {
    let ir = "file 0 \"main.smp\"\nexport fn main(n: i32) -> i32 {\nm = imul n, n @12:3\nreturn m @13:1\n}";
    let object_options = ObjectOptions::default().debug(true).directory("/source");
    let built = Executable::new(ir, &checked().positions(true), object_options, "");
    let output = built.shell("addr2line -f -e program $(nm program | sed -n 's/ T main$//p')");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "main\n/source/main.smp:12\n");
}

#[test]
fn the_order_of_compilation_does_not_matter() {
    let module = fixed(&troubled());
    let mut functions = compile_module(&module, &checked()).unwrap();
    let object = |functions| Program::link(&module, functions).unwrap().object(&ObjectOptions::default()).unwrap();
    let forward = object(functions.clone());
    functions.reverse();
    assert_eq!(object(functions), forward);
}

#[test]
fn a_shared_library_and_its_host_see_one_copy_of_exported_data() {
    let ir = "export data counter writable = i64 0
        data pointer = &counter
        export fn bump() -> ptr {
            x = load.i64 [&counter]
            y = iadd x, 1
            store [&counter], y
            p = load.ptr [&pointer]
            return p
        }";
    let c = "extern long counter; long *bump(void);
        int main() { bump(); bump(); return bump() == &counter ? counter : 99; }";
    let built = Executable::new(ir, &checked(), ObjectOptions::default(), c);
    assert_eq!(built.run("").0, Some(3));
    for model in ["-fPIE -pie", "-fno-pie -no-pie"] {
        assert!(
            built.shell(&format!("cc -shared ir.o -o ir.so && cc {model} host.c ./ir.so -o program")).status.success()
        );
        assert_eq!(built.run("").0, Some(3));
    }
}

#[test]
fn narrow_arguments_are_extended_as_the_signature_says() {
    let ir = "import fn sum(i8 sext, i8 zext, i16 sext, i16 zext, i8 zext, i8 sext, i8 zext, i16 sext) -> i32
        export fn relay(x: i64) -> i32 {
            a = trunc.i8 x
            b = trunc.i16 x
            r = call sum(a, a, b, b, -1, -2, a, b)
            return r
        }";
    // Taking them as `int` sees what clang and rustc would.
    let c = "int relay(long);
        int sum(int a, int b, int c, int d, int e, int f, int g, int h) {
            return a == -128 && b == 128 && c == -128 && d == 65408 && e == 255 && f == -2 && g == 128 && h == -128;
        }
        int main() { return 41 + relay(0x123456789abcff80); }";
    for options in all_options() {
        assert_eq!(Executable::new(ir, &options, ObjectOptions::default(), c).run("").0, Some(42));
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn emulated_an_executable_checks_its_processor() {
    let ir = "export fn main(n: i32) -> i32 {\nm = popcount n\nreturn m\n}";
    let built = Executable::new(ir, &checked(), ObjectOptions::default().executable(true), "");
    let old = built.shell("qemu-x86_64 -cpu core2duo ./program");
    assert_eq!(old.status.code(), Some(70));
    assert!(String::from_utf8(old.stderr).unwrap().contains("needs x86-64-v2"));
    assert_eq!(built.shell("qemu-x86_64 -cpu Nehalem ./program").status.code(), Some(1));
    let newer = checked().cpu(shoal_codegen_x86::Cpu::X86_64V3);
    let built = Executable::new(ir, &newer, ObjectOptions::default().executable(true), "");
    assert!(
        String::from_utf8(built.shell("qemu-x86_64 -cpu Nehalem ./program").stderr)
            .unwrap()
            .contains("needs x86-64-v3")
    );
    assert_eq!(built.shell("qemu-x86_64 -cpu max ./program").status.code(), Some(1));
}

#[test]
fn an_executable_reports_an_access_that_faults_and_dies_of_any_other() {
    let ir = r#"file 0 "guest"
        export fn main(count: i32) -> i32 {
            p = inttoptr 64
            switch count, [1] reads, [2] writes, else crashes
        reads:
            x = load.i32 [p] faulting @3:4
            y = iadd count, x @5:6
            return y
        writes:
            store [p], count faulting @7:8
            return 0
        crashes:
            store [p], count
            return 0
        }"#;
    let executable = Executable::new(ir, &checked(), ObjectOptions::default().executable(true), "");
    for (arguments, place) in [("", "guest:3:4"), ("write", "guest:7:8")] {
        let (status, _, errors) = executable.run(arguments);
        assert_eq!(status, Some(70));
        assert!(errors.starts_with("error: out of bounds memory access") && errors.contains(place), "{errors}");
    }
    assert_eq!(executable.run("any other").0, None);
}
