//! Real C libraries, each with a driver from `benches/wasm`, built to WebAssembly and natively by one clang.
//!
//! The sources come from crates that ship them, of which no Rust is built or run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::{Outcome, cost};

pub(crate) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/wasm");

const C_FLAGS: &str = "-O2 -DNDEBUG -ffp-contract=off -fno-exceptions -ffunction-sections -fdata-sections -w";
const WASM_FLAGS: &str = "--target=wasm32-wasi -mbulk-memory -msign-ext -mnontrapping-fptoint";
const NATIVE_FLAGS: &str = "-march=x86-64-v2";
/// With an `-O`, clang would run any `wasm-opt` that it happens to find.
const WASM_LINK_FLAGS: &str = "--target=wasm32-wasi -Wl,--strip-debug,--stack-first,-z,stack-size=1048576";
const NATIVE_LINK_FLAGS: &str = "-Wl,--gc-sections -lm";

/// An entry of `programs.json`. Paths start at the crate's root, and a file's name may hold one `*`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Recipe {
    #[serde(rename = "crate")]
    package: String,
    version: String,
    sources: Vec<String>,
    exclude: Vec<String>,
    include: Vec<String>,
    /// Headers to replace with empty ones.
    stubs: Vec<String>,
    flags: Vec<String>,
    wasm_flags: Vec<String>,
    /// What the program prints.
    pub(crate) expected: String,
}

pub(crate) fn recipes() -> Outcome<BTreeMap<String, Recipe>> {
    Ok(serde_json::from_slice(&fs::read(Path::new(FOLDER).join("programs.json"))?)?)
}

/// The program's module and its native twin in `cache`. They are built unless they are newer than what they come from.
pub(crate) fn build(name: &str, recipe: &Recipe, cache: &Path) -> Outcome<[PathBuf; 2]> {
    let outputs = ["wasm", "native"].map(|kind| cache.join(format!("{name}.{kind}")));
    let (drivers, table) = (Path::new(FOLDER).join("drivers"), Path::new(FOLDER).join("programs.json"));
    let driver = drivers.join(format!("{name}.c"));
    let time = |path: &PathBuf| fs::metadata(path).and_then(|status| status.modified()).ok();
    if outputs.iter().map(time).min() > [&driver, &drivers.join("driver.h"), &table].map(time).into_iter().max() {
        return Ok(outputs);
    }

    eprintln!("building {name} in {}", cache.display());
    fs::create_dir_all(cache)?;
    let scratch = tempfile::tempdir()?;
    let root = unpack(recipe, scratch.path())?;
    recipe.stubs.iter().try_for_each(|header| fs::write(scratch.path().join(header), ""))?;
    let sources = [vec![driver], sources(recipe, &root)?].concat();
    let objects: Vec<PathBuf> = (0..sources.len()).map(|index| scratch.path().join(format!("{index}.o"))).collect();
    let targets = [(WASM_FLAGS, &recipe.wasm_flags[..], WASM_LINK_FLAGS), (NATIVE_FLAGS, &[], NATIVE_LINK_FLAGS)];
    for ((flags, own_flags, link_flags), output) in targets.into_iter().zip(&outputs) {
        for (source, object) in sources.iter().zip(&objects) {
            let mut clang = Command::new("clang");
            clang.current_dir(&root).args(C_FLAGS.split(' ')).args(flags.split(' ')).arg("-I").arg(scratch.path());
            clang.args(recipe.include.iter().map(|folder| format!("-I{folder}"))).args(&recipe.flags).args(own_flags);
            cost::once(clang.arg("-c").arg(source).arg("-o").arg(object))?;
        }
        cost::once(Command::new("clang").args(&objects).args(link_flags.split(' ')).arg("-o").arg(output))?;
    }
    Ok(outputs)
}

/// Has cargo fetch the crate, and gives its folder.
fn unpack(Recipe { package, version, .. }: &Recipe, scratch: &Path) -> Outcome<PathBuf> {
    let manifest = format!(
        "[package]\nname = 'sources'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\n{package} = {{ version = '={version}', default-features = false }}\n"
    );
    fs::write(scratch.join("Cargo.toml"), manifest)?;
    let words = ["metadata", "--quiet", "--format-version=1", "--filter-platform=wasm32-wasip1"];
    let metadata = cost::once(Command::new("cargo").args(words).current_dir(scratch))?.output;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let found = metadata["packages"].as_array().into_iter().flatten().find(|found| found["name"] == **package);
    let manifest = found.and_then(|found| found["manifest_path"].as_str()).ok_or("cargo did not list the crate")?;
    Ok(Path::new(manifest).with_file_name(""))
}

fn sources(recipe: &Recipe, root: &Path) -> Outcome<Vec<PathBuf>> {
    let mut files = Vec::new();
    for pattern in &recipe.sources {
        let (folder, wanted) = pattern.rsplit_once('/').unwrap_or((".", pattern));
        let entries = fs::read_dir(root.join(folder))?.flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| matches(wanted, name) && !recipe.exclude.iter().any(|unwanted| matches(unwanted, name)));
        names.sort();
        files.extend(names.iter().map(|name| Path::new(folder).join(name)));
    }
    Ok(files)
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}
