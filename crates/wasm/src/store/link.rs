//! Handles, and the names by which instances find each other.

use std::collections::{BTreeMap, HashMap};

use super::value::StoreId;

/// A function, table, memory or global of a [`Store`](crate::Store).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extern {
    pub(super) store: StoreId,
    pub(super) index: usize,
}

/// The exports of a module that has been instantiated. The store owns its state.
#[derive(Clone, Debug)]
pub struct Instance {
    pub(super) exports: BTreeMap<String, Extern>,
}

impl Instance {
    /// The export of this name.
    pub fn export(&self, name: &str) -> Option<Extern> {
        self.exports.get(name).copied()
    }

    /// All exports, in the order of their names.
    pub fn exports(&self) -> impl Iterator<Item = (&str, Extern)> {
        self.exports.iter().map(|(name, &item)| (name.as_str(), item))
    }
}

/// What modules may import, by module and name.
#[derive(Clone, Debug, Default)]
pub struct Imports(HashMap<String, HashMap<String, Extern>>);

impl Imports {
    /// None at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers one item, in place of any that had these names.
    pub fn define(&mut self, module: &str, name: &str, item: Extern) -> &mut Self {
        self.0.entry(module.to_owned()).or_default().insert(name.to_owned(), item);
        self
    }

    /// Offers the exports of an instance, in place of all that `module` had.
    pub fn instance(&mut self, module: &str, instance: &Instance) -> &mut Self {
        self.0.insert(module.to_owned(), instance.exports.clone().into_iter().collect());
        self
    }

    pub(super) fn get(&self, module: &str, name: &str) -> Option<Extern> {
        self.0.get(module)?.get(name).copied()
    }
}
