//! Failures of input and output, and of the boundary with C, that must not look like success.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use crate::support::{Done, Sandbox};

const NATIVE: [&str; 3] = ["./a", "shoal run a.smp", "shoal run -O0 a.smp"];
const ENGINES: [&str; 3] = ["./a", "shoal run a.smp", "shoal eval a.smp"];

/// A folder with the program as `a.smp`, and as the executable `a`.
#[track_caller]
fn built(program: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[("a.smp", program)]);
    sandbox.run("shoal build --verify a.smp -o a").success();
    sandbox
}

/// A folder with the executable `host`, made of C and a Simple library.
#[track_caller]
fn hosted(library: &str, host: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[("a.smp", library), ("host.c", host)]);
    sandbox.run("shoal build --verify --emit obj a.smp -o a.o").success();
    sandbox.run("cc -w -fno-builtin host.c a.o -o host -lm").success();
    sandbox
}

#[test]
fn a_closed_output_ends_a_program_quietly() {
    for write in ["sys.io.println(1)", "sys.io.p(\"x\")", "putchar('x')", "{ sys.io.print(1); sys.io.readLine(); }"] {
        let sandbox = built(&format!("{{i32 -> i32}} putchar = \"C\"; while (1) {write};"));
        for line in ENGINES {
            let done = sandbox.run_unread(line);
            assert_eq!((done.status, done.stderr.as_str()), (0, ""), "{line}: {write}");
        }
    }
}

#[test]
fn a_closed_output_hides_no_failure() {
    let endings = [
        ("return new int[1][arg + 5];", 70, "index"),
        ("sys.io.eprintln(\"bad\"); sys.exit(3);", 3, "bad"),
        ("sys.exit(4);", 4, ""),
    ];
    for (ending, status, message) in endings {
        let sandbox = built(&format!("sys.io.println(1); {ending}"));
        for line in ENGINES {
            sandbox.run_unread(line).fails(status, message);
        }
    }
    let sandbox = built("sys.io.println(1); return 1 / arg;");
    for line in ENGINES {
        sandbox.write("both", format!("{} 2>&1", line.replace("shoal", env!("CARGO_BIN_EXE_shoal"))));
        assert_eq!(sandbox.run_unread("sh both").status, 70, "{line}");
    }
}

#[test]
fn another_broken_pipe_is_a_failed_write() {
    let sandbox = built(r#"sys.io.println(sys.io.writeFile("fifo", new u8[1 << 20])); sys.exit(3);"#);
    sandbox.run("mkfifo fifo").success();
    for line in ENGINES {
        assert_eq!(sandbox.shell(&format!("true < fifo & {line}")).fails(3, "").stdout, "0\n");
    }
}

#[test]
fn a_library_does_not_end_its_host() {
    let library = r#"val say = { -> sys.io.p("x"); }; val listen = { -> sys.io.stdin()#; };"#;
    let host = "#include <signal.h>\nlong say(void), listen(void);
        int main(void) { signal(SIGPIPE, SIG_IGN); return say() == -1 && say() == -1 && !listen() ? 42 : 1; }";
    let sandbox = hosted(library, host);
    assert_eq!(sandbox.run_unread("./host").status, 42);
    let done = sandbox.shell("./host > /dev/full < .");
    assert_eq!((done.status, done.stderr.as_str()), (42, ""));
}

#[test]
fn a_read_error_is_not_the_end_of_the_input() {
    for read in ["sys.io.stdin()#", "!sys.io.readLine()"] {
        let sandbox = built(&format!("sys.io.println({read});"));
        for line in ENGINES {
            assert_eq!(sandbox.shell(&format!("{line} < .")).fails(70, "cannot read standard input").stdout, "");
        }
    }
}

#[test]
fn input_that_does_not_block_is_waited_for() {
    let sandbox = built(r#"sys.io.p("?"); sys.io.print(sys.io.readLine() || ""); sys.io.print(sys.io.stdin());"#);
    let (mut writer, reader) = UnixStream::pair().unwrap();
    reader.set_nonblocking(true).unwrap();
    let mut child = sandbox.command("./a").stdin(OwnedFd::from(reader)).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    for part in ["on", "e\ntw", "o"] {
        std::thread::sleep(std::time::Duration::from_millis(30));
        writer.write_all(part.as_bytes()).unwrap();
    }
    writer.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"onetwo");
}

#[test]
fn output_that_does_not_block_is_waited_for() {
    let sandbox = built(
        "for (int i = 0; i < 500; i++) { sys.io.print(new u8[3000]); sys.io.println(i % 10); sys.io.println(); }",
    );
    let (writer, mut reader) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    let mut child = sandbox.command("./a").stdout(OwnedFd::from(writer)).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(100));
    let mut printed = Vec::new();
    std::io::Read::read_to_end(&mut reader, &mut printed).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(
        printed
            == (0..500).flat_map(|i| format!("{}{}\n\n", "\0".repeat(3000), i % 10).into_bytes()).collect::<Vec<_>>()
    );
}

#[test]
fn a_file_of_any_size_is_read_whole_into_its_own_size() {
    let sandbox =
        built(r#"sys.io.print(sys.io.readFile("in") || "?"); sys.io.readLine(); sys.io.print(sys.io.stdin());"#);
    for size in [0, 1, 4095, 4096, 4097, 4098, 8192, 100_000] {
        let text: String = (0..size).map(|index| char::from(b'a' + (index % 23) as u8)).collect();
        sandbox.write("in", &text);
        assert!(sandbox.run_with_input("./a", format!("first\n{text}")).success() == text.repeat(2), "{size}");
        assert!(sandbox.shell("(echo; cat in) | ./a").success() == text.repeat(2), "{size}");
    }
    let sandbox = built(r#"return (sys.io.readFile("in") || "")# >> 20;"#);
    File::create(sandbox.path("in")).unwrap().set_len(100 << 20).unwrap();
    assert_eq!(sandbox.shell("ulimit -v 150000; ./a").status, 100);
}

#[test]
fn numbers_ignore_the_locale() {
    let program = r#"{i32 i64 -> i64} setlocale = "C"; {i64 i64 -> flt} strtod = "C"; i64 name = "comma", half = "0,5";
        val LC_NUMERIC = 1;
        setlocale(LC_NUMERIC, name);
        sys.io.println(strtod(half, 0) + sys.str.parseFlt("1.25"));"#;
    let sandbox = built(program);
    sandbox.write("source", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    sandbox.shell("localedef -c -i ./source ./comma");
    // Without the locale tools, C reads its own number as 0.
    let expected = if sandbox.path("comma/LC_NUMERIC").exists() { "1.75\n" } else { "1.25\n" };
    assert_eq!(Done::of(sandbox.command("./a").env("LOCPATH", sandbox.path(""))).success(), expected);
}

#[test]
fn functions_that_return_f32_cross_to_and_from_c() {
    let c = "float apply(float (*f)(float), float x) { return f ? f(x) : -1; }
        static float half(float x) { return x / 2; }
        float (*choose(int is_half))(float) { return is_half ? half : 0; }";
    let program = r#"{f32 -> f32} sqrtf = "C"; {{f32 -> f32}? f32 -> f32} apply = "C"; {i32 -> {f32 -> f32}?} choose = "C";
        val show = sys.io.println;
        show(apply(sqrtf, 9.0));
        {f32 -> flt} half = choose(1) || sqrtf;
        show(half(5) + apply(half, 3) + apply(choose(0), 1));
        if (arg) sys.exit(0);
        val all = [{ f32 x -> x * 2; }, sqrtf, half];
        var indirect = apply;
        for (int i = 0; i < all#; i++) show(indirect(all[i], 16) + all[i](4));"#;
    let sandbox = Sandbox::with(&[("a.smp", program), ("c.c", c)]);
    sandbox.run("cc -shared -fPIC c.c -o libcalls.so").success();
    sandbox.run("shoal build --verify -L . -l calls a.smp -o a").success();
    for line in NATIVE {
        assert_eq!(sandbox.run(&line.replace("run", "run -L . -l calls")).success(), "3.0\n3.0\n40.0\n6.0\n10.0\n");
    }
    assert_eq!(sandbox.run("shoal eval -L . -l calls a.smp 1").success(), "3.0\n3.0\n");
}

#[test]
fn an_export_does_not_capture_what_sys_and_the_runtime_need() {
    let taken = ["log", "sin", "write", "exit", "mmap", "madvise", "fwrite", "fflush", "memmove", "memcpy", "dprintf"];
    let exports: String = taken.iter().map(|name| format!("val {name} = {{ -> 7; }};\n")).collect();
    let work = r#"val TABLE = [sys.libc.write];
        val work = { flt x, int index ->
            int[] all = new int[index + (1 << 22)], copied = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
            sys.io.println(sys.math.log(x) + sys.math.sin(x - 1) + log() + copied[index] + all[index]);
            sys.io.eprintln((sys.io.readFile("host.c") || "")# > 0);
            return TABLE[index](-1, 0, 0);
        };"#;
    let host = "long work(double, long), sin(void); int main(void) { return work(1, 0) + sin() != 6 || work(1, 1); }";
    let sandbox = hosted(&(exports + work), host);
    sandbox.run("cc -shared a.o -o liba.so").success();
    sandbox.run("cc -w -fno-builtin host.c ./liba.so -o shared").success();
    for line in ["./host", "./shared"] {
        assert_eq!(sandbox.run(line).fails(70, "1\n1\nerror: array index").stdout, "8.0\n9.0\n");
    }
    sandbox.write("a.smp", "val dlsym = { -> 1; }; val log = { flt x -> sys.math.log(x); }; val free = { -> 1; };");
    sandbox.run("shoal build --emit obj a.smp -o a.o").fails(1, "`dlsym`").fails(1, "exporting `free` replaces");
}

#[test]
fn an_assertion_names_its_place() {
    let program = r#"struct S { int n; }; val assert = sys.assert;
        val say = { u8[~] text -> sys.io.print("said "); text; };
        S? s = arg != 1 ? new S { n = arg; };
        assert(s);
        sys.assert(s.n != 2, say("n is two"));
        return s.n;"#;
    let sandbox = built(program);
    for line in ENGINES {
        assert_eq!(sandbox.run(&format!("{line} 1")).fails(70, "assertion failed").fails(70, "a.smp:4:9").stdout, "");
        let done =
            sandbox.run(&format!("{line} 2")).fails(70, "n is two\nerror: assertion failed").fails(70, "a.smp:5:9");
        assert_eq!(done.stdout, "said ");
        assert!(!sandbox.run(&format!("{line} 0")).success().contains("said"));
    }
}

#[test]
fn exit_ends_the_flow() {
    let program = r#"val die = { u8[~] why -> sys.io.eprintln(why); sys.exit(3); };
        val line = { -> val read = sys.io.readLine(); if (read) return read; die("no line"); };
        val second = sys.io.readLine();
        if (!second) sys.exit(4);
        val same = second# > 9 ? die("long") : second;
        sys.exit(same# + line()#);"#;
    let sandbox = built(program);
    for line in ENGINES {
        assert_eq!(["", "a\n", "ab\ncde\n"].map(|input| sandbox.run_with_input(line, input).status), [4, 3, 5]);
    }
}

#[test]
fn a_variable_of_c_is_read_afresh() {
    let c = "#include <signal.h>\n#include <sys/time.h>\nvolatile long flag; volatile double level;
        static void tick(int signal) { flag++; level += 0.5; }
        long start(void) { signal(SIGALRM, tick); return setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, 0); }";
    let program = r#"i64 flag = "C"; flt level = "C"; {-> int} start = "C"; val isLate = { -> flag > 4; };
        start();
        while (!flag) {}
        while (!isLate()) {}
        for (flt first = level; level == first;) {}
        sys.exit(42);"#;
    let sandbox = Sandbox::with(&[("a.smp", program), ("c.c", c)]);
    sandbox.run("cc -shared -fPIC c.c -o libflag.so").success();
    sandbox.run("shoal build --verify -L . -l flag a.smp -o a").success();
    for line in ENGINES {
        let line = line.replace("a.smp", "-L . -l flag a.smp");
        assert_eq!(sandbox.shell(&format!("ulimit -t 60; {line}")).status, 42, "{line}");
    }
}
