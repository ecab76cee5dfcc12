//! Run-time errors that explain themselves, and sessions with the real gdb.

use crate::support::Sandbox;

/// The standard error of `file` under each engine at `level`, each of which must exit with 70.
fn errors(sandbox: &Sandbox, level: &str, file: &str, arg: &str) -> [String; 3] {
    sandbox.run(&format!("shoal build --verify {level} {file} -o program")).success();
    let lines = [
        format!("shoal run {level} {file} {arg}"),
        format!("shoal eval {level} {file} {arg}"),
        format!("./program {arg}"),
    ];
    lines.map(|line| sandbox.run(&line).fails(70, "error: ").stderr)
}

#[track_caller]
fn explains(file: &str, text: &str, arg: &str, expected: &str) {
    let sandbox = Sandbox::with(&[(file, text)]);
    for level in ["-O0", "-O2"] {
        assert_eq!(errors(&sandbox, level, file, arg), [expected; 3], "{level}");
    }
}

#[test]
fn an_error_gives_its_numbers_and_its_calls() {
    let text = "val get = { int[] a, int i -> a[i]; };\n\
                val twice = { int[] a, int i -> get(a, i) + get(a, 2 * i); };\n\
                return twice(new int[arg + 1], arg) + 1;";
    let expected = "error: array index out of range at a.smp:1:31\n  the index is 6, but the length is 4\n  \
                    in get at a.smp:1:31\n  in twice at a.smp:2:45\n  in script at a.smp:3:8\n";
    explains("a.smp", text, "3", expected);
    let expected =
        "error: array length is negative or too large at a.smp:3:14\n  the length is -4\n  in script at a.smp:3:14\n";
    explains("a.smp", text, "-5", expected);
}

#[test]
fn an_error_in_sys_leads_back_to_the_program() {
    let sandbox = Sandbox::with(&[("a.smp", "\nsys.str.slice(\"abc\", 1, 9);")]);
    for error in errors(&sandbox, "-O2", "a.smp", "") {
        assert!(error.contains("but the length is 3\n") && error.contains("\n  in sys.str.slice at "), "{error}");
        assert!(error.ends_with("\n  in script at a.smp:2:1\n"), "{error}");
    }
}

/// The stub must move them to its own two registers from whichever they are in.
#[test]
fn the_index_and_the_length_may_be_anywhere() {
    for (index, length, values) in
        [("a", "b", (7, 5)), ("b", "a", (5, 7)), ("c", "a", (3, 7)), ("-1", "a", (-1, 7)), ("d", "2", (9, 2))]
    {
        let text = format!(
            "export fn check(a: i64, b: i64, c: i64) -> i64 {{\n d = iadd a, 2\n branch c, bad, good\n\
             bad:\n trap index {index}, {length}\ngood:\n return a\n}}\n\
             fn main(x: i64) -> i64 {{\n y = call check(7, 5, x)\n z = iadd y, 1\n return z\n}}"
        );
        let numbers = format!("the index is {}, but the length is {}", values.0, values.1);
        explains("a.ir", &text, "3", &format!("error: array index out of range\n  {numbers}\n  in check\n  in main\n"));
    }
}

#[test]
fn frames_that_repeat_are_counted() {
    let text = "val even = { int n -> n ? odd(n - 1) ^ n : 1 / n; };\nval odd = { int n -> even(n - 1) ^ n; };\nreturn even(arg) + 1;";
    let expected = "error: integer division by zero at a.smp:1:46\n  in even at a.smp:1:46\n  in odd at a.smp:2:22\n  \
                    in even at a.smp:1:27\n  ... and 998 more of the above\n  in script at a.smp:3:8\n";
    explains("a.smp", text, "1000", expected);
}

#[test]
fn a_long_backtrace_is_cut() {
    let function =
        |n: usize| format!("export fn f{n}() {{\n call f{}()\n x = load_volatile.i8 [&byte]\n return\n}}\n", n + 1);
    let chain: String = (0..120).map(function).collect();
    let text =
        format!("data byte = \"a\"\n{chain}fn f120() {{\n trap unreachable\n}}\nfn main() {{\n call f0()\n return\n}}");
    let frames: String = (21..=120).rev().map(|n| format!("  in f{n}\n")).collect();
    let expected = format!("error: unreachable code was reached\n{frames}  ... and others\n");
    assert_eq!(errors(&Sandbox::with(&[("a.ir", &text)]), "-O0", "a.ir", ""), [&*expected; 3]);
}

#[test]
fn a_stack_overflow_names_its_function() {
    // A large frame fills the stack soon. With `arg`, the overflow comes in C.
    let text = "import fn snprintf(ptr, i64, ptr, ...) -> i32\ndata format = \"%f\\0\"\n\
                fn down(n: i64) -> i64 {\n room = slot 2000 align 8\n store_volatile [room], n\n branch n, print, deeper\n\
                print:\n call snprintf(room, 100, &format, f64 1.5)\n jump deeper\n\
                deeper:\n x = call down(n)\n y = xor x, 1\n return y\n}\n\
                fn main(n: i64) -> i64 {\n x = call down(n)\n y = iadd x, 1\n return y\n}";
    let sandbox = Sandbox::with(&[("a.ir", text)]);
    sandbox.run("shoal build a.ir -o a").success();
    for line in ["shoal run a.ir 0", "shoal run a.ir 1", "./a 0", "./a 1"] {
        let error = sandbox.run(line).fails(70, "").stderr.replace(char::is_numeric, "");
        assert_eq!(error, "error: stack overflow\n  in down\n  ... and  more of the above\n  in main\n", "{line}");
    }
}

#[test]
fn stored_ir_keeps_its_inlined_calls() {
    let sandbox = Sandbox::with(&[(
        "a.smp",
        "val get = { int[] a, int i -> a[i]; };\nval main = { int n -> get([1, 2], n) + 1; };",
    )]);
    sandbox.run("shoal build --emit ir a.smp -o a.ir").success();
    let expected = sandbox.run("shoal run a.smp 2").fails(70, "\n  in main at a.smp:2:23\n").stderr;
    assert_eq!(errors(&sandbox, "-O2", "a.ir", "2"), [&*expected; 3]);
}

const SHAPES: &str = "struct Point { int x; f32 y; Point? next; u8[~] name; };
val measure = { Point p, int[] sizes, flt scale ->
    int total = 0;
    for (int i = 0; i < sizes#; i++) {
        int size = sizes[i] * 2;
        total += size;
    }
    {
        bool total = true;
        sys.io.println(total);
    }
    return total + p.x;
};
val limit = 40;
Point last = new Point { x = 1; name = \"last\"; };
Point first = new Point { x = arg - 7; y = 2.5; next = last; name = \"first\"; };
int[] !sizes = [10, 20, 30];
return measure(first, sizes, 0.5) & 0;
";

/// What gdb prints for these commands, on an executable and then under `run`.
fn gdb(level: &str, text: &str, commands: &str) -> [String; 2] {
    let sandbox = Sandbox::with(&[("a.smp", text), ("script", &format!("set breakpoint pending on\n{commands}\n"))]);
    sandbox.run(&format!("shoal build -g --verify {level} a.smp -o a")).success();
    ["./a".to_owned(), format!("{} run -g {level} a.smp", env!("CARGO_BIN_EXE_shoal"))].map(|program| {
        let mut gdb = sandbox.command("gdb");
        gdb.args(["-nx", "-batch", "-x", "script", "--args"]);
        crate::support::Done::of(gdb.args(program.split(' '))).success()
    })
}

#[track_caller]
fn shows_in_order(session: &str, expected: &[&str]) {
    let mut rest = session;
    for text in expected {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} in its place:\n{session}")).1;
    }
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_shows_variables_in_unoptimized_code() {
    let commands = "break a.smp:measure\nrun\nprint *p\nprint *p.next.name\nprint *sizes\nprint sizes.data[2]\n\
                    next\nnext\nnext\nnext\nnext\nnext\ninfo locals\nbreak 10\ncontinue\nprint total\nbreak 12\ncontinue\n\
                    info locals\nup\nprint limit\ndown\nfinish";
    for session in gdb("-O0", SHAPES, commands) {
        shows_in_order(
            &session,
            &[
                "measure (p=0x",
                ", scale=0.5) at a.smp:3\n",
                "$1 = {x = -7, y = 2.5, next = 0x",
                "data = \"last\"}\n",
                "$3 = {length = 3, data = {10, 20, 30}}\n$4 = 30\n",
                "\n6\t",
                "size = 40\ni = 1\ntotal = 20\n",
                "$5 = true\n",
                "p.x;\ntotal = 120\n#1 ",
                "$6 = 40\n",
                "Value returned is $7 = 113\n",
            ],
        );
    }
}

#[test]
#[ignore = "needs gdb"]
fn tools_gdb_gives_inlined_calls_frames_and_breakpoints() {
    let text = "{int -> int} labs = \"C\";\n{-> i32} getpid = \"C\";\nval askPid = { ->\n    return getpid() + 1;\n};\n\
                val outer = { ->\n    return labs(askPid()) + 1;\n};\nreturn outer() < 0;";
    for session in gdb("-O2", text, "break askPid\nrun\nbacktrace\ninfo frame") {
        shows_in_order(
            &session,
            &["#0  askPid () at a.smp:4\n", "outer () at a.smp:7\n", "script () at a.smp:9\n", "inlined into"],
        );
    }
}
