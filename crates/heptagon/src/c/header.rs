//! The C view of a program: the names of its symbols, and a header that declares them.

use std::fmt::{self, Display, Formatter, from_fn};

use super::mangled;
use crate::Program;
use crate::layout::{ALIGN, Layout};
use crate::normal::{Node, Var};
use crate::print::joined;
use crate::types::{Shape, Type};

/// The parameters that our own prototypes add.
const TAKEN: [&str; 2] = ["out", "self"];

/// Turns Heptagon's names into C's. Distinct names stay distinct, because Heptagon has no `__` and no final `_`.
pub(crate) struct CNames {
    prefix: String,
}

impl CNames {
    pub(crate) fn new(prefix: &str) -> Self {
        let mut prefix = prefix.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        if !prefix.starts_with(|first: char| first.is_ascii_alphabetic()) {
            prefix.insert_str(0, "ept_");
        }
        Self { prefix }
    }

    /// `PREFIX_name_role`.
    pub(crate) fn global(&self, name: &str, role: &str) -> String {
        format!("{}_{}_{role}", self.prefix, without_primes(name))
    }

    fn constructor(&self, name: &str) -> String {
        let name = format!("{}_{}", self.prefix, without_primes(name));
        if shoal_source::is_reserved_globally_in_c(&name) && !name.ends_with("_t") { name + "_" } else { name }
    }

    fn member(&self, name: &str) -> String {
        let could_be_a_type = name.strip_prefix(&self.prefix).is_some_and(|rest| rest.starts_with('_'));
        let is_taken = could_be_a_type || TAKEN.contains(&name) || shoal_source::is_reserved_in_c(name);
        without_primes(name) + if is_taken { "_" } else { "" }
    }
}

fn without_primes(name: &str) -> String {
    mangled(name, "__p", "__")
}

impl Program {
    /// A C header for the functions that [`Program::lower`] exports with this `prefix`.
    ///
    /// It leaves out the nodes that [`Program::nodes_left_out`] names.
    ///
    /// Minimizing never makes an instance larger, so the header of a program also fits its minimized form.
    pub fn c_header(&self, prefix: &str) -> String {
        let header = Header { program: self, names: CNames::new(prefix) };
        from_fn(|out| header.write(out)).to_string()
    }
}

struct Header<'a> {
    program: &'a Program,
    names: CNames,
}

impl Header<'_> {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let guard = format!("SHOAL__{}__H", self.names.prefix);
        writeln!(out, "/* Written by shoal. Reset an instance once, then step it at each instant.")?;
        writeln!(out, "   A step allocates nothing, ignores absent inputs, and leaves absent outputs as they were.")?;
        writeln!(out, "   Array and record inputs must not overlap the outputs. */")?;
        writeln!(out, "#ifndef {guard}\n#define {guard}\n\n#include <stdbool.h>\n#include <stdint.h>\n")?;
        writeln!(out, "#ifdef __cplusplus\nextern \"C\" {{\n#endif")?;
        let (program, types) = (self.program, &self.program.types);
        let own_types = program.exports.types.iter().map(|&(_, ty)| ty);
        let interfaces = program.exported_nodes().flat_map(|rank| program.nodes[rank].interface());
        let needed = types.with_parts(own_types.chain(interfaces.map(|variable| variable.ty)));
        for ty in types.declared().filter(|&ty| needed[ty.index()] && types.abstract_count(ty) == 0) {
            self.type_definition(ty, out)?;
        }
        program.exported_nodes().try_for_each(|rank| self.node(&program.nodes[rank], &program.layouts[rank], out))?;
        writeln!(out, "\n#ifdef __cplusplus\n}}\n#endif\n\n#endif")
    }

    /// `name` is that of `ty` or of one of its constructors. Those of another module start with that.
    fn qualified(&self, ty: Type, name: &str) -> String {
        match self.program.types.module(ty).filter(|&module| module != self.program.root()) {
            Some(module) => format!("{}__{name}", self.program.module_name(module)),
            None => name.to_owned(),
        }
    }

    fn type_name(&self, ty: Type) -> String {
        self.names.global(&self.qualified(ty, self.program.types.name(ty)), "t")
    }

    fn type_definition(&self, ty: Type, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.program.types[ty] {
            Shape::Enum { constructors, .. } => {
                let constructors = constructors.iter().map(|name| self.names.constructor(&self.qualified(ty, name)));
                writeln!(out, "\ntypedef enum {{ {} }} {};", joined(constructors, ", "), self.type_name(ty))
            }
            Shape::Record { fields, .. } => {
                writeln!(out, "\ntypedef struct {{")?;
                for field in fields {
                    writeln!(out, "    {};", self.declarator(field.ty, self.names.member(&field.name)))?;
                }
                writeln!(out, "}} {};", self.type_name(ty))
            }
            _ => Ok(()),
        }
    }

    fn node(&self, node: &Node, layout: &Layout, out: &mut Formatter<'_>) -> fmt::Result {
        let global = |role| self.names.global(&node.name, role);
        writeln!(
            out,
            "\n/* {} {} */\n",
            if node.is_fun { "fun" } else { "node" },
            node.name.replace("*/", "* /").replace("/*", "/ *")
        )?;
        writeln!(out, "typedef struct {{\n    uint32_t opaque[{}];", layout.instance_size().div_ceil(ALIGN))?;
        writeln!(out, "}} {};\n", global("state"))?;
        let mut parameters: Vec<String> = node.inputs().map(|input| self.parameter(node, input)).collect();
        if node.output_count > 0 {
            writeln!(out, "typedef struct {{")?;
            for output in node.outputs() {
                let member = self.declarator(node[output].ty, self.names.member(node.name_of(output)));
                writeln!(out, "    {member};{}", self.presence(node, output))?;
            }
            writeln!(out, "}} {};\n", global("out"))?;
            parameters.push(format!("{} *out", global("out")));
        }
        parameters.push(format!("{} *self", global("state")));
        writeln!(out, "void {}({} *self);", global("reset"), global("state"))?;
        writeln!(out, "void {}({});", global("step"), parameters.join(", "))
    }

    /// Scalars go by value, arrays and records by address.
    fn parameter(&self, node: &Node, input: Var) -> String {
        let (ty, name) = (node[input].ty, self.names.member(node.name_of(input)));
        let declarator = match self.program.types[ty] {
            Shape::Array { .. } if !self.program.types.holds_addresses(ty) => {
                format!("const {}", self.declarator(ty, name))
            }
            Shape::Record { .. } => format!("const {}", self.declarator(ty, format!("*{name}"))),
            _ => self.declarator(ty, name),
        };
        format!("{declarator}{}", self.presence(node, input))
    }

    fn presence(&self, node: &Node, var: Var) -> impl Display {
        from_fn(move |out| {
            let Some(sampling) = node[var].clock else { return Ok(()) };
            let tag = &self.program.types.constructors(node[sampling.sampler].ty)[sampling.tag as usize];
            write!(out, " /* when {} is {tag} */", node.name_of(sampling.sampler))
        })
    }

    fn declarator(&self, ty: Type, name: String) -> String {
        match &self.program.types[ty] {
            Shape::Int => format!("int32_t {name}"),
            Shape::Float => format!("float {name}"),
            _ if ty == Type::BOOL => format!("bool {name}"),
            Shape::String => format!("char const *{name}"),
            Shape::Abstract { .. } | Shape::Enum { .. } | Shape::Record { .. } => {
                format!("{} {name}", self.type_name(ty))
            }
            &Shape::Array { element, length } => self.declarator(element, format!("{name}[{length}]")),
        }
    }
}
