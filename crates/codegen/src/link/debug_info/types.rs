//! The entries for a module's source types.

use gimli::write::{AttributeValue, UnitEntryId};
use gimli::{DwAte, DwTag};
use shoal_ir_graph::{ScalarKind, SourceType, SourceTypeId};

use super::{Info, expression, text};

impl Info<'_> {
    /// Types may refer to later ones, so each gets its entry before any is filled in.
    pub(super) fn add_types(&mut self) {
        let (root, types) = (self.unit.root(), self.symbols.source_types());
        self.types = types.iter().map(|ty| self.unit.add(root, tag_of(ty))).collect();
        for (index, ty) in types.iter().enumerate() {
            self.fill_type(self.types[index], ty);
        }
    }

    /// Without a type that the module has, the entry is of C's `void`.
    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: Option<SourceTypeId>) {
        if let Some(&ty) = ty.and_then(|ty| self.types.get(ty.index())) {
            self.refer_to_type(entry, ty);
        }
    }

    fn refer_to_type(&mut self, entry: UnitEntryId, ty: UnitEntryId) {
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(ty));
    }

    fn fill_type(&mut self, entry: UnitEntryId, ty: &SourceType) {
        match *ty {
            SourceType::Scalar { ref name, kind, bytes } => self.fill_scalar(entry, name, kind, bytes),
            SourceType::Pointer(target) => self.set_type(entry, target),
            SourceType::Function => {
                let code = self.unit.add(self.unit.root(), gimli::DW_TAG_subroutine_type);
                self.refer_to_type(entry, code);
            }
            SourceType::Struct { ref name, bytes, ref fields } => {
                self.set_name_and_size(entry, name, bytes);
                for (name, ty, offset) in fields {
                    let field = self.add_field(entry, name, *offset);
                    self.set_type(field, Some(*ty));
                }
            }
            SourceType::Array(element, count) => self.fill_array(entry, element, AttributeValue::Udata(count)),
            SourceType::CountedArray { ref name, element, header_bytes } => {
                self.fill_counted_array(entry, name, element, header_bytes)
            }
            _ => {}
        }
    }

    fn set_name_and_size(&mut self, entry: UnitEntryId, name: &str, bytes: u32) {
        self.set(entry, gimli::DW_AT_name, text(name));
        self.set(entry, gimli::DW_AT_byte_size, AttributeValue::Udata(bytes.into()));
    }

    fn fill_scalar(&mut self, entry: UnitEntryId, name: &str, kind: ScalarKind, bytes: u8) {
        self.set_name_and_size(entry, name, bytes.into());
        self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding_of(kind)));
    }

    fn add_field(&mut self, parent: UnitEntryId, name: &str, offset: u32) -> UnitEntryId {
        let field = self.add_named(parent, gimli::DW_TAG_member, name);
        self.set(field, gimli::DW_AT_data_member_location, AttributeValue::Udata(offset.into()));
        field
    }

    fn fill_array(&mut self, entry: UnitEntryId, element: SourceTypeId, count: AttributeValue) {
        self.set_type(entry, Some(element));
        let bounds = self.unit.add(entry, gimli::DW_TAG_subrange_type);
        self.set(bounds, gimli::DW_AT_count, count);
    }

    fn fill_counted_array(&mut self, entry: UnitEntryId, name: &str, element: SourceTypeId, header_bytes: u32) {
        let root = self.unit.root();
        self.set_name_and_size(entry, name, header_bytes);
        let (length, number) = (self.add_field(entry, "length", 0), self.unit.add(root, gimli::DW_TAG_base_type));
        self.fill_scalar(number, "u32", ScalarKind::Unsigned, 4);
        self.refer_to_type(length, number);

        let (data, array) =
            (self.add_field(entry, "data", header_bytes), self.unit.add(root, gimli::DW_TAG_array_type));
        let count = expression(|count| {
            count.op(gimli::DW_OP_push_object_address);
            count.op_constu(header_bytes.into());
            count.op(gimli::DW_OP_minus);
            count.op_deref_size(4);
        });
        self.fill_array(array, element, count);
        self.refer_to_type(data, array);
    }
}

fn tag_of(ty: &SourceType) -> DwTag {
    match ty {
        SourceType::Scalar { .. } => gimli::DW_TAG_base_type,
        SourceType::Pointer(_) | SourceType::Function => gimli::DW_TAG_pointer_type,
        SourceType::Struct { .. } | SourceType::CountedArray { .. } => gimli::DW_TAG_structure_type,
        SourceType::Array(..) => gimli::DW_TAG_array_type,
        _ => gimli::DW_TAG_unspecified_type,
    }
}

fn encoding_of(kind: ScalarKind) -> DwAte {
    match kind {
        ScalarKind::Signed => gimli::DW_ATE_signed,
        ScalarKind::Float => gimli::DW_ATE_float,
        ScalarKind::Bool => gimli::DW_ATE_boolean,
        ScalarKind::Char => gimli::DW_ATE_unsigned_char,
        _ => gimli::DW_ATE_unsigned,
    }
}
