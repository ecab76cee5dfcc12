//! The command line when memory is short, a build is interrupted, or names and libraries are odd.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use crate::support::{Done, Sandbox};

const HELLO: (&str, &str) = ("a.smp", "sys.io.println(\"hello\");");

fn file_names(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("")).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn help_that_cannot_be_written_is_a_failure() {
    let sandbox = Sandbox::with(&[]);
    for words in ["--help", "--version", "run -h", "help build", "completions bash"] {
        sandbox.shell(&format!("shoal {words} > /dev/full")).fails(1, "cannot write standard output");
        assert_eq!(sandbox.run_unread(&format!("shoal {words}")).status, 0);
    }
}

#[test]
fn a_path_that_names_a_directory_is_not_written_as_a_file() {
    let sandbox = Sandbox::with(&[HELLO, ("old", "old")]);
    for words in ["-o new/", "-o new/.", "-o old/", "-o a.smp/", "-o a.o --depfile new/", "-o ."] {
        sandbox.run(&format!("shoal build --emit obj a.smp {words}")).fails(1, "directory");
    }
    assert_eq!(file_names(&sandbox), ["a.smp", "old"]);
    assert_eq!(sandbox.read("old"), "old");
}

#[test]
fn an_output_pipe_whose_reader_leaves_is_a_failure() {
    let sandbox = Sandbox::with(&[("a.smp", &format!("sys.io.p(\"{}\");", "x".repeat(1 << 20)))]);
    sandbox.shell("mkfifo out; true < out & shoal build --emit obj a.smp -o out").fails(1, "cannot write out");
}

#[test]
fn under_any_limit_on_memory_it_works_or_says_so() {
    let sandbox = Sandbox::with(&[HELLO]);
    for limit in ["-v 70000", "-v 100000", "-v 130000", "-v 160000", "-d 20000", "-d 70000"] {
        for command in ["check", "run", "build --emit obj -o a.o"] {
            let done = sandbox.shell(&format!("ulimit {limit}; RUST_BACKTRACE=1 shoal {command} a.smp"));
            assert!(done.status == 0 || done.status == 1 && done.stderr.contains("memory"), "{done:#?}");
        }
    }
    for limit in ["-v 400000", "-v 1100000", "-v 1150000", "-d 1100000"] {
        assert_eq!(sandbox.shell(&format!("ulimit {limit}; shoal run a.smp")).success(), "hello\n");
    }
    sandbox.write("large.smp", vec![b' '; 150 << 20]);
    sandbox.shell("ulimit -v 200000; shoal check large.smp").fails(1, "memory is short");
}

#[test]
fn an_interrupted_build_leaves_no_files() {
    let sandbox = Sandbox::with(&[HELLO]);
    for (name, number) in [("TERM", 15), ("HUP", 1)] {
        sandbox.write("bin/cc", format!("#!/bin/sh\n: > $TMPDIR/cc.o\nkill -{name} $PPID\nexec /bin/sleep 600\n"));
        sandbox.run("chmod +x bin/cc").success();
        let mut build = sandbox.command("shoal");
        build.args(["build", "a.smp", "-o", "a", "--depfile", "a.d"]).env("PATH", sandbox.path("bin"));
        // SAFETY: `signal` may be called between `fork` and `exec`. Under `nohup` the signal would be ignored.
        #[allow(unsafe_code)]
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut build, move || {
                libc::signal(number, libc::SIG_DFL);
                Ok(())
            })
        };
        assert_eq!(build.status().unwrap().signal(), Some(number));
        assert_eq!(file_names(&sandbox), ["a.smp", "bin"]);
    }
    sandbox.shell("ulimit -f 1; shoal build --emit obj a.smp -o a.o").fails(1, "cannot write a.o");
    assert_eq!(file_names(&sandbox), ["a.smp", "bin"]);
}

#[test]
fn a_depfile_escapes_tabs_and_backslashes() {
    let sandbox = Sandbox::with(&[]);
    let build = |name: &str| {
        sandbox.write(name, "");
        Done::of(sandbox.command("shoal").args(["build", "--emit", "obj", name, "-o", "a.o", "--depfile", "-"]))
    };
    for (name, escaped) in [("a\tb", "a\\\tb"), (r"a\ b", r"a\\\ b"), (r"a\\#b", r"a\\\\\#b"), (r"a\b c", r"a\b\ c")] {
        assert_eq!(build(name).success(), format!("a.o: {escaped}\n"));
    }
    assert_eq!(build("a;b|c").success(), format!("a.o: {}\n", r"a\\\;b\|c"));
    build("a\nb").fails(1, "line break");
}

#[test]
fn an_extension_counts_in_any_letter_case() {
    let sandbox = Sandbox::with(&[
        ("a.EPT", "node id(x : int) returns (y : int) let y = x; tel"),
        ("a.IR", "fn main() -> i64 {\nreturn 3\n}"),
    ]);
    assert_eq!(sandbox.run_with_input("shoal run --node id a.EPT", "4\n").success(), "4\n");
    assert!(sandbox.run("shoal minimize a.EPT").success().contains("node id"));
    assert_eq!(sandbox.run("shoal run a.IR").status, 3);
}

#[test]
fn every_pass_that_the_help_offers_can_be_skipped() {
    let sandbox = Sandbox::with(&[HELLO]);
    let help = sandbox.run("shoal run --help").success();
    let offered = help.split("--skip").nth(1).unwrap().split("[possible values:").nth(1).unwrap();
    let offered: String = offered.split(']').next().unwrap().split_whitespace().collect();
    assert!(offered.contains("peephole"), "{offered}");
    assert_eq!(sandbox.run(&format!("shoal run --skip {offered} a.smp")).success(), "hello\n");
}

#[test]
fn a_dump_is_shown_or_its_absence_is_explained() {
    let sandbox = Sandbox::with(&[HELLO]);
    for command in ["build --emit ir -o -", "build --emit dot -o -", "opt", "eval"] {
        let done = sandbox.run(&format!("shoal {command} --dump-after gcm,libm a.smp"));
        assert_eq!(["; after gcm", "; after libm", "warning"].map(|text| done.stderr.matches(text).count()), [1, 1, 0]);
        assert_eq!(done.success(), sandbox.run(&format!("shoal {command} a.smp")).success());
    }
    for words in ["run -O0", "run --skip peephole", "check"] {
        sandbox.run(&format!("shoal {words} --dump-after peephole a.smp")).fails(0, "ran no such pass");
    }
}

#[test]
fn an_executable_from_ir_reads_its_argument_as_run_does() {
    let text = "import fn labs(i64) -> i64\nfn main(n: i64) -> i64 {\nhigh = shr n, 57\nm = xor n, high\nreturn m\n}";
    let sandbox = Sandbox::with(&[("a.ir", text)]);
    sandbox.run("shoal build a.ir -o a").success();
    let limits = ["9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"];
    for word in
        ["7", "+7", "-7", " 7", "7 ", "007", "", "-", "+-7", "0x7", "92233720368547758070"].iter().chain(&limits)
    {
        let expected = Done::of(sandbox.command("shoal").args(["run", "a.ir", word])).status;
        assert_eq!(Done::of(sandbox.command("./a").arg(word)).status, expected, "{word:?}");
    }
}

#[test]
fn run_takes_the_libraries_that_build_takes() {
    let sandbox = Sandbox::with(&[
        ("seven.c", "long factor = 7; long seven(long x) { return factor * x; }"),
        ("outer.c", "long seven(long); long outer(long x) { return seven(x); }"),
        ("lib/libscript.so", "/* GNU ld script */\nINPUT(libseven.so)\n"),
        ("seven.smp", "{int -> int} seven = \"C\"; return seven(6);"),
        ("outer.smp", "{int -> int} outer = \"C\"; return outer(6);"),
    ]);
    let libraries = "cc -shared -fPIC seven.c -o lib/libseven.so && cc -shared -fPIC outer.c -o lib/libouter.so &&
        cp lib/libseven.so lib/libexact.so.1 && cc -c -fPIE seven.c && ar rc lib/libarchive.a seven.o";
    sandbox.shell(libraries).success();
    for words in
        ["-l script seven.smp", "-l outer -l seven outer.smp", "-l archive seven.smp", "-l :libexact.so.1 seven.smp"]
    {
        sandbox.run(&format!("shoal build -o a -L lib {words}")).success();
        assert_eq!(sandbox.run("./a").status, 42, "{words}");
        for engine in ["run --print", "eval"] {
            assert_eq!(sandbox.run(&format!("shoal {engine} -L lib {words}")).success(), "42\n");
        }
    }
    assert_eq!(sandbox.shell("LIBRARY_PATH=lib shoal eval -l seven seven.smp").success(), "42\n");
}

#[test]
fn exit_handlers_and_threads_outlive_main() {
    let program = r#"{{-> int} -> i32} atexit = "C"; {{i32 i64 -> int} i64 -> i32} on_exit = "C";
        {i64 i64 {i64 -> int} i64 -> i32} pthread_create = "C"; {u32 -> i32} usleep = "C";
        i64 thread = new int[1];
        pthread_create(thread, 0, { i64 unused -> while (1) usleep(1); }, 0);
        atexit({ -> usleep(20000); sys.io.println("last"); });
        on_exit({ i32 status, i64 unused -> sys.io.println(status); }, 0);
        return 3;"#;
    let sandbox = Sandbox::with(&[("a.smp", program)]);
    sandbox.run("shoal build a.smp -o a").success();
    for line in ["shoal run a.smp", "./a"] {
        assert_eq!(sandbox.run(line).fails(3, "").stdout, "3\nlast\n");
    }
}
