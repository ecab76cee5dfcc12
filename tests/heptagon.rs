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

#[test]
fn minimize_says_what_merged() {
    let sandbox = Sandbox::with(&[("sum.ept", SUM)]);
    let done = sandbox.run("shoal minimize --stats sum.ept -o small.ept");
    assert_eq!(done.stderr, "node sum: equations 4 -> 3, delays 2 -> 1, calls 0 -> 0\n  merged into a: b\n");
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
