//! Giving every symbol an address, and filling in the data.

use shoal_ir_graph::{FuncId, Linkage, Module, Symbol, external_name};

use crate::memory::Memory;
use crate::{Error, Imports};

pub(crate) struct Addresses {
    /// Functions that are not machine code get one byte each from here on, by id.
    stand_ins: i64,
    functions: Vec<Option<i64>>,
    data: Vec<Option<i64>>,
}

impl Addresses {
    pub(crate) fn new(module: &Module, imports: &Imports<'_>, memory: &mut Memory) -> Result<Self, Error> {
        let stand_ins = memory.allocate(module.functions().len() as u64, 1, false)?;
        let functions = module.functions().map(|(id, function)| match function.linkage() {
            _ if module.as_intrinsic(id).is_some() => Some(stand_ins + id.index() as i64),
            Linkage::Import if !imports.closures.contains_key(external_name(function.name())) => {
                imports.find_address(function.name())
            }
            _ => Some(stand_ins + id.index() as i64),
        });
        let mut addresses = Self { stand_ins, functions: functions.collect(), data: Vec::new() };
        for (_, data) in module.all_data() {
            addresses.data.push(match data.linkage() {
                Linkage::Import => imports.find_address(data.name()),
                _ => Some(memory.allocate(data.size(), data.align(), data.is_writable())?),
            });
        }
        for (id, data) in module.all_data().filter(|(_, data)| data.linkage() != Linkage::Import) {
            let start = addresses.of(module, Symbol::Data(id))?;
            memory.initialize(start, data.bytes())?;
            for &(offset, symbol) in data.addresses() {
                memory.initialize(start + offset as i64, &addresses.of(module, symbol)?.to_ne_bytes())?;
            }
        }
        Ok(addresses)
    }

    pub(crate) fn of(&self, module: &Module, symbol: Symbol) -> Result<i64, Error> {
        let (address, name) = match symbol {
            Symbol::Function(id) => (self.functions[id.index()], module.function(id).name()),
            Symbol::Data(id) => (self.data[id.index()], module.data(id).name()),
            _ => (None, "?"),
        };
        address.ok_or_else(|| Error::MissingImport(name.to_owned()))
    }

    /// The interpreted function or closure that `address` stands for.
    pub(crate) fn stand_in(&self, address: i64) -> Option<FuncId> {
        let index = address.wrapping_sub(self.stand_ins) as usize;
        (index < self.functions.len()).then(|| FuncId::new(index))
    }
}
