//! The symbols by which an instance is linked.

use std::collections::{HashMap, HashSet};

use crate::module::Contents;

/// Each is a C identifier with an `_` in it, so none hides a function of the C library that translated code calls.
#[derive(Debug)]
pub(super) struct Names {
    pub(super) instantiate: String,
    pub(super) release: String,
    /// Imports of one name and type have one symbol.
    pub(super) imports: Vec<String>,
    /// Empty if exports are hidden.
    pub(super) exports: Vec<String>,
}

impl Names {
    pub(super) fn new(module: &Contents, prefix: &str, shows_exports: bool) -> Self {
        let mut taken = Taken::default();
        let (instantiate, release) = (taken.claim(prefix, "instantiate"), taken.claim(prefix, "release"));
        let shown = module.exports.iter().filter(|_| shows_exports);
        let exports = shown.map(|export| taken.claim(prefix, &export.name)).collect();
        let (mut imports, mut known) = (Vec::new(), HashMap::new());
        for import in &module.imports {
            let symbol = known.entry((&import.module, &import.name, &import.ty));
            imports.push(symbol.or_insert_with(|| taken.claim(&import.module, &import.name)).clone());
        }
        Self { instantiate, release, imports, exports }
    }
}

#[derive(Default)]
struct Taken(HashSet<String>);

impl Taken {
    fn claim(&mut self, prefix: &str, name: &str) -> String {
        let mut symbol = format!("{prefix}_{name}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while self.0.contains(&symbol) {
            symbol = format!("{symbol}_{}", self.0.len());
        }
        self.0.insert(symbol.clone());
        symbol
    }
}
