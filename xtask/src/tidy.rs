//! House rules, which also run as a test.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::shell::{Outcome, cargo, output, root};

/// What each crate may depend on, by folder, dev-dependencies aside. `None` means anything.
fn allowed(folder: &str) -> Option<&'static [&'static str]> {
    Some(match folder {
        "driver" => return None,
        "source" | "ir-graph" => &[],
        "syntax" => &["source"],
        "sema" => &["source", "syntax"],
        "lower" => &["source", "sema", "ir-graph"],
        "heptagon" => &["source", "ir-graph", "dataflow-minimize"],
        "wasi" => &["ir-graph", "runtime"],
        "wasm" => &["ir-graph", "jit"],
        "jit" => &["ir-graph", "codegen"],
        "codegen-x86" => &["ir-graph", "codegen", "jit"],
        // Passes, `codegen`, `runtime`, the interpreter and the explorer know the graph, and nothing of each other.
        _ => &["ir-graph"],
    })
}

pub(crate) fn package_name(folder: &str) -> String {
    if folder == "driver" { "shoal".to_owned() } else { format!("shoal-{folder}") }
}

/// The packages of the workspace that are released, as `cargo metadata` describes them.
pub(crate) fn released_packages() -> Outcome<Vec<Value>> {
    let metadata: Value = serde_json::from_str(&output(&mut cargo("metadata --format-version 1 --no-deps"))?)?;
    Ok(metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|package| package["publish"].is_null())
        .cloned()
        .collect())
}

pub(crate) fn check() -> Outcome {
    let mut faults = Vec::new();
    for package in released_packages()? {
        let folder = package["manifest_path"].as_str().and_then(|path| path.rsplit('/').nth(1)).unwrap_or_default();
        let front_page = fs::read_to_string(root().join("crates").join(folder).join("src/lib.rs"))?;
        let found =
            layering_faults(folder, &package).into_iter().chain(description_faults(folder, &package, &front_page));
        faults.extend(found.map(|fault| format!("crates/{folder}: {fault}")));
        faults.extend(numbered_inputs(&root().join("crates").join(folder).join("src"))?);
    }
    let library =
        output(&mut cargo("tree --offline --package shoal --no-default-features --edges normal --prefix none"))?;
    let is_pulled_in = |name: &&str| library.lines().any(|line| line.split(' ').next() == Some(name));
    let unwanted = ["clap", "rowan", "shoal-source"].into_iter().filter(is_pulled_in);
    faults.extend(unwanted.map(|name| format!("the library without features pulls in {name}")));
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// The places under `folder` that call `input` with a literal index.
fn numbered_inputs(folder: &Path) -> Outcome<Vec<String>> {
    let (mut faults, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path)?;
            let lines = text.lines().zip(1..).filter(|(line, _)| reads_input_by_number(line));
            faults.extend(lines.map(|(_, line)| format!("{}:{line}: read the input by name", path.display())));
        }
    }
    Ok(faults)
}

fn reads_input_by_number(line: &str) -> bool {
    let last_argument = |call: &'_ str| call.split_once(')')?.0.rsplit_once(", ")?.1.parse::<usize>().ok();
    line.split(".input(").skip(1).any(|call| last_argument(call).is_some())
}

fn layering_faults(folder: &str, package: &Value) -> Vec<String> {
    let dependencies =
        package["dependencies"].as_array().into_iter().flatten().filter(|dependency| dependency["kind"] != "dev");
    let ours =
        dependencies.filter_map(|dependency| dependency["name"].as_str()).filter(|name| name.starts_with("shoal"));
    let is_allowed =
        |name: &&str| allowed(folder).is_none_or(|folders| folders.iter().any(|&other| package_name(other) == *name));
    ours.filter(|name| !is_allowed(name)).map(|name| format!("it may not depend on {name}")).collect()
}

fn description_faults(folder: &str, package: &Value, front_page: &str) -> Vec<String> {
    let fields = ["description", "license", "rust_version"].into_iter().filter(|field| package[field].is_null());
    let parts = ["//! # Invariants", "//! # Cost", "//! ```"].into_iter().filter(|part| !front_page.contains(part));
    let name = (package["name"] != package_name(folder))
        .then(|| format!("the package must be named {}", package_name(folder)));
    let fields = fields.map(|field| format!("its manifest has no {field}"));
    fields.chain(parts.map(|part| format!("its front page has no `{part}`"))).chain(name).collect()
}

#[test]
fn the_workspace_keeps_the_rules() {
    check().unwrap_or_else(|faults| panic!("{faults}"));
}

#[test]
fn a_pass_may_use_another_only_in_its_tests() {
    let package = serde_json::json!({ "dependencies": [
        { "name": "shoal-ir-graph", "kind": null },
        { "name": "shoal-opt-peephole", "kind": null },
        { "name": "shoal-ir-eval", "kind": "dev" },
    ]});
    assert_eq!(layering_faults("opt-gcm", &package), ["it may not depend on shoal-opt-peephole"]);
}

#[test]
fn inputs_go_by_name() {
    assert!(reads_input_by_number("let base = graph.input(load, 2);"));
    assert!(!reads_input_by_number("let old = graph.input(edge.user, edge.index);"));
}
