//! A few seconds of fuzzing, on fixed seeds.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::process::Command;

fn passes(arguments: &[&str], summary: &str) -> String {
    let out = concat!(env!("CARGO_TARGET_TMPDIR"), "/fuzz");
    let mut command = Command::new(env!("CARGO_BIN_EXE_shoal-fuzz"));
    let run = command.args(arguments).args(["--shrink", "20", "--out", out]).output().unwrap();
    let printed = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && printed.contains(summary), "{printed}{}", String::from_utf8_lossy(&run.stderr));
    printed.into_owned()
}

#[test]
fn generated_ir_means_the_same_after_each_pass() {
    passes(&["--ir", "30", "--simple", "0"], "modules passed, 0 failed");
}

#[test]
fn generated_programs_agree_with_their_c_twins() {
    passes(&["--ir", "0", "--simple", "5"], "5 Simple programs passed, 0 failed");
}

#[test]
fn generated_webassembly_agrees_with_an_interpreter() {
    passes(&["--wasm", "20", "--ir", "0", "--simple", "0"], "20 WebAssembly modules passed, 0 failed");
}

#[test]
#[ignore = "slow without optimization"]
fn a_thousand_modules_mean_the_same_and_reach_every_pass() {
    let printed = passes(&["--ir", "4400", "--simple", "0", "-j", "2"], "modules passed, 0 failed");
    let modules: usize = printed.split(" modules").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(modules >= 1000, "{printed}");
    for pass in shoal::Pipeline::default().passes() {
        assert!(printed.contains(&format!(" {} ", pass.name())), "no case reaches {pass:?}\n{printed}");
    }
}
