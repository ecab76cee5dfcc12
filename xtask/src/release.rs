//! `release-check`: what was written against the released commit, or stored with it, still works.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::shell::{Outcome, cargo, root, run};
use crate::tidy::{package_name, released_packages};

const RELEASED: &str = "f1536ce";
const INSTALL: &str = "cargo install cargo-semver-checks --version 0.51.0 --locked";

/// The crates from which a released one now re-exports some of its items.
fn new_homes(folder: &str) -> &'static [&'static str] {
    if folder == "codegen-x86" { &["codegen", "jit"] } else { &[] }
}

pub(crate) fn check() -> Outcome {
    let scratch = root().join("target/release-check");
    let old = released_tree(&scratch)?;
    let moved = compare_interfaces(&scratch, &old)?;
    compile_old_programs(&scratch, &old, &moved)?;
    run(cargo("test --package shoal --test end_to_end -- --include-ignored released::").env("RELEASED_TREE", &old))?;
    eprintln!("the interfaces, programs and text IR of {RELEASED} still work");
    Ok(())
}

fn released_tree(scratch: &Path) -> Outcome<PathBuf> {
    let (tree, archive) = (scratch.join(RELEASED), scratch.join("released.tar"));
    fs::create_dir_all(&tree)?;
    run(Command::new("git").current_dir(root()).args(["archive", RELEASED, "--output"]).arg(&archive))?;
    run(Command::new("tar").current_dir(&tree).arg("xf").arg(&archive))?;
    Ok(tree)
}

fn entries(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn crate_name(folder: &str) -> String {
    package_name(folder).replace('-', "_")
}

/// Has rustdoc describe the crates of `tree` as JSON, in the folder `into`.
fn describe(tree: &Path, scratch: &Path, into: &Path) -> Outcome {
    // Both trees share their dependencies' builds, but Cargo would also take one tree's crates for the other's.
    run(cargo("clean --quiet --workspace").current_dir(tree).env("CARGO_TARGET_DIR", scratch.join("build")))?;
    let flags =
        "-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow";
    let mut command = cargo("doc --quiet --workspace --lib --no-deps --exclude shoal-benches");
    command.current_dir(tree).env("CARGO_TARGET_DIR", scratch.join("build"));
    run(command.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", flags))?;
    _ = fs::remove_dir_all(into);
    Ok(fs::rename(scratch.join("build/doc"), into)?)
}

/// Runs cargo-semver-checks on each released crate, and gives the paths of the items that have moved.
///
/// That tool cannot follow a re-export from another crate, and takes the item to be gone. So the released crate is also
/// compared with each new home, as if that had its name. An item must be in one of them, and is checked there in full.
fn compare_interfaces(scratch: &Path, old: &Path) -> Outcome<Vec<String>> {
    if !cargo("semver-checks --version").output()?.status.success() {
        return Err(format!("cargo-semver-checks is missing; run `{INSTALL}`").into());
    }
    let (before, after) = (scratch.join(format!("{RELEASED}-described")), scratch.join("after"));
    if !before.exists() {
        describe(old, scratch, &before)?;
    }
    describe(root(), scratch, &after)?;
    let (mut faults, mut moved) = (Vec::new(), Vec::new());
    for path in entries(&old.join("crates"))? {
        let folder = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let file = |folder: &str| format!("{}.json", crate_name(folder));
        let mut reports = vec![breaks(&before.join(file(folder)), &after.join(file(folder)))?];
        for home in new_homes(folder) {
            let gone: Vec<&str> =
                reports[0].iter().filter_map(|found| found.missing_item()?.rsplit("::").next()).collect();
            let mut docs = serde_json::from_slice(&fs::read(after.join(file(home)))?)?;
            disguise(&mut docs, &crate_name(folder), &gone);
            fs::write(scratch.join("disguised.json"), docs.to_string())?;
            reports.push(breaks(&before.join(file(folder)), &scratch.join("disguised.json"))?);
        }
        for found in reports.iter().flatten().collect::<BTreeSet<_>>() {
            match found.missing_item() {
                Some(item) if !reports.iter().all(|report| report.contains(found)) => {
                    moved.extend(reports[0].contains(found).then(|| item.to_owned()));
                }
                _ => faults.push(format!("{}: {}", found.lint, found.place)),
            }
        }
    }
    eprintln!("moved, and checked in their new crates: {}", moved.join(", "));
    if faults.is_empty() { Ok(moved) } else { Err(format!("these break {RELEASED}:\n{}", faults.join("\n")).into()) }
}

/// Gives a described crate another name, and only these of its items: the rest may share a name by chance.
fn disguise(docs: &mut Value, name: &str, kept: &[&str]) {
    let (top, index) = (docs["root"].to_string(), &mut docs["index"]);
    let is_kept = |id: &&Value| {
        let item = &index[id.to_string()];
        item["name"].as_str().or(item["inner"]["use"]["name"].as_str()).is_some_and(|name| kept.contains(&name))
    };
    let items = index[&top]["inner"]["module"]["items"].as_array().into_iter().flatten();
    index[&top]["inner"]["module"]["items"] = items.filter(is_kept).cloned().collect();
    index[&top]["name"] = name.into();
}

/// One finding of cargo-semver-checks.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Break {
    lint: String,
    place: String,
}

impl Break {
    /// The path, if the finding is that a whole item is gone.
    fn missing_item(&self) -> Option<&str> {
        let is_missing = ["struct_missing", "enum_missing", "function_missing", "trait_missing"].contains(&&*self.lint);
        self.place.split([' ', ',']).nth(1).filter(|_| is_missing)
    }
}

fn breaks(before: &Path, after: &Path) -> Outcome<Vec<Break>> {
    let mut command = cargo("semver-checks --color never --release-type minor --baseline-rustdoc");
    let done = command.arg(before).arg("--current-rustdoc").arg(after).output()?;
    let found = parse_report(&String::from_utf8_lossy(&done.stdout));
    if !done.status.success() && found.is_empty() {
        return Err(format!("cargo-semver-checks failed:\n{}", String::from_utf8_lossy(&done.stderr)).into());
    }
    Ok(found)
}

fn parse_report(report: &str) -> Vec<Break> {
    let mut found = Vec::new();
    for section in report.split("--- failure ").skip(1) {
        let lint = section.split(':').next().unwrap_or_default();
        let places = section.split_once("Failed in:\n").map_or("(no place is given)", |(_, places)| places);
        let places = places.lines().take_while(|line| !line.is_empty());
        found.extend(places.map(|place| Break { lint: lint.to_owned(), place: place.trim().to_owned() }));
    }
    found
}

/// Compiles the released examples and tests against today's crates, and a use of each item that has moved. This sees
/// what cargo-semver-checks does not: the re-exports themselves, and changes of type.
fn compile_old_programs(scratch: &Path, old: &Path, moved: &[String]) -> Outcome {
    let mut manifest =
        String::from("[package]\nname = \"old-programs\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n");
    for package in released_packages()? {
        let folder = Path::new(package["manifest_path"].as_str().unwrap_or_default()).with_file_name("");
        manifest += &format!("{} = {{ path = {folder:?} }}\n", package["name"]);
    }
    let old_manifest = fs::read_to_string(old.join("Cargo.toml"))?;
    for name in ["expect-test", "petgraph", "proptest", "rowan", "serde_json", "tempfile"] {
        manifest.extend(
            old_manifest.lines().find(|line| line.starts_with(&format!("{name} ="))).map(|line| format!("{line}\n")),
        );
    }

    let mut programs = entries(&old.join("examples"))?;
    programs.push(old.join("tests/library.rs"));
    for tests in entries(&old.join("crates"))?.iter().map(|folder| folder.join("tests")).filter(|tests| tests.is_dir())
    {
        programs.extend(entries(&tests)?.into_iter().chain([tests.join("it/main.rs")]));
    }
    programs.retain(|path| path.is_file() && path.extension().is_some_and(|extension| extension == "rs"));
    for (number, path) in programs.iter().enumerate() {
        manifest += &format!("[[test]]\nname = \"program{number}\"\npath = {path:?}\n");
    }

    let package = scratch.join("old-programs");
    fs::create_dir_all(package.join("src"))?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    fs::write(package.join("src/lib.rs"), moved.iter().map(|item| format!("pub use {item};\n")).collect::<String>())?;
    fs::copy(root().join("Cargo.lock"), package.join("Cargo.lock"))?;
    let mut command = cargo("check --quiet --tests --message-format short");
    run(command.current_dir(package).env("CARGO_TARGET_DIR", scratch.join("build")))
}

#[test]
fn only_a_whole_item_can_have_moved() {
    let report = "\n--- failure struct_missing: pub struct removed or renamed ---\n\nDescription:\nIt is gone.\n\n\
        Failed in:\n  struct a::B, previously in file b.rs:1\n\n\
        --- failure inherent_method_missing: pub method removed or renamed ---\n\n\
        Failed in:\n  C::d, previously in file c.rs:2\n  C::e, previously in file c.rs:3\n";
    let found = parse_report(report);
    assert_eq!(found.iter().map(Break::missing_item).collect::<Vec<_>>(), [Some("a::B"), None, None]);
}
