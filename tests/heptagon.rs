//! Heptagon from the command line, and from C.

use std::fs;

use crate::support::{Sandbox, repository};

const SUM: &str = "node sum(x : int) returns (a, b : int) let a = x + (0 fby a); b = (0 fby b) + x tel";
const STRICT_CC: &str = "cc -std=c11 -Wall -Wextra -Werror -pedantic";

#[test]
fn the_thermostat_runs_from_c_at_every_level() {
    let sandbox = Sandbox::with(&[]);
    for name in ["thermostat.ept", "main.c"] {
        sandbox.write(name, fs::read(repository("examples/thermostat").join(name)).unwrap());
    }
    sandbox.run("shoal build --emit header thermostat.ept -o thermostat.h").success();
    for level in ["-O0", "-O2"] {
        sandbox.run(&format!("shoal build {level} --verify --emit obj thermostat.ept -o thermostat.o")).success();
        sandbox.run(&format!("{STRICT_CC} main.c thermostat.o -o thermostat")).success();
        let output = sandbox.run("./thermostat").success();
        let lines: Vec<&str> = output.lines().collect();
        assert_eq!(
            lines[4..8],
            [
                " 4  20.0  heating for 5",
                " 5  21.0  heating for 6, too long",
                " 6  22.0  heating for 7, too long",
                " 7  23.0"
            ]
        );
        assert_eq!(lines[12..15], ["12  18.0", "13  17.0  heating for 1", "14  18.0  heating for 2"]);
    }
}

#[test]
fn c_sees_awkward_names_nested_types_and_absent_values() {
    let program = "type cell = { long : bool; x' : float^2 }
        node pick(self : bool; out : cell^2 on self; for : int) returns (char : cell on self; n : int)
        let char = out[> for when self <]; n = 1 + (0 fby n) tel
        fun nothing() returns () let tel";
    let caller = r#"#include <stdio.h>
        #include "2 go.h"
        int main(void) {
            const ept_2_go_cell_t cells[2] = {{false, {1, 2}}, {true, {3, 4}}};
            ept_2_go_pick_state first, second;
            ept_2_go_pick_out out;
            ept_2_go_pick_reset(&first);
            ept_2_go_pick_step(true, cells, 7, &out, &first);
            second = first;
            ept_2_go_pick_step(false, NULL, 0, &out, &first);
            ept_2_go_pick_step(false, NULL, 0, &out, &second);
            printf("%d %.0f %d\n", out.char_.long_, out.char_.x__p[1], (int)out.n);
        }"#;
    let sandbox = Sandbox::with(&[("2 go.ept", program), ("main.c", caller)]);
    for (kind, output) in [("header", "2 go.h"), ("obj", "go.o")] {
        assert!(
            sandbox
                .command("shoal")
                .args(["build", "--emit", kind, "2 go.ept", "-o", output])
                .status()
                .unwrap()
                .success()
        );
    }
    sandbox.run(&format!("{STRICT_CC} main.c go.o -o main")).success();
    assert_eq!(sandbox.run("./main").success(), "1 4 2\n");
}

/// A sandbox with the files of a folder of `tests/heptc`.
fn heptc_project(name: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    for entry in fs::read_dir(repository("tests/heptc").join(name)).unwrap().map(Result::unwrap) {
        sandbox.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    sandbox
}

#[test]
fn c_that_was_written_for_heptc_builds_unchanged() {
    let sandbox = heptc_project("plain");
    for level in ["-O0", "-O2"] {
        for module in ["shapes", "main_loop"] {
            sandbox.run(&format!("shoal build {level} --verify --emit heptc {module}.ept -o out")).success();
        }
        sandbox.run(&format!("{STRICT_CC} -I out main.c out/shapes.o out/main_loop.o -o main")).success();
        assert_eq!(sandbox.run("./main").success(), "14 110.25 1 011 0.5\n3 Bar a \"b\"??/ 0\n11 9\n12 0 2\n");
    }
}

#[test]
fn glue_reaches_externals_with_memory_and_abstract_types() {
    let sandbox = heptc_project("externals");
    sandbox.run("shoal minimize logger.ept -o small.ept").success();
    sandbox.run("shoal check small.ept").success();
    sandbox.run("shoal build --emit heptc device.epi -o .").fails(2, "a header of your own");
    for level in ["-O0", "-O2"] {
        if level == "-O2" {
            sandbox.run("shoal build --emit heptc device.epi -o out").success();
        }
        sandbox.run(&format!("shoal build {level} --verify --emit heptc logger.ept -o out")).success();
        sandbox.run(&format!("{STRICT_CC} -I out main.c device.c out/logger.o out/logger_glue.c -o main")).success();
        assert_eq!(
            sandbox.run("./main").success(),
            "at 0 11: 1 1 1.0 1 100 10\nat 0 11: 3 1 1.5 2 200 10\nat 1 01: 6 0 2.0 1 100 30\nat 0 01: 6 0 2.0 2 200 60\n6\n"
        );
    }
    assert!(sandbox.run("shoal build --emit obj logger.ept -o logger.o").stderr.contains("`main` is left out"));
    sandbox.write("logger.ept", "");
    sandbox.run("shoal build --emit heptc logger.ept -o out").success();
    assert!(!sandbox.path("out/logger_glue.c").exists());
}

#[test]
fn run_calls_externals_whose_sizes_are_known() {
    let sandbox = heptc_project("direct");
    sandbox.run("shoal build --emit heptc maths.epi -o out").success();
    sandbox.run(&format!("{STRICT_CC} -shared -fPIC -I out maths.c -o libmaths.so")).success();
    for command in ["run -O0", "run", "eval"] {
        let done = sandbox
            .run_with_input(&format!("shoal {command} -L . -l maths --node main scale.ept"), "1 true\n2 false\n");
        assert_eq!(done.success(), "true false 3.0 5\nfalse true 3.0 6\n");
    }
    sandbox.run("shoal run --node counted scale.ept").fails(1, "only a C compiler knows the size of its memory");
}

#[test]
fn modules_are_found_beside_the_file_and_then_from_the_last_directory() {
    let main = "node main() returns (a, b : int) let a = Near.k; b = Far.k tel";
    let sandbox = Sandbox::with(&[("main.lus", main), ("Near.epi", "const k : int = 1")]);
    for (folder, value) in [("one", 2), ("two", 3)] {
        fs::create_dir(sandbox.path(folder)).unwrap();
        for name in ["near", "far"] {
            sandbox.write(&format!("{folder}/{name}.ept"), format!("const k : int = {value}"));
        }
    }
    assert_eq!(sandbox.run_with_input("shoal run -I one -I two --node main main.lus", "\n").success(), "1 3\n");
    sandbox.run("shoal check main.lus").fails(1, "there is no module `Far`");
    sandbox.write("far.ept", "open Main");
    sandbox.run("shoal check main.lus").fails(1, "Main -> Far -> Main");
}

#[test]
fn assert_and_exit_end_the_run_after_the_instants_before() {
    let program = "node main(x : int) returns (y : int) let y = x; () = assert(x > 0); if x > 8 then () = exit(true) else end tel";
    let sandbox = Sandbox::with(&[("a.ept", program)]);
    let run = |input| sandbox.run_with_input("shoal run --node main a.ept", input);
    assert_eq!(run("1\r0\r2\r").fails(70, "a.ept:1:").stdout, "1\n");
    assert_eq!(run("1\r\n9\r\n2\r\n").fails(1, "").stdout, "1\n");
}

#[test]
fn a_waveform_shows_the_states_of_callees_and_what_is_absent() {
    let program = "node blink() returns (on' : bool)
        let automaton state Dark do on' = false until true then Lit state Lit do on' = true end tel
        node main(c : bool) returns (y : bool on c) let y = blink() tel";
    let sandbox = Sandbox::with(&[("a.ept", program)]);
    sandbox.run_with_input("shoal run --node main --vcd a.vcd a.ept", "1\n0\n1\n1\n").success();
    let text = sandbox.read("a.vcd");
    let (header, changes) = text.split_once("$enddefinitions $end\n").unwrap();
    assert!(header.contains("$scope module blink_line_3 $end\n$var string 1 c automaton_line_2 $end\n"), "{header}");
    assert_eq!(changes.replace('\n', ","), "#0,1a,0b,sDark c,#1,0a,xb,s. c,#2,1a,1b,sLit c,#3,#4,");
    sandbox.run("shoal run --node main --vcd a.ept a.ept").fails(2, "would overwrite");
}

#[test]
fn minimize_says_what_merged() {
    let sandbox = Sandbox::with(&[("sum.ept", SUM)]);
    let done = sandbox.run("shoal minimize --stats sum.ept -o small.ept");
    assert_eq!(done.stderr, "node sum: equations 4 -> 3, delays 2 -> 1, calls 0 -> 0\n  merged into a: b (line 1)\n");
    assert_eq!(sandbox.run_with_input("shoal run -O0 --node sum small.ept", "1\n2\n").success(), "1 1\n3 3\n");
}

#[test]
fn a_bad_value_is_located_after_the_good_instants() {
    let sandbox = Sandbox::with(&[("sum.ept", SUM)]);
    let done = sandbox.run_with_input("shoal run --node sum sum.ept", "1\n  1.5\n");
    assert_eq!(done.fails(1, "<stdin>:2:3: expected a 32-bit int for `x`, found `1.5`").stdout, "1 1\n");
    sandbox.run("shoal run --node total sum.ept").fails(2, "the file has: sum");
}

#[test]
fn printing_comes_before_the_outputs_of_its_instant() {
    let program = r#"open Iostream
        unsafe node main(x : int) returns (y : int)
        let y = 0 fby x; () = printf("%d%% %b %f\n", x, x > 1, 0.5); () = map<<2>> printf <("%d,")> ([x, y]) tel"#;
    let sandbox = Sandbox::with(&[("a.ept", program)]);
    for command in ["run -O0", "run", "eval"] {
        let output = sandbox.run_with_input(&format!("shoal {command} --node main a.ept"), "1\n2\n").success();
        assert_eq!(output, "1% false 0.500000\n1,0,0\n2% true 0.500000\n2,1,1\n");
    }
}
