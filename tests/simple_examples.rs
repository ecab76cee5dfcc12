//! The Simple programs under `examples/`.

use std::fs;

use crate::support::{Done, Sandbox, files_under, repository};

/// A sandbox that holds a copy of `examples/`.
fn examples() -> Sandbox {
    let (sandbox, root) = (Sandbox::with(&[]), repository("examples"));
    for path in ["smp", "c"].into_iter().flat_map(|extension| files_under(&root, extension)) {
        sandbox.write(path.strip_prefix(&root).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
    }
    sandbox
}

#[test]
fn nbody_keeps_its_energy() {
    let output = examples().run("shoal run nbody.smp 1000").success();
    let energies: Vec<f64> = output.lines().map(|line| line.split_once(": ").unwrap().1.parse().unwrap()).collect();
    assert!(output.contains("after 1000 steps") && energies[0] != energies[1], "{output}");
    assert!((energies[1] / energies[0] - 1.0).abs() < 1e-3, "{output}");
}

#[test]
fn json_is_pretty_printed() {
    let sandbox = examples();
    sandbox.write("in.json", "\u{FEFF}{\"a\":[1,-2.5e+3,true,null,[]],\r\n \"é\\u00e9\\\"\" : {\"b\":{}}}");
    let pretty = "{\n  \"a\": [\n    1,\n    -2.5e+3,\n    true,\n    null,\n    []\n  ],\n  \"é\\u00e9\\\"\": {\n    \"b\": {}\n  }\n}\n";
    sandbox.run("shoal build json/main.smp -o pretty").success();
    for command in
        ["shoal run -O0 json/main.smp in.json", "shoal run --verify json/main.smp in.json", "./pretty in.json"]
    {
        assert_eq!(sandbox.run(command).success(), pretty, "{command}");
    }
    for (text, message) in [
        ("[1,\n2", ":2: expected a comma or ]"),
        ("{\"a\" 1}", "expected a colon"),
        ("[01]", "expected a comma"),
        ("\"\\x\"", "expected an escape"),
        ("nul", "expected a value"),
        ("1 2", "expected the end"),
        (&"[".repeat(100_000), "expected less nesting"),
    ] {
        sandbox.write("bad.json", text);
        sandbox.run("./pretty bad.json").fails(1, message);
    }
    sandbox.run("./pretty missing.json").fails(1, "cannot read missing.json");
    sandbox.run("./pretty").fails(2, "usage");
}

#[test]
fn words_are_counted() {
    let sandbox = examples();
    let rare: String = ('a'..='z').map(|letter| format!("x{letter} ")).collect();
    sandbox.write("text", format!("The café, the CAFé; the end. {rare}"));
    assert_eq!(sandbox.run("shoal run wordfreq.smp text 4").success(), "3\tthe\n2\tcafé\n1\tend\n1\txa\n");
    assert_eq!(sandbox.run_with_input("shoal run -O0 wordfreq.smp", "b a b").success(), "2\tb\n1\ta\n");
    sandbox.run("shoal run wordfreq.smp missing").fails(1, "cannot read missing");
}

#[test]
fn c_calls_a_simple_library() {
    let sandbox = examples();
    sandbox.run("shoal build --emit header c-library/stats.smp -o stats.h").success();
    sandbox.run("shoal build --emit obj c-library/stats.smp -o stats.o").success();
    sandbox.run("cc -std=c11 -Wall -Wextra -Wpedantic -Werror -I. c-library/main.c stats.o -lm -o stats").success();
    let expected = "squares: 4 values from 0.0 to 9.0\n  mean 3.500, deviation 3.500\nno squares: nothing\n\
        marks: 8 values from 2.0 to 9.0\n  mean 5.000, deviation 2.000\n";
    assert_eq!(sandbox.run("./stats").success(), expected);
}

#[test]
fn every_program_in_the_manual_runs() {
    let pages = ["docs/simple.md", "docs/simple-library.md"].map(|page| fs::read_to_string(repository(page)).unwrap());
    let programs = pages.iter().flat_map(|page| page.split("```").skip(1).step_by(2));
    let outputs = programs.map(|program| Sandbox::with(&[("a.smp", program)]).run("shoal run a.smp 100").success());
    assert_eq!(outputs.collect::<Vec<_>>(), ["5050\n", "", "many\n", "", "", "hello\n"]);
}

#[test]
fn the_examples_and_kernels_draw_no_warning() {
    let sandbox = Sandbox::with(&[]);
    for path in ["examples", "benches"].into_iter().flat_map(|folder| files_under(&repository(folder), "smp")) {
        let done = Done::of(sandbox.command("shoal").args(["check", "-L"]).arg(repository("examples/json")).arg(&path));
        assert_eq!(done.stderr, "");
    }
}
