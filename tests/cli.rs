//! The command line: arguments, exit statuses, outputs, and trouble with the world outside.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use crate::support::{Done, Sandbox};

const DOUBLE: (&str, &str) = ("a.smp", "return arg * 2;");
const ENGINES: [&str; 2] = ["shoal run --print", "shoal eval"];

#[test]
fn words_after_the_file_belong_to_the_program() {
    let sandbox = Sandbox::with(&[DOUBLE]);
    for (words, result) in
        [("", "0\n"), ("21", "42\n"), ("-21 7", "-42\n"), ("--help", "0\n"), ("-O0 4", "0\n"), ("4x", "0\n")]
    {
        ENGINES.iter().for_each(|engine| {
            assert_eq!(sandbox.run(&format!("{engine} a.smp {words}")).success(), result, "{words}")
        });
    }
    assert_eq!(sandbox.run("shoal run a.smp 130").status, 4);
}

#[test]
fn hand_written_ir_runs_and_links() {
    let sandbox = Sandbox::with(&[
        ("int.ir", "fn main(n: i32) -> i32 {\nm = imul n, 2\nreturn m\n}"),
        ("float.ir", "fn main() -> f64 {\nreturn 3\n}"),
        ("library.ir", "export fn f() {\nreturn\n}"),
        ("bad.ir", "fn main() -> i64 {\n    return x\n}"),
    ]);
    for engine in ENGINES {
        assert_eq!(sandbox.run(&format!("{engine} int.ir -4")).success(), "-8\n");
        assert_eq!(sandbox.run(&format!("{engine} float.ir")).success(), "3.0\n");
        sandbox.run(&format!("{engine} library.ir")).fails(1, "no `main`");
        sandbox.run(&format!("{engine} bad.ir")).fails(1, "error[ir]").fails(1, "bad.ir:2:12").fails(1, "return x");
    }
    sandbox.run("shoal build int.ir -o int").success();
    assert_eq!(["./int 21", "./int 21x", "./int"].map(|line| sandbox.run(line).status), [42, 0, 0]);
}

#[test]
fn a_run_time_error_comes_after_the_output_and_names_its_place() {
    let sandbox = Sandbox::with(&[("a.smp", "sys.io.println(1);\nreturn 7 / arg;")]);
    sandbox.run("shoal build a.smp -o a").success();
    for line in ["shoal run a.smp", "shoal eval a.smp", "./a"] {
        assert_eq!(sandbox.run(line).fails(70, "division by zero").fails(70, "a.smp:2:").stdout, "1\n");
    }
    sandbox.write("loop.smp", "while (1) {}");
    sandbox.run("shoal eval --fuel 1000 loop.smp").fails(70, "fuel");
}

#[test]
fn bad_usage_exits_with_2() {
    let sandbox = Sandbox::with(&[DOUBLE, ("n.ept", "node id(x : int) returns (y : int) let y = x; tel")]);
    let cases = [
        ("", "Usage"),
        ("run", "FILE"),
        ("run -O3 a.smp", "possible values"),
        ("run -j 0 a.smp", "-j"),
        ("run --skip peep a.smp", "peephole"),
        ("run --skip gcm a.smp", "cannot be skipped"),
        ("run --node id a.smp", "Heptagon"),
        ("run n.ept", "--node"),
        ("run --node di n.ept", "id"),
        ("build a.smp", "-o"),
        ("opt --passes gcm,peephole a.smp", "needs a floating graph"),
        ("minimize a.smp", ".ept"),
    ];
    for (words, message) in cases {
        sandbox.run(&format!("shoal {words}")).fails(2, message);
    }
}

#[test]
fn reports_work_on_every_command_that_compiles() {
    let sandbox = Sandbox::with(&[DOUBLE]);
    for command in ["run", "eval", "build -o a", "build --emit ir -o -", "check --remarks", "opt"] {
        let done = sandbox.run(&format!(
            "shoal {command} --verify -j 2 --skip minimize --stats --timings --dump-after peephole a.smp"
        ));
        let done = done.fails(0, "; after peephole").fails(0, "visits").fails(0, "elapsed");
        assert!(!done.stderr.contains("minimize"), "{done:#?}");
    }
}

#[test]
fn remarks_list_the_checks_that_are_left() {
    let text = "val f = { int[] a, int k ->\n  int sum = 0;\n  for (int i = 0; i < a#; i++) sum += a[i];\n  return sum + a[k];\n};";
    let remarks = Sandbox::with(&[("f.smp", text)]).run("shoal check --remarks f.smp").success();
    let checks: Vec<&str> = remarks.lines().filter(|line| line.contains("check")).collect();
    assert!(checks.len() == 1 && checks[0].starts_with("f.smp:4:"), "{remarks}");
}

#[test]
fn remarks_say_of_each_loop_how_wide_it_is_or_why_not() {
    let text = "val f = { u8[] a, flt[] b ->
        for (int i = 0; i < a#; i++) a[i] = a[i] + 1;
        flt sum = 0.0;
        for (int i = 0; i < b#; i++) sum += b[i];
        for (int i = 0; i < a#; i += 2) a[i] = 0;
        return sum;
    };";
    let remarks = Sandbox::with(&[("f.smp", text)]).run("shoal check --remarks --cpu x86-64-v3 f.smp").success();
    let loops: Vec<&str> = remarks.lines().filter(|line| line.contains("this loop")).collect();
    let expected =
        [("2", "is vectorized, 128 trips"), ("4", "accumulates floats"), ("5", "does not move by one element")];
    assert_eq!(loops.len(), expected.len(), "{remarks}");
    for (found, (line, words)) in loops.into_iter().zip(expected) {
        assert!(found.starts_with(&format!("f.smp:{line}:")) && found.contains(words), "{remarks}");
    }
}

#[test]
fn remarks_tell_a_hoisted_check_from_one_that_stays() {
    let text = "val f = { int[] a, int[] b, int n ->\n  int sum = 0;\n  for (int i = 0; i < n; i++) {\n    int k = a[i];\n    sum += b[k];\n  }\n  return sum;\n};";
    let remarks = Sandbox::with(&[("f.smp", text)]).run("shoal check --remarks f.smp").success();
    let [_, first, second] = remarks.lines().collect::<Vec<_>>()[..] else { panic!("{remarks}") };
    assert!(first.starts_with("f.smp:4:") && first.ends_with("hoisted out of the loop"), "{remarks}");
    assert!(second.starts_with("f.smp:5:") && second.ends_with("stays"), "{remarks}");
}

#[test]
fn an_output_never_replaces_an_input() {
    let sandbox = Sandbox::with(&[("a.smp", "return m.k;"), ("m.smp", "val k = 1;")]);
    std::os::unix::fs::symlink("a.smp", sandbox.path("link")).unwrap();
    for words in ["-o a.smp", "-o ./m.smp", "-o link", "-o a.o --depfile a.smp"] {
        sandbox.run(&format!("shoal build --emit obj a.smp {words}")).fails(2, "would overwrite the input");
    }
    sandbox.run("shoal build a.smp -o a --depfile ./a").fails(2, "same file");
    assert_eq!([sandbox.read("a.smp"), sandbox.read("m.smp")], ["return m.k;", "val k = 1;"]);
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 3);
}

#[test]
fn a_failed_build_leaves_the_old_output() {
    let sandbox = Sandbox::with(&[
        DOUBLE,
        ("bad.smp", "return b;"),
        ("lost.smp", "{int -> int} no_such = \"C\"; return no_such(1);"),
        ("out", "old"),
    ]);
    sandbox.run("shoal build bad.smp -o out").fails(1, "error[undefined-name]").fails(1, "bad.smp:1:8");
    for command in ["build -o out", "run", "eval"] {
        sandbox.run(&format!("shoal {command} lost.smp")).fails(1, "`no_such`");
    }
    sandbox.run("shoal build absent.smp -o out").fails(1, "cannot read absent.smp");
    Done::of(sandbox.command("shoal").args(["build", "a.smp", "-o", "out"]).env("PATH", sandbox.path("")))
        .fails(1, "needs `cc`");
    // A limit on the size of files stands in for a disk that fills up halfway.
    let limited =
        format!("trap '' XFSZ; ulimit -f 1; exec '{}' build --emit obj a.smp -o out", env!("CARGO_BIN_EXE_shoal"));
    Done::of(sandbox.command("sh").args(["-c", &limited])).fails(1, "cannot write out");
    assert_eq!(sandbox.read("out"), "old");
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 4);
    sandbox.run("shoal build a.smp -o nowhere/out").fails(1, "cannot write nowhere/out");
}

#[test]
fn a_full_disk_is_a_message_and_a_closed_pipe_a_quiet_exit() {
    let sandbox = Sandbox::with(&[DOUBLE, ("yes.smp", "while (1) sys.io.println(1);")]);
    let emit = ["build", "--emit", "ir", "a.smp", "-o", "-"];
    Done::of(sandbox.command("shoal").args(emit).stdout(File::create("/dev/full").unwrap())).fails(1, "No space left");
    for words in [&emit[..], &["run", "yes.smp"], &["eval", "yes.smp"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let done = Done::of(sandbox.command("shoal").args(words).stdout(writer));
        assert_eq!((done.status, done.stderr.as_str()), (0, ""), "{words:?}");
    }
}

#[test]
fn a_depfile_names_every_module_as_make_reads_it() {
    let sandbox = Sandbox::with(&[("my $app.smp", "sys.io.println(geo.k);"), ("lib/geo.smp", "val k = 1;")]);
    Done::of(sandbox.command("shoal").args(["build", "-L", "lib", "my $app.smp", "-o", "app", "--depfile", "app.d"]))
        .success();
    assert_eq!(sandbox.read("app.d"), "app: my\\ $$app.smp lib/geo.smp\nlib/geo.smp:\n");
}

#[test]
fn a_library_is_found_under_a_directory_by_every_engine() {
    let sandbox = Sandbox::with(&[
        ("lib/seven.c", "long seven(long x) { return 7 * x; }"),
        ("a.smp", "{int -> int} seven = \"C\"; return seven(arg);"),
    ]);
    sandbox.run("cc -shared -fPIC lib/seven.c -o lib/libseven.so").success();
    for engine in ENGINES {
        assert_eq!(sandbox.run(&format!("{engine} -L lib -l seven -l m a.smp 6")).success(), "42\n");
        sandbox.run(&format!("{engine} -l eight a.smp")).fails(1, "eight");
    }
    sandbox.run("shoal build -L lib -l seven a.smp -o a").success();
    assert_eq!(sandbox.run("./a 6").status, 42);
}

#[test]
fn a_debugger_stops_at_a_line() {
    let text = "val f = { int n ->\n  sys.io.println(n);\n  return n;\n};\nreturn f(arg) + 1;";
    let sandbox = Sandbox::with(&[("main.smp", text), ("script", "break main.smp:2\nrun\nbacktrace\n")]);
    sandbox.run("shoal build -g -O0 main.smp -o main").success();
    let session = sandbox.run("gdb -nx -batch -x script ./main").success();
    assert!(session.contains("main.smp:2") && session.contains("main.smp:5"), "{session}");
}

#[test]
fn the_perf_map_names_the_functions() {
    let sandbox = Sandbox::with(&[("a.smp", "val f = { -> 0; }; return f();")]);
    let mut child = sandbox.command("shoal").args(["run", "-O0", "--perf-map", "a.smp"]).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(map.lines().any(|line| line.ends_with("main")), "{map}");
    assert!(map.contains(" f  \n"), "perf needs three bytes of name: {map}");
}

#[test]
fn a_node_answers_each_line_as_it_comes() {
    let sandbox = Sandbox::with(&[("n.ept", "node sum(x : int) returns (y : int) let y = x + (0 fby y); tel")]);
    let utf16: Vec<u8> = "\u{feff}1\r\n2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for trace in [b"1\n2".to_vec(), "\u{feff}1\r\n2\r\n".into(), utf16] {
        assert_eq!(sandbox.run_with_input("shoal run --node sum n.ept", &trace).success(), "1\n3\n");
    }
    assert_eq!(sandbox.run_with_input("shoal eval --node sum n.ept", "1\nx\n").fails(1, "<stdin>:2:1").stdout, "1\n");

    let mut child = sandbox
        .command("shoal")
        .args(["run", "--node", "sum", "n.ept"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answer = [0; 2];
    for expected in [b"4\n", b"8\n"] {
        std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"4\n").unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut answer).unwrap();
        assert_eq!(&answer, expected);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn messages_come_as_json_for_editors() {
    let sandbox = Sandbox::with(&[
        ("warned.smp", "/* é */ int unused = 1;\nreturn 0;"),
        ("twice.smp", "int a;\nint a;"),
        ("bad.ept", "node"),
        ("bad.ir", "fn"),
    ]);
    let first = |words: &str, status| -> serde_json::Value {
        let done =
            sandbox.run(&format!("shoal {}", words.replacen(' ', " --message-format json ", 1))).fails(status, "");
        done.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>().remove(0)
    };
    let warning = first("run warned.smp", 0);
    let fields = ["severity", "category", "file", "line", "column", "end_line", "end_column"]
        .map(|key| warning[key].to_string());
    assert_eq!(fields.join(" "), r#""warning" "unused-variable" "warned.smp" 1 13 1 19"#);
    assert_eq!(warning["rendered"], sandbox.run("shoal check warned.smp").stderr);
    assert_eq!(first("check twice.smp", 1)["labels"][0]["line"], 1);
    for words in ["check bad.ept", "opt bad.ir", "build -o a absent.smp"] {
        assert_eq!(first(words, 1)["severity"], "error");
    }
}

#[test]
fn colour_follows_the_environment() {
    let sandbox = Sandbox::with(&[("bad.smp", "return b;")]);
    let has_colour = |variables: &[(&str, &str)]| {
        Done::of(
            sandbox.command("shoal").args(["check", "bad.smp"]).env_remove("NO_COLOR").envs(variables.iter().copied()),
        )
        .stderr
        .contains('\x1b')
    };
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[]) && !has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn it_describes_itself() {
    let sandbox = Sandbox::with(&[]);
    assert_eq!(sandbox.run("shoal --version").success(), format!("shoal {}\n", env!("CARGO_PKG_VERSION")));
    assert!(sandbox.run("shoal completions bash").success().contains("--dump-after"));
    for command in ["", "run", "eval", "build", "check", "opt", "minimize"] {
        assert!(sandbox.run(&format!("shoal {command} --help")).success().contains("Example"));
    }
}

#[test]
fn a_front_ends_own_trap_gives_its_message_everywhere() {
    let source = r#"own_trap 7 "100% of \"x\" is too much"
        own_trap 4294967295 "not a number"
        fn limit(x: i64) {
            fits = slt x, 5
            branch fits, fine, bad
        fine:
            return
        bad:
            trap own 7
        }
        export fn main(n: i64) -> i64 {
        entry:
            branch n, head, none
        head:
            i = phi entry: 0, head: next
            call limit(i)
            next = iadd i, 1
            more = slt next, n
            branch more, head, done
        done:
            return i
        none:
            trap own 4294967295
        }"#;
    let sandbox = Sandbox::with(&[("own.ir", source), ("undeclared.ir", &source.replace("trap own 7", "trap own 8"))]);
    assert_eq!(sandbox.shell("shoal opt own.ir -o again.ir && shoal build again.ir -o own").status, 0);
    for command in ["shoal run --verify own.ir", "shoal run -O0 own.ir", "shoal eval own.ir", "./own"] {
        assert_eq!(sandbox.run(&format!("{command} 3")).status, if command.contains("eval") { 0 } else { 2 });
        for (argument, message) in [(9, "error: 100% of \"x\" is too much"), (0, "error: not a number")] {
            let done = sandbox.run(&format!("{command} {argument}"));
            assert!(done.status == 70 && done.stderr.starts_with(message), "{done:?}");
        }
    }
    assert!(sandbox.run("shoal run undeclared.ir").stderr.contains("an own trap needs a declared code"));
}
