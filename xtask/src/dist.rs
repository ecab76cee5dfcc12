//! `dist-check`: uses the last commit in the three ways that others will.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::shell::{Outcome, cargo, output, root, run};
use crate::tidy::released_packages;

const PROGRAM: &str = "sys.io.println(sys.math.sqrt(2.25));\n";

const OUTSIDER: &str = r#"
fn main() {
    let mut module = shoal_ir_graph::text::parse("fn f(x: i64) -> i64 {\ny = xor x, x\nreturn y\n}").unwrap();
    let (graphs, symbols) = module.graphs_mut();
    for (_, graph) in graphs {
        shoal_opt_peephole::peephole(graph, symbols, &mut Default::default());
    }
    assert!(shoal_ir_graph::text::print(&module).contains("return 0"));
}
"#;

pub(crate) fn check() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let (scratch, clone) = (scratch.path(), scratch.path().join("clone"));
    // One build folder, and no optimization: what is tested is that the sources are complete.
    let target = root().join("target/dist-check");
    let cargo_in = |folder: &Path, words: &str| {
        let mut command = cargo(words);
        command.current_dir(folder).env("CARGO_TARGET_DIR", &target);
        // A package has no profiles, and with the workspace's it can reuse what is built.
        command.env("CARGO_PROFILE_DEV_DEBUG", "line-tables-only");
        command
    };
    run(Command::new("git").args(["clone", "--quiet"]).arg(root()).arg(&clone))?;

    // Cargo takes a git checkout to be unchanging, and would reuse what an earlier commit built.
    let packages = released_packages()?;
    let names = packages.iter().filter_map(|package| package["name"].as_str());
    run(cargo_in(&clone, "clean --quiet").args(names.flat_map(|name| ["--package", name])))?;

    let url = format!("file://{}", clone.display());
    run(cargo_in(scratch, "install --debug --locked --root from-git --git").args([&url, "shoal"]))?;
    try_installed(scratch, "from-git")?;

    run(&mut cargo_in(&clone, "package --workspace --locked --no-verify"))?;
    let mut patches = String::from("[patch.crates-io]\n");
    let mut version = String::new();
    for package in &packages {
        let name = package["name"].as_str().unwrap_or_default();
        version = package["version"].as_str().unwrap_or_default().to_owned();
        run(Command::new("tar")
            .current_dir(scratch)
            .arg("xf")
            .arg(target.join(format!("package/{name}-{version}.crate"))))?;
        patches += &format!("{name} = {{ path = \"{name}-{version}\" }}\n");
    }
    // From here on, the unpacked packages stand in for the registry's.
    fs::remove_dir_all(&clone)?;
    fs::create_dir(scratch.join(".cargo"))?;
    fs::write(scratch.join(".cargo/config.toml"), patches)?;
    run(cargo_in(scratch, "install --debug --root from-packages --path").arg(format!("shoal-{version}")))?;
    try_installed(scratch, "from-packages")?;

    let outsider = scratch.join("outsider");
    fs::create_dir_all(outsider.join("src"))?;
    fs::write(outsider.join("src/main.rs"), OUTSIDER)?;
    let dependencies = format!("shoal-ir-graph = \"{version}\"\nshoal-opt-peephole = \"{version}\"\n");
    fs::write(
        outsider.join("Cargo.toml"),
        format!("[package]\nname = \"outsider\"\nedition = \"2024\"\n[dependencies]\n{dependencies}"),
    )?;
    run(&mut cargo_in(&outsider, "run --quiet"))?;
    eprintln!("shoal installs from git and from packages, and a pass builds alone");
    Ok(())
}

/// Runs a program that uses `sys`, from a folder that holds nothing else.
fn try_installed(scratch: &Path, prefix: &str) -> Outcome {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("root.smp"), PROGRAM)?;
    match output(
        Command::new(scratch.join(prefix).join("bin/shoal")).current_dir(folder.path()).args(["run", "root.smp"]),
    )?
    .as_str()
    {
        "1.5\n" => Ok(()),
        other => Err(format!("shoal, installed {prefix}, printed {other:?} instead of 1.5").into()),
    }
}
