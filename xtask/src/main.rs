//! Development commands. `cargo xtask` lists them.

mod ci;
mod dist;
mod release;
mod shell;
mod tidy;

use std::process::ExitCode;

use shell::{Outcome, cargo, root, run};

const USAGE: &str = "\
cargo xtask COMMAND

  ci                           formatting, lints, docs and tests
  test [PHASE]                 all tests, or those of a crate, a pass's filetests, or `scale`
  bless                        rewrite the expected output of filetests and snapshots
  pipeline FILE [--passes A,B] each stage's IR, with node counts and times
  bench [PHASE]                the criterion benchmark of each phase
  bench run [KERNEL]           run time, beside gcc and clang
  bench compile [PART]         compile time: `peers`, `scale`, `threads`, `levels`, `start` or `cranelift`
  bench wasm [PROGRAM]         real programs in WebAssembly, beside Wasmtime and native code
  bench minnow                 the example language's checked arithmetic, beside the same in C
  bench jit                    the cost of a call, and of a small module, beside Cranelift's JIT
  fuzz [OPTIONS]               look for wrong code; `fuzz --help` lists the options
  prove [NAME...]              prove the rewrite rules and check the analyses, or those so named; needs z3
  tidy                         the layering of the crates, and other house rules
  release-check                the released interfaces, programs and text IR still work; needs cargo-semver-checks
  dist-check                   install from git and from packages, and use one pass from outside";

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ci"] => ci::check(),
        ["test"] => run(&mut cargo("test --workspace")),
        ["test", phase] => test(phase),
        ["bless"] => run(cargo("test --workspace").env("UPDATE_EXPECT", "1")),
        ["pipeline", file, options @ ..] => pipeline(file, options),
        ["bench", "run", kernel @ ..] => measure("run", kernel),
        ["bench", "compile"] => measure("compile", &[]).and_then(|()| cranelift(&[])),
        ["bench", "compile", "cranelift"] => cranelift(&[]),
        ["bench", "wasm", program @ ..] => measure("wasm", program),
        ["bench", "minnow"] => {
            run(&mut cargo("build --release --package shoal --example minnow")).and_then(|()| measure("minnow", &[]))
        }
        ["bench", "jit"] => cranelift(&["--bin", "jit"]),
        ["bench", "compile", part] => measure("compile", &[part]),
        ["bench", phase @ ..] => run(cargo("bench --package shoal-benches --bench phases --").args(phase)),
        ["fuzz", options @ ..] => run(cargo("run --quiet --profile checked --package shoal-fuzz --").args(options)),
        ["prove", names @ ..] => run(cargo("run --quiet --profile checked --package shoal-proofs --").args(names)),
        ["tidy"] => tidy::check(),
        ["release-check"] => release::check(),
        ["dist-check"] => dist::check(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// A phase is a crate, with or without its `opt-`, or a folder of filetests, or both.
fn test(phase: &str) -> Outcome {
    if phase == "scale" {
        return run(&mut cargo("test --profile checked --package shoal --test end_to_end -- --ignored scale::"));
    }
    let folder = [phase.to_owned(), format!("opt-{phase}")]
        .into_iter()
        .find(|folder| root().join("crates").join(folder).is_dir());
    let pass = phase.trim_start_matches("opt-").trim_start_matches("dataflow-");
    let has_filetests = root().join("tests/filetests").join(pass).is_dir();
    if folder.is_none() && !has_filetests {
        return Err(format!("`{phase}` is no folder of crates/ or of tests/filetests/").into());
    }
    if let Some(folder) = folder {
        run(cargo("test --package").arg(tidy::package_name(&folder)))?;
    }
    if has_filetests {
        run(cargo("test --package shoal --test end_to_end filetests::every")
            .env("FILETEST", format!("filetests/{pass}/")))?;
    }
    Ok(())
}

fn pipeline(file: &str, options: &[&str]) -> Outcome {
    let mut command = cargo(
        "run --quiet --profile quick --package shoal -- opt --verify --dump-after all --stats --timings -o /dev/null",
    );
    run(command.current_dir(std::env::current_dir()?).arg(file).args(options))
}

fn measure(figure: &str, only: &[&str]) -> Outcome {
    // The measuring program finds shoal beside itself.
    run(&mut cargo("build --release --package shoal"))?;
    run(cargo("run --quiet --release --package shoal-benches --").arg(figure).args(only))
}

fn cranelift(options: &[&str]) -> Outcome {
    run(cargo("run --release --manifest-path benches/cranelift/Cargo.toml --target-dir target/cranelift").args(options))
}
