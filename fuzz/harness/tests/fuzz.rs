//! A few seconds of fuzzing, on fixed seeds.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::process::Command;

fn passes(arguments: &[&str], summary: &str) {
    let out = concat!(env!("CARGO_TARGET_TMPDIR"), "/fuzz");
    let mut command = Command::new(env!("CARGO_BIN_EXE_shoal-fuzz"));
    let run = command.args(arguments).args(["--shrink", "20", "--out", out]).output().unwrap();
    let printed = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && printed.contains(summary), "{printed}{}", String::from_utf8_lossy(&run.stderr));
}

#[test]
fn generated_ir_means_the_same_after_each_pass() {
    passes(&["--ir", "30", "--simple", "0"], "modules passed, 0 failed");
}

#[test]
fn generated_programs_agree_with_their_c_twins() {
    passes(&["--ir", "0", "--simple", "5"], "5 Simple programs passed, 0 failed");
}
