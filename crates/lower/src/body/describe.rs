//! Describing variables to debuggers, if the unit is to.

use shoal_ir_graph::{SourceTypeId, SourceVariable};
use shoal_sema::tree::VariableId;
use shoal_sema::{Constant, Type};

use super::{Body, Local};

impl Body<'_, '_> {
    pub(super) fn describe_signature(&mut self, parameters: &[VariableId]) {
        let Some(result) = self.source_type(self.result) else { return };
        self.b.describe_result(result);
        for &id in parameters {
            if let Some(ty) = self.source_type(self.program.variable_type(id)) {
                self.describe(id, SourceVariable::parameter(self.unit.name(id), ty));
            }
        }
    }

    /// Describes a variable that has just been declared.
    pub(super) fn describe_local(&mut self, id: VariableId) {
        let is_code = matches!(
            self.program.constant(id),
            Some(Constant::Function(_) | Constant::Extern(_) | Constant::Choice(_))
        );
        if !is_code
            && self.program[id].field.is_none()
            && let Some(ty) = self.source_type(self.program.variable_type(id))
        {
            self.locate_span(self.program[id].span);
            self.describe(id, SourceVariable::local(self.unit.name(id), ty));
        }
    }

    fn describe(&mut self, id: VariableId, source: SourceVariable) {
        match self.locals[crate::layout::rank(id)] {
            Local::Fixed(value) => self.b.describe_value(source, value),
            Local::Changing(variable) => {
                self.b.describe_variable(source, variable);
                let first = self.b.read(variable);
                self.b.assign(variable, first);
            }
            // It stands for a variable of C, which must not be read for a debugger's sake.
            Local::Absent if self.program.constant(id) == Some(Constant::Computed) => {}
            Local::Absent => {
                let value = self.constant_in(id);
                self.b.describe_value(source, value);
            }
        }
    }

    /// The type of a variable that holds a `ty`, if variables are described. Floats are held as doubles.
    fn source_type(&mut self, ty: Type) -> Option<SourceTypeId> {
        let held = if ty.widened() == Type::FLT { Type::FLT } else { ty };
        self.unit.source_types.as_ref()?;
        self.declaring(|unit, module| Some(unit.source_types.as_mut()?.of(module, unit.program, &unit.layouts, held)))?
    }
}
