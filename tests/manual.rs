//! The examples in the manual. Its Rust runs as doc tests of the library.
//!
//! A code block whose first line also names a file is written to that file. An `ir` block runs as a filetest. In a
//! `console` block, each `$` line is run and must print the lines after it.

use shoal::Pipeline;

use crate::support::{Done, Sandbox, repository};

fn page(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("docs/{name}.md"))).unwrap()
}

#[test]
fn the_examples_do_what_they_show() {
    for name in ["cli", "debugging", "explorer", "heap", "heptagon", "heptagon-control", "ir", "wasm", "writing-a-pass"]
    {
        let (text, sandbox) = (page(name), Sandbox::with(&[]));
        for (heading, code) in text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
            let (language, file) =
                heading.split_once(' ').map_or((heading, None), |(language, file)| (language, Some(file)));
            file.into_iter().for_each(|file| sandbox.write(file, code));
            match language {
                "ir" => _ = crate::filetests::check(code).unwrap_or_else(|error| panic!("{name}.md: {error}\n{code}")),
                "console" => assert_eq!(replay(&sandbox, code), code, "{name}.md"),
                _ => {}
            }
        }
    }
}

fn replay(sandbox: &Sandbox, session: &str) -> String {
    let run = |line: &str| {
        let script = format!("exec 2>&1; shoal() {{ \"$SHOAL\" \"$@\"; }}; {line}");
        let done = Done::of(sandbox.command("sh").args(["-c", &script]).env("SHOAL", env!("CARGO_BIN_EXE_shoal")));
        format!("$ {line}\n{}", done.stdout)
    };
    session.lines().filter_map(|line| line.strip_prefix("$ ")).map(run).collect()
}

#[test]
fn every_pass_is_listed_with_its_level() {
    let text = page("writing-a-pass");
    for pass in Pipeline::default().passes() {
        let runs_at = |level| Pipeline::new(level).passes().iter().any(|other| other.name() == pass.name());
        let level =
            [shoal::Level::O0, shoal::Level::O1, shoal::Level::O2].into_iter().find(|&level| runs_at(level)).unwrap();
        let row = format!("| `{}` | `-{level:?}` |", pass.name());
        assert!(text.contains(&row), "docs/writing-a-pass.md has no row {row}");
    }
}
