//! The part of the contract with a runtime that sorts objects by size, as a collector without headers needs.

use crate::{Data, DataId, FuncId};

/// The sizes of cells, after a place for all larger objects. The wider ones avoid powers of two, which would put the same
/// field of every object in the same few cache sets.
const CELLS: [u16; 38] = [
    0, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 160, 192, 224, 264, 320, 384, 448, 528, 648,
    776, 904, 1088, 1256, 1488, 1816, 2184, 2560, 3072, 3840, 5120, 7680,
];

/// A cursor and a limit for each size of cell, and for objects with and without addresses.
///
/// A run is a whole number of cells, so it is used up when its cursor equals its limit.
#[derive(Clone, Copy, Debug)]
pub struct Bins {
    table: DataId,
    finder: Option<FuncId>,
    is_padded: bool,
}

impl Bins {
    /// How many there are.
    pub const COUNT: usize = 2 * CELLS.len();
    /// The bit of a bin's number that says that its objects hold no addresses.
    pub const PLAIN: usize = 1;
    /// The bins below this are for objects larger than any cell. Their runs are always empty.
    pub const LARGE: usize = 2;
    /// The least multiple of 8 that fits no cell.
    pub const LARGE_BYTES: i64 = CELLS[CELLS.len() - 1] as i64 + 8;
    /// The offset, in the state, of the cursors: a word for each bin.
    pub const CURSORS: i32 = 0;
    /// The offset of the limits.
    pub const LIMITS: i32 = 8 * Self::COUNT as i32;
    /// The offset, in the table, of the sizes of the cells: a word for each bin.
    pub const CELL_BYTES: i32 = ((Self::LARGE_BYTES / 8 + 8) & -8) as i32;

    /// Bins with this [`Self::table`], whose cursors are in the heap's state.
    pub fn new(table: DataId) -> Self {
        Self { table, finder: None, is_padded: false }
    }

    /// Has each function that allocates ask `finder`, on entry, for the address of the state to use.
    pub fn found_by(self, finder: FuncId) -> Self {
        Self { finder: Some(finder), ..self }
    }

    /// Whether each object takes a byte more, so that the address just past it is still in its cell.
    pub fn padded(self, is_padded: bool) -> Self {
        Self { is_padded, ..self }
    }

    /// For sizes that are known only at run time: a byte with [`Self::of`] each multiple of 8 up to
    /// [`Self::LARGE_BYTES`], then the sizes of the cells.
    pub fn table() -> Data {
        let bins = (0..Self::CELL_BYTES).map(|index| Self::of(8 * i64::from(index)) as u8);
        let cells = (0..Self::COUNT).flat_map(|bin| Self::cell_bytes(bin).to_le_bytes());
        Data::new("shoal.bins", bins.chain(cells).collect::<Vec<_>>())
    }

    /// The bin for an object of this size that may hold addresses.
    pub fn of(bytes: i64) -> usize {
        2 * CELLS.iter().position(|&cell| i64::from(cell) >= bytes.max(1)).unwrap_or(0)
    }

    /// The size of the cells of `bin`.
    pub fn cell_bytes(bin: usize) -> i64 {
        CELLS[bin / 2].into()
    }

    /// The data object that [`Self::table`] gave.
    pub fn table_id(self) -> DataId {
        self.table
    }

    /// See [`Self::found_by`].
    pub fn finder(self) -> Option<FuncId> {
        self.finder
    }

    /// See [`Self::padded`].
    pub fn is_padded(self) -> bool {
        self.is_padded
    }
}
