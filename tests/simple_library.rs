//! The `sys` library, and Simple's side of the boundary with C.

use std::fs::File;

use crate::support::{Done, Sandbox};

const PRELUDE: &str = "val show = sys.io.println;\n";

fn sandbox(program: &str) -> Sandbox {
    Sandbox::with(&[("a.smp", &format!("{PRELUDE}{program}"))])
}

/// What a program prints, which must be the same in memory, on the interpreter and as an executable.
#[track_caller]
fn output(program: &str, input: &str) -> String {
    let sandbox = sandbox(program);
    sandbox.run("shoal build --verify a.smp -o a").success();
    let [native, unoptimized, interpreted] =
        ["./a", "shoal run -O0 a.smp", "shoal eval a.smp"].map(|line| sandbox.run_with_input(line, input).success());
    assert_eq!(native, unoptimized);
    assert_eq!(interpreted, format!("{native}0\n"));
    native
}

/// Checks lines of the form `EXPRESSION => WHAT IT PRINTS`.
#[track_caller]
fn values(table: &str) {
    let (expressions, printed): (Vec<_>, Vec<_>) =
        table.lines().map(|line| line.trim().split_once(" => ").unwrap()).unzip();
    let program: String = expressions.iter().map(|expression| format!("show({expression});\n")).collect();
    let output = output(&program, "");
    let pairs = |lines: Vec<&str>| expressions.iter().zip(lines).map(|pair| format!("{pair:?}\n")).collect::<String>();
    assert_eq!(pairs(output.lines().collect()), pairs(printed));
}

#[test]
fn floats_print_as_rust_prints_them() {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        state
    };
    let mut floats = vec![0.0, -0.0, 0.1, 0.3, 1e15, 1e16, 123.456, 1e-4, 9e-5, 1e23, 5e-324, 1e-310, f64::MAX];
    floats.extend((1..2047u64).map(|exponent| f64::from_bits(exponent << 52)));
    floats.extend((0..1000).map(|_| f64::from_bits(random())).filter(|x| x.is_finite()));
    floats.extend((0..500).map(|_| (random() >> 44) as f64 / 10f64.powi((random() >> 60) as i32)));
    let texts: Vec<String> = floats.iter().map(|x| format!("{x:?}")).collect();
    let sandbox = sandbox(&format!("val t = [{}]; for (int i = 0; i < t#; i++) show(t[i]);", texts.join(",")));
    let printed = sandbox.run("shoal run a.smp").success();
    assert_eq!(printed.lines().count(), texts.len());
    // Where two shortest forms are equally near, either is right.
    for ((ours, theirs), x) in printed.lines().zip(&texts).zip(floats) {
        let is_tie = ours.len() == theirs.len() && ours.len() > 16 && ours.parse() == Ok(x);
        assert!(ours == theirs || is_tie, "{ours} for {theirs}");
    }
}

#[test]
fn numbers_and_math() {
    values(
        "1 << 63 => -9223372036854775808
         10 => 10
         0 => 0
         -1.0 / 0 => -inf
         0.0 / 0 => NaN
         sys.math.sqrt(2) => 1.4142135623730951
         sys.math.sin(0) + sys.math.cos(sys.math.PI) => -1.0
         sys.math.log(sys.math.exp(0)) => 0.0
         sys.math.pow(2, 10) => 1024.0
         sys.math.floor(-1.5) => -2.0
         sys.math.abs(-3) => 3
         sys.math.abs(-0.0) => 0.0
         sys.math.min(2, 1) => 1
         sys.math.max(2, 1.5) => 2.0
         sys.math.min(1, 0.0 / 0) => 1.0
         sys.time.nanos() <= sys.time.nanos() && sys.time.now() > 1e9 => 1
         sys.libc.write(-1, 0, 0) + sys.libc.read(-1, 0, 0) => -2
         sys.libc.write(-1, 0, 0) && sys.libc.errno => 9",
    );
}

#[test]
fn strings() {
    values(
        r#"sys.str.compare("ab", "b") => -1
         sys.str.compare("ab", "a") => 1
         sys.str.compare("\xFF", "a") => 1
         sys.str.compare("", "") => 0
         sys.str.equals("ab", "ab") + sys.str.equals("a", "ab") => 1
         sys.str.startsWith("abc", "ab") + sys.str.endsWith("c", "bc") => 1
         sys.str.slice(sys.str.concat("ab", "cd"), 1, 3) => bc
         sys.str.find("banana", "an") => 1
         sys.str.find("banana", "an", 2) => 3
         sys.str.find("ban", "ana") => -1
         sys.str.parseInt("-9223372036854775808") => -9223372036854775808
         sys.str.parseInt("9223372036854775808", 7) => 7
         sys.str.parseInt("92233720368547758070", 7) => 7
         sys.str.parseInt("1x", 7) + sys.str.parseInt("-", 7) + sys.str.parseInt("+1") => 15
         sys.str.parseFlt("-1.5e2") + sys.str.parseFlt(".5") => -149.5
         sys.str.parseFlt("+0.00125E+3") + sys.str.parseFlt("2.") + sys.str.parseFlt("25e-1") => 5.75
         sys.str.parseFlt("1.5e99999999999999999999") => inf
         sys.str.parseFlt("-1.5e-99999999999999999999") => -0.0
         sys.str.parseFlt("1,5", 7) + sys.str.parseFlt("1e+", 7) + sys.str.parseFlt("1e1x", 7) => 21.0
         sys.str.parseFlt("1e", 7) + sys.str.parseFlt(".", 7) + sys.str.parseFlt("inf", 7) => 21.0
         sys.str.concat(sys.str.fromInt(-12), sys.str.fromFlt(1e100)) => -121e100
         new sys.aryu8 { buf = new u8[0]; }.add('a').num(-50).addAry("xyz").undo(2).bytes() => a-50x
         new sys.aryu8 { buf = new u8[1]; }.add('a').undo(5).len => 0
         (sys.parseAryI64(" [ -1,20 ] x") || new sys.aryi64 { buf = []; }).str().bytes() => [-1, 20]
         (sys.parseAryI64("[1") || new sys.aryi64 { buf = []; }).str().bytes() => []
         new sys.Scan { buf = " "; }.match(' ') => 0"#,
    );
}

#[test]
fn output_stays_in_order() {
    let program = r#"{i32 -> i32} putchar = "C"; sys.io.print(1); putchar('2'); sys.io.p("3"); i64 four = "4";
        sys.libc.write(1, four, 1); sys.io.print("5"); new sys.aryu8 { buf = []; }.num(6).write(1); sys.io.print(7.5);"#;
    assert_eq!(output(program, ""), "1234567.5");
}

#[test]
fn output_is_flushed_however_the_program_ends() {
    for (ending, status) in [("sys.exit(3);", 3), ("1 / arg;", 70), ("val f = { -> f(); f(); 1; }; f();", 70)] {
        let sandbox = sandbox(&format!("sys.io.print(\"out\"); sys.io.eprintln(1.5); sys.io.print(2); {ending}"));
        sandbox.run("shoal build -O0 a.smp -o a").success();
        for command in ["shoal run -O0 a.smp", "./a"] {
            assert_eq!(sandbox.run(command).fails(status, "1.5\n").stdout, "out2", "{ending}");
        }
    }
}

#[test]
fn a_full_disk_is_reported_and_a_closed_pipe_is_not() {
    let sandbox = sandbox("do show(\"line\"); while (arg);");
    let full = File::create("/dev/full").unwrap();
    Done::of(sandbox.command("shoal").args(["run", "a.smp"]).stdout(full)).fails(70, "cannot write to standard output");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Done::of(sandbox.command("shoal").args(["run", "a.smp", "1"]).stdout(writer)).stderr, "");
}

#[test]
fn input_is_read_whole_or_by_lines() {
    let program = r#"show(sys.io.readLine() || "none"); show((sys.io.readLine() || "")#); show(sys.io.stdin()#);
        show(!sys.io.readLine());"#;
    assert_eq!(output(program, &format!("one\r\n{}\n{}", "x".repeat(500), "y".repeat(8192))), "one\n500\n8192\n1\n");
}

#[test]
fn files_are_read_and_written() {
    let program = r#"show(sys.io.writeFile("é f", "a\0b")); show((sys.io.readFile("é f") || "")#);
        show(!sys.io.readFile("missing") + !sys.io.readFile(".") + !sys.io.readFile("a.smp\0x"));
        show(sys.io.writeFile("no/f", "") + sys.io.writeFile("/dev/full", "x"));"#;
    assert_eq!(output(program, ""), "1\n3\n3\n0\n");
}

#[test]
fn the_command_line_gives_words_and_arg() {
    let sandbox =
        sandbox(r#"show(arg); val words = sys.args(); for (int i = 0; i < words#; i++) show(words[i] || "?");"#);
    sandbox.run("shoal build a.smp -o a").success();
    assert_eq!(sandbox.run("shoal run a.smp -12 é --print").success(), "-12\n-12\né\n--print\n");
    assert_eq!(sandbox.run("./a").success(), "0\n");
    for (word, arg) in [("-9223372036854775808", i64::MIN), ("9223372036854775808", 0), ("12x", 0), ("-", 0), ("+7", 7)]
    {
        assert_eq!(sandbox.run(&format!("./a {word}")).success(), format!("{arg}\n{word}\n"));
    }
}

#[test]
fn the_library_checks_what_it_is_given() {
    for misuse in [
        "new sys.aryu8 { buf = new u8[1]; len = 1000; }.write(1);",
        "new sys.aryu8 { buf = new u8[1]; len = 1000; }.add(1);",
        "sys.ary.copy(new u8[9], 0, \"ab\", 1, 2);",
        "sys.str.slice(\"ab\", 1, 3);",
        "sys.str.slice(\"ab\", 1, 0);",
        "new sys.Scan { buf = \"a\"; x = -1; }.skip();",
    ] {
        assert_eq!(sandbox(misuse).run("shoal run a.smp").fails(70, "array").stdout, "", "{misuse}");
    }
}

#[test]
fn externs_may_be_variadic_narrow_data_or_values() {
    let program = r#"{i64 i32 flt -> i32} printf = "C"; {f32 -> f32} sqrtf = "C"; {i64 -> i32} atoi = "C"; i32 opterr = "C";
        i64 format = "%d %.1f\n", digits = "-5";
        var print = printf; {f32 -> flt} root = sqrtf; {i64 -> int} parse = atoi;
        printf(format, opterr, 2); print(format, parse(digits), root(2.25));"#;
    assert_eq!(output(program, ""), "1 2.0\n-5 1.5\n");
}

#[test]
fn a_header_compiles_whatever_the_names() {
    let library = "struct class { class? self; int long, linux, class, size_t; }; struct sqrt {}; struct u8_array { u8[] a; };
        val sqrt = { class class, class int64_t, Opaque? NULL -> 1; }; val default = { {u8[~]?[] -> {f32}}? f -> null; };";
    let main = "#include <stdio.h>\n#include \"a.h\"\n#include \"a.h\"\nint main(void) { return sqrt(0, 0, 0) != 1 || default_(0); }";
    let sandbox = Sandbox::with(&[("a.smp", library), ("main.c", main)]);
    sandbox.run("shoal build --emit header a.smp -o a.h").success();
    sandbox.run("shoal build --emit obj a.smp -o a.o").success();
    sandbox.run("cc -Wall -Wextra -Werror main.c a.o -o a").success();
    sandbox.run("./a").success();
}

#[test]
fn a_header_avoids_every_name_that_the_compilers_have_taken() {
    let sandbox = Sandbox::with(&[("taken.h", "#include <stdbool.h>\n#include <stdint.h>\n")]);
    let has_cpp = sandbox.command("c++").arg("--version").output().is_ok();
    let compilers = &["cc -x c", "c++ -x c++"][..1 + usize::from(has_cpp)];
    let macros: String = compilers.iter().map(|cc| sandbox.run(&format!("{cc} -dM -E taken.h")).success()).collect();
    let mut names: Vec<&str> = macros.lines().filter_map(|line| line.split([' ', '(']).nth(1)).collect();
    names.extend(["std", "_Bool", "_Atomic", "__int128", "__LINE_", "char8_t", "data", "length"]);
    names.retain(|name| !["bool", "true", "false"].contains(name));
    names.sort_unstable();
    names.dedup();
    let as_types = |(index, name)| {
        format!("struct {name} {{ int {name}; }}; val take{index} = {{ {name}?[] all, int {name} -> 1; }};\n")
    };
    sandbox.write("types.smp", names.iter().enumerate().map(as_types).collect::<String>());
    sandbox.write("functions.smp", names.iter().map(|name| format!("val {name} = {{ -> 1; }};\n")).collect::<String>());
    for library in ["types", "functions"] {
        sandbox.run(&format!("shoal build --emit header {library}.smp -o {library}.h")).success();
        sandbox.write("main.c", format!("#include \"{library}.h\"\n"));
        for cc in compilers {
            sandbox.run(&format!("{cc} -Wall -Werror -fsyntax-only main.c")).success();
        }
    }
    assert!(sandbox.read("types.h").contains("struct std_ {\n    int64_t std;"));
}
