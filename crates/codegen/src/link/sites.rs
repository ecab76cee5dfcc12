//! The table from which an object file prints a backtrace.
//!
//! It holds C strings, *scopes* and *rows*. The last two are five signed LEB128 numbers each, and end in a *place*: a
//! scope, a line and a column. Strings and scopes go by their offsets in the table, where 0 stands for none.
//!
//! | Record | Its numbers |
//! | --- | --- |
//! | A scope: one function's code from one file | The function's name, the file's path, and the place of its call if it is inlined |
//! | A row, as its difference from the row before | A key, the depth of the frame, and a place |
//!
//! The table starts with the `u32` offset of the rows. Each [`Site`](crate::code::Site) has one, whose key is twice its
//! offset in the text. After them comes their function's, whose key is one more than twice its end. The last key is -1.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Backtrace, FileId, FuncId, InlinedId, Position, Symbols};

use crate::code::{Code, Referent};

/// How many numbers a record has.
pub const FIELDS: usize = 5;

type Record = [i64; FIELDS];

/// The table for these pieces of code, each with its offset in the text.
pub(super) fn table(symbols: &Symbols, pieces: &[(Referent, &Code, u64)]) -> Vec<u8> {
    let paths = vec![0; symbols.files().len()];
    let mut table = Table { symbols, bytes: vec![0; 4], names: HashMap::default(), paths, scopes: HashMap::default() };
    let (mut rows, mut previous) = (Vec::new(), Record::default());
    let mut add_row = |key: i64, depth: u32, [scope, line, column]: [i64; 3]| {
        let row = [key, depth.into(), scope, line, column];
        write(&mut rows, std::array::from_fn(|field| row[field] - previous[field]));
        previous = row;
    };
    for &(target, code, start) in pieces {
        let Referent::Function(id) = target else { continue };
        for (site, depth) in code.sites() {
            add_row(2 * (start as i64 + i64::from(site.offset)), depth, table.place(id, site.position));
        }
        add_row(2 * (start as i64 + code.bytes.len() as i64) + 1, code.depth(), table.place(id, code.position));
    }
    add_row(-1, 0, [0; 3]);
    let first_row = table.bytes.len() as u32;
    table.bytes[..4].copy_from_slice(&first_row.to_le_bytes());
    table.bytes.extend(rows);
    table.bytes
}

fn write(bytes: &mut Vec<u8>, record: Record) {
    for number in record {
        bytes.extend_from_slice(gimli::leb128::write::Leb128::signed(number).bytes());
    }
}

struct Table<'a> {
    symbols: &'a Symbols,
    bytes: Vec<u8>,
    names: HashMap<&'a str, i64>,
    paths: Vec<i64>,
    scopes: HashMap<(FuncId, Option<InlinedId>, Option<FileId>), i64>,
}

impl Table<'_> {
    /// The place of `position` in the body of `function`. It recurses to `InlinedCall::MAX_DEPTH` at most.
    fn place(&mut self, function: FuncId, position: Position) -> [i64; 3] {
        let key = (function, position.inlined(), position.file());
        let scope = self.scopes.get(&key).copied().unwrap_or_else(|| {
            let call = self.symbols.inlined_call(position);
            let [caller, line, column] = call.map_or([0; 3], |call| self.place(function, call.position()));
            let name = self.name(call.map_or(function, |call| call.callee()));
            let path = position.file().map_or(0, |file| self.path(file));
            let scope = self.bytes.len() as i64;
            write(&mut self.bytes, [name, path, caller, line, column]);
            self.scopes.insert(key, scope);
            scope
        });
        [scope, position.line().into(), position.column().into()]
    }

    fn name(&mut self, function: FuncId) -> i64 {
        let Some(name) = self.symbols.function(function).source_name() else { return 0 };
        *self.names.entry(name).or_insert_with(|| add_string(&mut self.bytes, &Backtrace::printable(name)))
    }

    fn path(&mut self, file: FileId) -> i64 {
        if self.paths[file.index()] == 0 {
            self.paths[file.index()] = add_string(&mut self.bytes, &self.symbols.files()[file.index()]);
        }
        self.paths[file.index()]
    }
}

fn add_string(bytes: &mut Vec<u8>, text: &str) -> i64 {
    let start = bytes.len();
    bytes.extend(text.bytes().chain([0]));
    start as i64
}
