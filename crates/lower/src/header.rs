//! The C header of a library: its functions, and the structs, arrays and function types that they use.

use std::collections::VecDeque;
use std::fmt::Write;
use std::hash::{Hash, Hasher};

use shoal_ir_graph::hash::{HashMap, HashSet, MixedHasher};
use shoal_sema::tree::{FunctionId, StructId};
use shoal_sema::{Number, Program, Shape, Type};
use shoal_source::{is_reserved_globally_in_c, is_reserved_in_c};

use crate::layout;

/// A library may define `sqrt` on integers. Compilers would warn that this is not the `sqrt` that they know.
const PROLOGUE: &str = r#"/* Written by shoal from a Simple library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC diagnostic push
#if defined(__clang__)
#pragma GCC diagnostic ignored "-Wincompatible-library-redeclaration"
#else
#pragma GCC diagnostic ignored "-Wbuiltin-declaration-mismatch"
#endif

#ifdef __cplusplus
extern "C" {
#endif
"#;

const EPILOGUE: &str = "
#ifdef __cplusplus
}
#endif

#pragma GCC diagnostic pop
";

/// Declares, for C and C++, a library's functions and structs and every type that those mention.
///
/// A name that C reserves gets a `_` after it. A program that is not a library exports no functions.
pub fn c_header(program: &Program) -> String {
    let mut header = Header::empty(program);
    let exports: Vec<_> = program.exports().filter(|_| program.is_library()).collect();
    let symbols = exports.iter().map(|&(variable, _)| &program[program[variable].name]);
    header.taken.extend(symbols.clone().map(str::to_owned));
    let root = program[program.script()].span.file();
    for (id, _) in program.structs().filter(|(_, declared)| declared.span.is_some_and(|span| span.file() == root)) {
        header.struct_name(id);
    }
    let mut functions = String::new();
    shoal_sema::with_deep_stack(|| {
        for (symbol, &(_, function)) in symbols.zip(&exports) {
            header.prototype(&mut functions, symbol, function);
        }
        while let Some(id) = header.undefined.pop_front() {
            header.define_struct(id);
        }
    });
    let sections = [header.forward, header.function_types, header.definitions, functions];
    let sections = sections.iter().filter(|section| !section.is_empty());
    sections.fold(PROLOGUE.to_owned(), |text, section| text + "\n" + section.trim_end() + "\n") + EPILOGUE
}

struct Header<'a> {
    program: &'a Program,
    /// The names of functions and types, which C keeps in one space.
    taken: HashSet<String>,
    type_names: HashSet<String>,
    names: HashMap<Shape, String>,
    undefined: VecDeque<StructId>,
    forward: String,
    function_types: String,
    definitions: String,
}

impl<'a> Header<'a> {
    fn empty(program: &'a Program) -> Self {
        let (taken, type_names, names, undefined) = Default::default();
        let [forward, function_types, definitions] = Default::default();
        Self { program, taken, type_names, names, undefined, forward, function_types, definitions }
    }

    fn prototype(&mut self, out: &mut String, symbol: &str, function: FunctionId) {
        let program = self.program;
        let parameters = &program[function].parameters;
        let types: Vec<String> = parameters.iter().map(|&each| self.spell(program.variable_type(each))).collect();
        let mut used = HashSet::default();
        let named = types
            .iter()
            .zip(parameters)
            .map(|(ty, &each)| format!("{ty}{}", self.member_name(&program[program[each].name], &mut used)));
        let list = parameter_list(named.collect());
        let result = self.spell(program.result_type(function));
        if is_reserved_globally_in_c(symbol) {
            _ = writeln!(out, "{result}{}({list}) __asm__(\"{symbol}\");", self.global_name(symbol));
        } else {
            _ = writeln!(out, "{result}{symbol}({list});");
        }
    }

    fn define_struct(&mut self, id: StructId) {
        let program = self.program;
        let (mut body, mut used) = (String::new(), HashSet::default());
        for field in layout::fields_in_memory(program, id) {
            let ty = self.spell(program.variable_type(field));
            _ = writeln!(body, "    {ty}{};", self.member_name(&program[program[field].name], &mut used));
        }
        // C has no empty structs, so one without fields stays opaque.
        if !body.is_empty() {
            _ = writeln!(self.definitions, "struct {} {{\n{body}}};\n", self.names[&Shape::Struct(id)]);
        }
    }

    /// A type in C, ready for a name to follow it.
    fn spell(&mut self, ty: Type) -> String {
        let qualifier = if ty.is_read_only() { "const " } else { "" };
        match self.program.types().shape(ty) {
            Shape::Number(number) => format!("{} ", c_number(number)),
            Shape::Struct(id) => format!("{qualifier}{} *", self.struct_name(id)),
            Shape::Array(element) => format!("{qualifier}{} *", self.array_name(element)),
            function @ Shape::Function(..) => format!("{} ", self.function_name(function)),
            Shape::Null | Shape::Unknown => "void *".to_owned(),
            _ => crate::from_newer_sema(),
        }
    }

    fn struct_name(&mut self, id: StructId) -> String {
        if let Some(name) = self.names.get(&Shape::Struct(id)) {
            return name.clone();
        }
        let name = self.declare_struct(&self.program[id].name.replace('.', "_"));
        self.names.insert(Shape::Struct(id), name.clone());
        self.undefined.push_back(id);
        name
    }

    fn array_name(&mut self, element: Type) -> String {
        if let Some(name) = self.names.get(&Shape::Array(element)) {
            return name.clone();
        }
        let spelt = self.spell(element);
        let stem = element
            .number()
            .map_or(spelt.trim_start_matches("const ").trim_end_matches([' ', '*']), |number| number.keyword());
        let name = self.declare_struct(&format!("{stem}_array"));
        // In C++, the array's own fields would hide a struct of their name.
        let spelt =
            if ["length", "data"].contains(&stem) { spelt.replace(stem, &format!("struct {stem}")) } else { spelt };
        // Two libraries may both use arrays of one type.
        _ = writeln!(self.definitions, "#ifndef SHOAL_DEFINED_{name}\n#define SHOAL_DEFINED_{name}");
        _ = writeln!(self.definitions, "struct {name} {{\n    uint32_t length;\n    {spelt}data[];\n}};\n#endif\n");
        self.names.insert(Shape::Array(element), name.clone());
        name
    }

    fn function_name(&mut self, shape: Shape) -> String {
        let (Shape::Function(parameters, result), None) = (shape, self.names.get(&shape)) else {
            return self.names[&shape].clone();
        };
        let parameters = self.program.types().parameters(parameters);
        let list = parameter_list(parameters.iter().map(|&ty| self.spell(ty).trim_end().to_owned()).collect());
        let result = self.spell(result.widened());
        // Named after its C type, so that two headers agree on what the name means.
        let mut hasher = MixedHasher::default();
        (&result, &list).hash(&mut hasher);
        let name = format!("function_{:08x}", hasher.finish() as u32);
        if self.taken.insert(name.clone()) {
            _ = writeln!(self.function_types, "typedef {result}(*{name})({list});");
        }
        self.names.insert(shape, name.clone());
        name
    }

    fn declare_struct(&mut self, wanted: &str) -> String {
        let name = self.global_name(wanted);
        _ = writeln!(self.forward, "typedef struct {name} {name};");
        self.type_names.insert(name.clone());
        name
    }

    fn global_name(&mut self, wanted: &str) -> String {
        let name = free_name(wanted, |name| self.taken.contains(name) || is_reserved_globally_in_c(name));
        self.taken.insert(name.clone());
        name
    }

    /// The name of a parameter or field. One that is also a type's name would hide that type from those after it.
    fn member_name(&self, wanted: &str, used: &mut HashSet<String>) -> String {
        let name = free_name(wanted, |name| used.contains(name) || self.type_names.contains(name));
        used.insert(name.clone());
        name
    }
}

fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    while is_reserved_in_c(&name) || is_taken(&name) {
        name.push('_');
    }
    name
}

fn parameter_list(parameters: Vec<String>) -> String {
    if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") }
}

fn c_number(number: Number) -> &'static str {
    match number {
        Number::Bool => "bool",
        Number::I8 => "int8_t",
        Number::U8 => "uint8_t",
        Number::I16 => "int16_t",
        Number::U16 => "uint16_t",
        Number::I32 => "int32_t",
        Number::U32 => "uint32_t",
        Number::I64 => "int64_t",
        Number::F32 => "float",
        Number::F64 => "double",
        _ => crate::from_newer_sema(),
    }
}
