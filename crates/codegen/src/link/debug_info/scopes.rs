//! What lies inside a function: its scopes with their variables, and the calls that were inlined.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::write::{self, AttributeValue, RangeList, UnitEntryId};
use shoal_ir_graph::{FuncId, InlinedId, LocalScope, Position};

use super::{Info, expression};
use crate::code::{Code, Described};

/// A part of a function. Each comes after the one that it lies in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// An index into the function's [`LocalScope`]s.
    Block(usize),
    Inlined(InlinedId),
}

/// Finds the scopes that positions lie in.
struct Nesting<'a> {
    calls: &'a [shoal_ir_graph::InlinedCall],
    blocks: &'a [LocalScope],
    /// The indices of the blocks, by their first positions.
    in_order: Vec<usize>,
}

impl Nesting<'_> {
    fn innermost(&self, position: Position) -> Option<Scope> {
        if let Some(id) = position.inlined() {
            return Some(Scope::Inlined(id));
        }
        let begun = self.in_order.partition_point(|&index| self.blocks[index].first <= position);
        let latest = self.in_order[..begun].last().copied();
        let mut outward = std::iter::successors(latest, |&index| self.blocks[index].parent);
        outward.find(|&index| position <= self.blocks[index].last).map(Scope::Block)
    }

    fn parent(&self, scope: Scope) -> Option<Scope> {
        match scope {
            Scope::Block(index) => self.blocks[index].parent.map(Scope::Block),
            Scope::Inlined(id) => self.innermost(self.calls[id.index()].position()),
        }
    }

    /// The code of each scope that has any, as offsets in the text.
    fn extents(&self, code: &Code, start: u64) -> BTreeMap<Scope, Vec<Range<u64>>> {
        let mut extents: BTreeMap<Scope, Vec<Range<u64>>> = BTreeMap::new();
        for (range, position) in code.stretches() {
            let range = start + u64::from(range.start)..start + u64::from(range.end);
            for scope in std::iter::successors(self.innermost(position), |&scope| self.parent(scope)) {
                let ranges = extents.entry(scope).or_default();
                match ranges.last_mut() {
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => ranges.push(range.clone()),
                }
            }
        }
        extents
    }
}

impl Info<'_> {
    pub(super) fn add_scopes(&mut self, function: UnitEntryId, code: &Code, start: u64) {
        let blocks = code.described.as_ref().map_or(&[][..], |described| &described.locals.scopes);
        let mut in_order: Vec<usize> = (0..blocks.len()).collect();
        in_order.sort_by_key(|&index| blocks[index].first);
        let nesting = Nesting { calls: self.symbols.inlined_calls(), blocks, in_order };

        let mut entries = BTreeMap::from([(None, function)]);
        for (scope, ranges) in nesting.extents(code, start) {
            let parent = entries[&nesting.parent(scope)];
            let entry = match scope {
                Scope::Block(_) => self.unit.add(parent, gimli::DW_TAG_lexical_block),
                Scope::Inlined(id) => self.add_inlined_call(parent, id),
            };
            self.set_ranges(entry, &ranges);
            entries.insert(Some(scope), entry);
        }
        if let Some(described) = &code.described {
            self.add_variables(described, &entries);
        }
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: &[Range<u64>]) {
        if let [only] = ranges {
            return self.set_extent(entry, only.clone());
        }
        let pairs = ranges.iter().map(|range| write::Range::OffsetPair { begin: range.start, end: range.end });
        let list = self.unit.ranges.add(RangeList(pairs.collect()));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn add_inlined_call(&mut self, parent: UnitEntryId, id: InlinedId) -> UnitEntryId {
        let call = self.symbols.inlined_calls()[id.index()];
        let (entry, origin) = (self.unit.add(parent, gimli::DW_TAG_inlined_subroutine), self.origin(call.callee()));
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        // gdb gives a call no frame unless it has these, as one from glue has not.
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(self.files.first().copied()));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(0));
        self.set_place(entry, [gimli::DW_AT_call_file, gimli::DW_AT_call_line], call.position());
        entry
    }

    fn origin(&mut self, callee: FuncId) -> UnitEntryId {
        if let Some(&entry) = self.origins.get(&callee) {
            return entry;
        }
        let entry = self.add_subprogram(callee);
        self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        self.origins.insert(callee, entry);
        entry
    }

    fn add_variables(&mut self, described: &Described, scopes: &BTreeMap<Option<Scope>, UnitEntryId>) {
        for local in &described.locals.variables {
            let (parent, offset) = (scopes.get(&local.scope.map(Scope::Block)), described.slots[local.slot.index()]);
            let (Some(&parent), Some(offset)) = (parent, offset) else { continue };
            let tag = if local.source.is_parameter() { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable };
            let entry = self.add_named(parent, tag, local.source.name());
            self.set_type(entry, Some(local.source.ty()));
            self.set_place(entry, [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line], local.position);
            self.set(entry, gimli::DW_AT_location, expression(|place| place.op_fbreg(offset.into())));
        }
    }
}
