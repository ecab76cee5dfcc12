//! `cargo xtask ci`: formatting, lints, docs and tests.

use crate::shell::{Outcome, cargo, run};

/// Large crates that the optimized tests link but hardly run.
const LEFT_UNOPTIMIZED: [&str; 6] = ["wasm-encoder", "wasm-smith", "wasmi", "wasmi_core", "wasmi_ir", "wast"];

/// The two builds go side by side, as each alone leaves a core idle at times.
pub(crate) fn check() -> Outcome {
    run(&mut cargo("fmt --all --check"))?;
    std::thread::scope(|scope| {
        let optimized = scope.spawn(|| optimized_tests().map_err(|error| error.to_string()));
        lints_and_tests()?;
        Ok(optimized.join().map_err(|_| "the optimized tests panicked")??)
    })
}

fn lints_and_tests() -> Outcome {
    run(&mut cargo("check --locked --workspace"))?;
    run(&mut cargo("check --locked --package shoal --no-default-features"))?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    run(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))?;
    run(&mut cargo("test --locked --workspace"))?;
    run(&mut cargo("test --locked --workspace --test it --test end_to_end -- --ignored browser:: ::emulated_ ::tools_"))
}

fn optimized_tests() -> Outcome {
    let unoptimized = LEFT_UNOPTIMIZED.map(|name| format!("--config=profile.checked.package.{name}.opt-level=0"));
    run(cargo("test --locked --profile checked --package shoal --package shoal-fuzz --test end_to_end --test fuzz")
        .args(unoptimized)
        .args(["--", "--ignored", "scale::", "a_thousand_modules"]))
}
