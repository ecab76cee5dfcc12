//! The C that stands between an object and what only a C compiler can read: the user's own headers.
//!
//! It holds none of the program's logic. It calls each external for the object, and reads its outputs by name, so their
//! order and exact types are the user's affair. And it defines the public functions of the nodes that have
//! [cells](crate::layout), or that take what the object cannot.

use std::fmt::{self, Formatter};

use super::heptc::HeptcNames;
use crate::Program;
use crate::layout::{ALIGN, Members};
use crate::normal::{Node, Var};
use crate::types::{Shape, Type};

const MACROS: &str = r"
#include <string.h>

#define SHOAL_LOAD(type, place, from) \
    do { type value_; memcpy(&value_, from, sizeof value_); place = value_; } while (0)
#define SHOAL_STORE(type, place, to) \
    do { type value_ = place; memcpy(to, &value_, sizeof value_); } while (0)
#define SHOAL_LOAD_CELL(place, from) \
    do { void *cell_; SHOAL_LOAD(void *, cell_, from); memcpy(&place, cell_, sizeof place); } while (0)
#define SHOAL_STORE_CELL(place, to) \
    do { memcpy(cell, &place, sizeof place); SHOAL_STORE(void *, cell++, to); } while (0)";

/// Which way a value goes between the object's bytes and a variable of C.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Transfer {
    Load,
    /// An abstract value takes the next cell, from the variable `cell`.
    Store,
}

pub(super) struct Glue<'p> {
    program: &'p Program,
    names: HeptcNames<'p>,
    externals: Vec<usize>,
    wrapped: Vec<usize>,
    /// The C types that a cell can hold.
    cell_types: Vec<String>,
}

impl<'p> Glue<'p> {
    pub(super) fn new(program: &'p Program) -> Self {
        let (names, types, needed) = (HeptcNames(program), &program.types, program.needed_by(program.own_nodes()));
        let externals: Vec<usize> = needed.iter().copied().filter(|&rank| program.nodes[rank].is_external()).collect();
        let variables = needed.iter().flat_map(|&rank| &program.nodes[rank].variables);
        let is_used = types.with_parts(variables.map(|variable| variable.ty));
        let abstracts =
            types.declared().filter(|&ty| is_used[ty.index()] && matches!(types[ty], Shape::Abstract { .. }));
        let memories =
            externals.iter().filter(|&&rank| program.nodes[rank].is_stateful).map(|&rank| names.public(rank, "mem"));
        let cell_types = abstracts.map(|ty| names.of_type(ty, None)).chain(memories).collect();
        let wrapped = program.own_nodes().filter(|&rank| program.is_wrapped_by_glue(rank)).collect();
        Self { program, names, externals, wrapped, cell_types }
    }

    pub(super) fn is_needed(&self) -> bool {
        !self.externals.is_empty() || !self.wrapped.is_empty()
    }

    pub(super) fn declare_cell(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.cell_types.is_empty() {
            return Ok(());
        }
        writeln!(out, "\ntypedef union {{")?;
        self.cell_types.iter().enumerate().try_for_each(|(rank, ty)| writeln!(out, "    {ty} as{rank};"))?;
        writeln!(out, "}} {};", self.names.cell())
    }

    pub(super) fn write(&self, stem: &str, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "\n#include \"{stem}.h\"\n{MACROS}")?;
        if !self.cell_types.is_empty() {
            writeln!(out, "\nconst size_t {} = sizeof({});", self.names.cell_size(), self.names.cell())?;
        }
        self.externals.iter().try_for_each(|&rank| self.external(rank, &self.program.nodes[rank], out))?;
        self.wrapped.iter().try_for_each(|&rank| self.wrapper(rank, &self.program.nodes[rank], out))
    }

    /// The functions through which the object calls an external.
    fn external(&self, rank: usize, node: &Node, out: &mut Formatter<'_>) -> fmt::Result {
        let (names, types, layout, cell) =
            (self.names, &self.program.types, &self.program.layouts[rank], self.names.cell());
        let memory = format!("({} *)cell", names.public(rank, "mem"));
        if node.is_stateful {
            writeln!(out, "\nvoid {}({cell} *cell) {{", names.private(rank, "reset"))?;
            writeln!(out, "    {}({memory});\n}}", names.public(rank, "reset"))?;
        }
        let parameter = |input: Var| match node[input].ty {
            ty if types.is_scalar(ty) && types.abstract_count(ty) == 0 => names.declarator(ty, &argument(input)),
            _ => format!("char *{}", argument(input)),
        };
        let mut parameters: Vec<String> = node.inputs().map(parameter).chain(["char *results".to_owned()]).collect();
        parameters.extend((layout.cell_count > 0).then(|| format!("{cell} *cell")));
        writeln!(out, "\nvoid {}({}) {{", names.private(rank, "step"), parameters.join(", "))?;
        let mut arguments = node.inputs().map(|input| self.receive(node, input, out)).collect::<Result<Vec<_>, _>>()?;
        arguments.extend(["&out".to_owned()].into_iter().chain(node.is_stateful.then(|| format!("{memory}++"))));
        writeln!(out, "    {} out;\n    memset(&out, 0, sizeof out);", names.public(rank, "out"))?;
        writeln!(out, "    {}({});", names.public(rank, "step"), arguments.join(", "))?;
        self.each_present(Transfer::Store, node, node.outputs(), "results", &|var| place(node, var, "out."), out)?;
        writeln!(out, "    (void)results;\n}}")
    }

    /// Makes an input of an external what its C takes, and returns the argument.
    fn receive(&self, node: &Node, input: Var, out: &mut Formatter<'_>) -> Result<String, fmt::Error> {
        let (types, ty, given) = (&self.program.types, node[input].ty, argument(input));
        let element = std::iter::successors(Some(ty), |&ty| Some(types.as_array(ty)?.0)).last().unwrap_or(ty);
        if types.is_scalar(ty) && types.abstract_count(ty) == 0 {
            return Ok(given);
        }
        if element == Type::INT || element == Type::FLOAT {
            return Ok(format!("(void *){given}"));
        }
        let copy = format!("copy{}", input.index());
        writeln!(out, "    {};\n    memset(&{copy}, 0, sizeof {copy});", self.names.declarator(ty, &copy))?;
        // An abstract value is the address of its cell, and any other lies at the address.
        let address = if types.is_scalar(ty) { format!("&{given}") } else { given };
        self.if_present(node, input, &argument, out)?;
        self.transfer(Transfer::Load, ty, &copy, &address, 0, out)?;
        writeln!(out).map(|()| copy)
    }

    /// The public functions of a node, in terms of the object's private ones.
    fn wrapper(&self, rank: usize, node: &Node, out: &mut Formatter<'_>) -> fmt::Result {
        let (names, types, layout, cell) =
            (self.names, &self.program.types, &self.program.layouts[rank], self.names.cell());
        let owner = if node.is_stateful_as_written { "self->" } else { "" };
        let (cells_type, cells) =
            if layout.cell_count > 0 { (", void *", format!(", {owner}cells")) } else { Default::default() };
        if node.is_stateful_as_written {
            writeln!(out, "\nvoid {}(void *{cells_type});", names.private(rank, "reset"))?;
            writeln!(
                out,
                "\n{} {{\n    {}(self->opaque{cells});\n}}",
                names.reset_prototype(rank),
                names.private(rank, "reset")
            )?;
        }
        writeln!(out, "\nvoid {}(void *, void *, void *{cells_type});", names.private(rank, "step"))?;
        writeln!(out, "\n{} {{", names.step_prototype(rank, argument))?;
        let words = |size: u64| size.div_ceil(ALIGN).max(1);
        let input_size = Members::of(node, node.inputs(), types).extent.size;
        writeln!(
            out,
            "    unsigned inputs[{}] = {{0}}, outputs[{}];",
            words(input_size),
            words(layout.outputs.extent.size)
        )?;
        if !node.is_stateful_as_written {
            writeln!(out, "    unsigned opaque[{}];", words(layout.instance_size()))?;
            (layout.cell_count > 0).then(|| writeln!(out, "    {cell} cells[{}];", layout.cell_count)).transpose()?;
        }
        let given: u64 = node.inputs().map(|input| types.abstract_count(node[input].ty)).sum();
        (given > 0).then(|| writeln!(out, "    {cell} given[{given}], *cell = given;")).transpose()?;
        let in_c = |var| place(node, var, "_out->");
        self.each_present(Transfer::Store, node, node.inputs(), "(char *)inputs", &in_c, out)?;
        writeln!(out, "    {}(inputs, outputs, {owner}opaque{cells});", names.private(rank, "step"))?;
        self.each_present(Transfer::Load, node, node.outputs(), "(char *)outputs", &in_c, out)?;
        writeln!(out, "    (void)_out;\n}}")
    }

    /// Transfers those of `vars` that are present, which lie side by side in `buffer`. A sampler goes before the rest.
    fn each_present(
        &self,
        way: Transfer,
        node: &Node,
        vars: impl Iterator<Item = Var> + Clone,
        buffer: &str,
        in_c: &dyn Fn(Var) -> String,
        out: &mut Formatter<'_>,
    ) -> fmt::Result {
        let mut members: Vec<(Var, u64)> =
            vars.clone().zip(Members::of(node, vars, &self.program.types).offsets).collect();
        members.sort_by_key(|&(var, _)| node.samplings(node[var].clock).count());
        for (var, offset) in members {
            self.if_present(node, var, in_c, out)?;
            self.transfer(way, node[var].ty, &in_c(var), &format!("{buffer} + {offset}"), 0, out)?;
            writeln!(out)?;
        }
        Ok(())
    }

    /// Starts a line whose one statement runs only where `var` is present.
    fn if_present(&self, node: &Node, var: Var, in_c: &dyn Fn(Var) -> String, out: &mut Formatter<'_>) -> fmt::Result {
        let mut tests = Vec::new();
        for sampling in node.samplings(node[var].clock) {
            let (sampler, is_bool) = (in_c(sampling.sampler), node[sampling.sampler].ty == Type::BOOL);
            tests.insert(
                0,
                if is_bool && sampling.tag == 1 { sampler } else { format!("{sampler} == {}", sampling.tag) },
            );
        }
        if tests.is_empty() { write!(out, "    ") } else { write!(out, "    if ({}) ", tests.join(" && ")) }
    }

    /// One statement that copies between the C variable `place` and the bytes at `address`, inside `depth` loops.
    fn transfer(
        &self,
        way: Transfer,
        ty: Type,
        place: &str,
        address: &str,
        depth: usize,
        out: &mut Formatter<'_>,
    ) -> fmt::Result {
        let (types, verb) = (&self.program.types, if way == Transfer::Load { "SHOAL_LOAD" } else { "SHOAL_STORE" });
        let scalar = match &types[ty] {
            &Shape::Array { element, length } => {
                let (index, stride) = (format!("i{depth}"), types.extent(element).size);
                write!(out, "for (int {index} = 0; {index} < {length}; {index}++) ")?;
                return self.transfer(
                    way,
                    element,
                    &format!("{place}[{index}]"),
                    &format!("{address} + {stride} * {index}"),
                    depth + 1,
                    out,
                );
            }
            Shape::Record { fields, .. } => {
                write!(out, "{{")?;
                for (field, rank) in fields.iter().zip(0..) {
                    write!(out, "\n        ")?;
                    let (place, offset) =
                        (format!("{place}.{}", HeptcNames::member(&field.name)), types.part(ty, rank).1);
                    self.transfer(way, field.ty, &place, &format!("{address} + {offset}"), depth, out)?;
                }
                return write!(out, "\n    }}");
            }
            Shape::Abstract { .. } => return write!(out, "{verb}_CELL({place}, {address});"),
            Shape::String if way == Transfer::Load => "char *",
            Shape::String => "const char *",
            Shape::Float => "float",
            _ if ty == Type::BOOL => "bool",
            Shape::Int | Shape::Enum { .. } => "int",
        };
        write!(out, "{verb}({scalar}, {place}, {address});")
    }
}

fn argument(input: Var) -> String {
    format!("arg{}", input.index())
}

/// An input as its parameter, or an output as a member of `outputs`.
fn place(node: &Node, var: Var, outputs: &str) -> String {
    if node.is_input(var) { argument(var) } else { format!("{outputs}{}", HeptcNames::member(node.name_of(var))) }
}
