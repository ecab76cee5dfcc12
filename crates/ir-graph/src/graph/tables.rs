//! The parts of operations that are too large for a node.

use crate::hash::HashMap;
use crate::{Graph, Locals, Op, SlotId, Stamp, StampId, TableId};

#[derive(Clone, Debug, Default)]
pub(super) struct Tables {
    stamps: Vec<Stamp>,
    stamp_ids: HashMap<Stamp, StampId>,
    switches: Vec<SwitchTable>,
    slots: Vec<Slot>,
    locals: Option<Box<Locals>>,
}

/// Which arm a switch takes for each key. Arm 0 is the default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SwitchTable {
    cases: Vec<(i64, u32)>,
    arm_count: u32,
}

impl SwitchTable {
    /// A table of `(key, arm)` pairs. Keys are distinct, and held as constants are.
    pub fn new(mut cases: Vec<(i64, u32)>, arm_count: u32) -> Self {
        cases.sort_unstable();
        Self { cases, arm_count }
    }

    /// The `(key, arm)` pairs, by signed key.
    pub fn cases(&self) -> &[(i64, u32)] {
        &self.cases
    }

    /// How many arms the switch has, the default included.
    pub fn arm_count(&self) -> u32 {
        self.arm_count
    }

    /// The arm that `key` takes.
    pub fn arm_for(&self, key: i64) -> u32 {
        self.cases.binary_search_by_key(&key, |&(key, _)| key).map_or(0, |found| self.cases[found].1)
    }
}

/// Room in a function's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    size: u32,
    align: u32,
}

impl Slot {
    /// `size` bytes, aligned to a power of two up to 16.
    pub const fn new(size: u32, align: u32) -> Self {
        Self { size, align }
    }

    /// The size in bytes.
    pub const fn size(self) -> u32 {
        self.size
    }

    /// The alignment in bytes.
    pub const fn align(self) -> u32 {
        self.align
    }
}

impl Graph {
    #[inline]
    fn tables(&self) -> &Tables {
        static EMPTY: Tables = Tables {
            stamps: Vec::new(),
            stamp_ids: HashMap::with_hasher(std::hash::BuildHasherDefault::new()),
            switches: Vec::new(),
            slots: Vec::new(),
            locals: None,
        };
        self.tables.as_deref().unwrap_or(&EMPTY)
    }

    fn tables_mut(&mut self) -> &mut Tables {
        self.tables.get_or_insert_default()
    }

    /// The id of `stamp`, for a refinement. Equal stamps have one id.
    pub fn intern_stamp(&mut self, stamp: Stamp) -> StampId {
        let Tables { stamps, stamp_ids, .. } = self.tables_mut();
        *stamp_ids.entry(stamp).or_insert_with(|| {
            stamps.push(stamp);
            StampId::new(stamps.len() - 1)
        })
    }

    /// The stamp that a refinement names.
    pub fn stamp(&self, id: StampId) -> Stamp {
        self.tables().stamps[id.index()]
    }

    /// Adds a table for a switch. Tables never change, so switches may share one.
    pub fn add_switch_table(&mut self, table: SwitchTable) -> TableId {
        self.tables_mut().switches.push(table);
        TableId::new(self.tables().switches.len() - 1)
    }

    /// The table that a switch names.
    pub fn switch_table(&self, id: TableId) -> &SwitchTable {
        &self.tables().switches[id.index()]
    }

    /// Adds a stack slot.
    pub fn add_slot(&mut self, slot: Slot) -> SlotId {
        self.tables_mut().slots.push(slot);
        SlotId::new(self.tables().slots.len() - 1)
    }

    /// The stack slots, in the order of ids.
    pub fn slots(&self) -> &[Slot] {
        &self.tables().slots
    }

    /// The variables that the front end [described](crate::Builder::describe_variable), if it described any.
    pub fn locals(&self) -> Option<&Locals> {
        self.tables().locals.as_deref()
    }

    pub(crate) fn set_locals(&mut self, locals: Locals) {
        self.tables_mut().locals = Some(Box::new(locals));
    }

    /// Whether the stamp, switch table or slot that `op` names, if any, is in this graph.
    pub(crate) fn has_table_for(&self, op: Op) -> bool {
        match op {
            Op::Refine(id) => id.index() < self.tables().stamps.len(),
            Op::Switch(id) => id.index() < self.tables().switches.len(),
            Op::SlotAddr(id) => id.index() < self.tables().slots.len(),
            _ => true,
        }
    }

    /// An operation of `other`, made to name this graph's tables. Each call for a slot makes a new slot.
    pub fn import_op(&mut self, other: &Graph, op: Op) -> Op {
        match op {
            Op::Refine(id) => Op::Refine(self.intern_stamp(other.stamp(id))),
            Op::Switch(id) => Op::Switch(self.add_switch_table(other.switch_table(id).clone())),
            Op::SlotAddr(id) => Op::SlotAddr(self.add_slot(other.slots()[id.index()])),
            _ => op,
        }
    }
}
