//! The C symbols that externs bind.

use shoal_ir_graph::{C_LIBRARY_PREFIX, Data, Effects, Linkage, Module, Signature, Symbol, Type as Machine};
use shoal_sema::Type;
use shoal_sema::tree::VariableId;

use super::{Definition, Unit};
use crate::{callbacks, layout};

impl Unit<'_> {
    /// How an extern function is called. C may have declared it with `...`, which matters only if floats are passed.
    pub(crate) fn extern_signature(&self, variable: VariableId) -> Signature {
        let (parameters, result) = self.function_type(self.program.variable_type(variable));
        let parameters: Vec<Machine> = parameters.iter().map(|&ty| layout::as_parameter(ty)).collect();
        let has_floats = parameters.iter().any(|ty| ty.is_float());
        let signature = Signature::new(parameters, Some(layout::as_parameter(result)));
        if has_floats { signature.variadic() } else { signature }
    }

    /// The C symbol that an extern binds. Another extern of the same name may have given it another type.
    pub(crate) fn import(&mut self, module: &mut Module, variable: VariableId) -> Symbol {
        if self.program.variable_type(variable).is_reference() {
            let (parameters, result) = self.function_type(self.program.variable_type(variable));
            self.shares_references |= parameters.iter().chain([&result]).any(|ty| ty.is_reference());
            let symbol = self.import_function(module, self.import_name(variable), self.extern_signature(variable));
            if let (Symbol::Function(id), true) = (symbol, self.is_pure_math(variable))
                && module.function(id).linkage() == Linkage::Import
            {
                module.set_effects(id, Effects::pure());
            }
            symbol
        } else {
            self.has_imports = true;
            let name = self.import_name(variable);
            *self.globals.entry(name).or_insert_with_key(|name| Symbol::Data(module.add_data(Data::import(name))))
        }
    }

    /// The program's own externs may bind its exports. Those of `sys` mean the C library.
    fn import_name(&self, variable: VariableId) -> String {
        match self.program.is_built_in(self.program[variable].span) {
            true => self.name_in_c_library(self.name(variable)),
            false => self.name(variable).to_owned(),
        }
    }

    pub(crate) fn name_in_c_library(&self, name: &str) -> String {
        if self.exported.contains(name) { format!("{C_LIBRARY_PREFIX}{name}") } else { name.to_owned() }
    }

    /// Whether an extern is one of C's standard functions on doubles, and the program cannot see it set `errno`.
    pub(crate) fn is_pure_math(&self, variable: VariableId) -> bool {
        let arity = match self.name(variable) {
            "sqrt" | "fabs" | "floor" | "ceil" | "trunc" | "round" | "exp" | "log" | "log2" | "log10" => 1,
            "sin" | "cos" | "tan" | "asin" | "acos" | "atan" => 1,
            "pow" | "atan2" | "fmod" => 2,
            _ => return false,
        };
        let has_its_type =
            self.function_type(self.program.variable_type(variable)) == (&[Type::FLT; 2][..arity], Type::FLT);
        has_its_type && self.program.built_in("sys.libc.errno").is_none()
    }

    pub(crate) fn import_function(&mut self, module: &mut Module, name: String, signature: Signature) -> Symbol {
        self.has_imports = true;
        *self
            .globals
            .entry(name)
            .or_insert_with_key(|name| Symbol::Function(module.declare(name, signature, Linkage::Import)))
    }

    /// The extern itself if it can be called as a Simple function is, and else its wrapper.
    pub(super) fn extern_as_value(&mut self, module: &mut Module, variable: VariableId) -> Symbol {
        let ty = self.program.variable_type(variable);
        let (parameters, result) = self.function_type(ty);
        let converts_functions = parameters.iter().chain([&result]).any(|&ty| callbacks::returns_f32(self.program, ty));
        let is_plain = result == result.widened() && !self.extern_signature(variable).is_variadic();
        // The address of a symbol that an export hides is not known until the program runs, and tables need it sooner.
        let is_hidden =
            self.exported.contains(self.name(variable)) && self.program.is_built_in(self.program[variable].span);
        let value = match is_plain && !converts_functions && !is_hidden {
            true => self.import(module, variable),
            false => Symbol::Function(self.function(module, Definition::Wrapper(variable))),
        };
        if let Symbol::Function(function) = value {
            let narrow = callbacks::returns_f32(self.program, ty).then(|| self.import(module, variable));
            self.callbacks.note_value(function, narrow);
        }
        value
    }
}
