//! The normal form as one file of Heptagon's kernel, in a shape that Heptagon's own compiler also takes.

mod names;
mod node;

use std::fmt::{self, Display, Formatter, from_fn};

use crate::Program;
use crate::constant::{Constant, Constants, Value};
use crate::normal::{Call, Callee, Equation};
use crate::types::{Shape, Type, Types};
use names::Spellings;
pub(crate) use names::{Taken, plain_name};
use node::{Printer, write_call};

impl Display for Program {
    /// Writes the program as Heptagon source: one operation an equation, and every variable with its clock.
    ///
    /// It needs no other file, apart from the interfaces whose externals and abstract types it uses.
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let needed = self.needed_by(self.own_nodes());
        let names = Spellings::new(self, &needed);
        let calls = needed.iter().flat_map(|&rank| &self.nodes[rank].equations).filter_map(Equation::call);
        let mut gap = "";
        if calls.into_iter().any(|call| matches!(call.callee, Callee::Printf(_))) {
            writeln!(out, "open Iostream")?;
            gap = "\n";
        }
        for &ty in names.declared_types() {
            declare_type(self, &names, ty, out)?;
            gap = "\n";
        }
        for rank in needed.into_iter().filter(|&rank| !self.nodes[rank].is_external()) {
            for (call, name) in names.wrappers_before(rank) {
                out.write_str(std::mem::replace(&mut gap, "\n"))?;
                declare_wrapper(self, &names, call, name, out)?;
            }
            out.write_str(std::mem::replace(&mut gap, "\n"))?;
            Printer::new(self, &names, rank).node(out)?;
        }
        Ok(())
    }
}

fn declare_type(program: &Program, names: &Spellings<'_>, ty: Type, out: &mut Formatter<'_>) -> fmt::Result {
    write!(out, "type {}", names.ty(ty))?;
    match &program.types[ty] {
        Shape::Enum { constructors, .. } => {
            writeln!(out, " = {}", joined((0..constructors.len() as u32).map(|rank| names.member(ty, rank)), " | "))
        }
        Shape::Record { fields, .. } => {
            let fields = fields
                .iter()
                .zip(0..)
                .map(|(field, rank)| format!("{} : {}", names.member(ty, rank), names.ty(field.ty)));
            writeln!(out, " = {{ {} }}", joined(fields, "; "))
        }
        _ => writeln!(out),
    }
}

/// Only an argument or a result gives a call its clock. This node has an argument for a call that has neither.
fn declare_wrapper(
    program: &Program,
    names: &Spellings<'_>,
    call: &Call,
    name: &str,
    out: &mut Formatter<'_>,
) -> fmt::Result {
    let is_unsafe = if let Callee::Node(rank) = call.callee { program.nodes[rank].is_unsafe } else { true };
    let safety = if is_unsafe { "unsafe " } else { "" };
    let keyword = if call.callee.is_stateful(&program.nodes) { "node" } else { "fun" };
    writeln!(out, "{safety}{keyword} {name}(tick : bool :: .)\nreturns ()\nlet")?;
    writeln!(out, "  () = {};\ntel", from_fn(|out| write_call(names, call, &[], out)))
}

pub(crate) fn joined(items: impl Iterator<Item = impl Display> + Clone, separator: &str) -> impl Display {
    from_fn(move |out| {
        let mut separators = std::iter::once("").chain(std::iter::repeat(separator));
        items.clone().zip(&mut separators).try_for_each(|(item, separator)| write!(out, "{separator}{item}"))
    })
}

/// Spells the constructor or field of this rank in a type.
type Member<'a> = &'a dyn Fn(Type, u32) -> String;

/// A constant, with the names of its own source.
pub(crate) fn plain_literal(types: &Types, constants: &Constants, constant: Constant) -> String {
    literal(types, constants, constant, &|ty, rank| {
        types.member_names(ty).nth(rank as usize).unwrap_or_default().to_owned()
    })
}

/// A constant, as a simple expression.
fn literal(types: &Types, constants: &Constants, constant: Constant, member: Member<'_>) -> String {
    let (ty, part) = (constants.type_of(constant), |&part: &Constant| literal(types, constants, part, member));
    match &constants[constant] {
        Value::Int(number) if *number < 0 => format!("({number})"),
        Value::Int(number) => number.to_string(),
        &Value::Float(bits) => match f32::from_bits(bits) {
            number if number.is_nan() => "(0.0 /. 0.0)".to_owned(),
            f32::INFINITY => "(1.0 /. 0.0)".to_owned(),
            f32::NEG_INFINITY => "(-. 1.0 /. 0.0)".to_owned(),
            number if number.is_sign_negative() => format!("(-. {:?})", -number),
            number => format!("{number:?}"),
        },
        &Value::Tag(tag) => member(ty, tag),
        Value::Text(text) => quoted(text),
        Value::Unknown => "_".to_owned(),
        Value::Repeat(element) => format!("({}^{})", part(element), types.length(ty)),
        Value::Parts(parts) => aggregate(types, ty, parts.iter().map(part), member),
    }
}

fn aggregate(types: &Types, ty: Type, parts: impl Iterator<Item = impl Display> + Clone, member: Member<'_>) -> String {
    if types.as_array(ty).is_some() {
        return format!("[{}]", joined(parts, ", "));
    }
    format!("{{ {} }}", joined(parts.zip(0..).map(|(part, rank)| format!("{} = {part}", member(ty, rank))), "; "))
}

/// A string literal, which is also one in C.
pub(crate) fn quoted(text: &str) -> String {
    let escapes = [("\\", r"\\"), ("\"", "\\\""), ("\n", r"\n"), ("\t", r"\t"), ("\r", r"\r"), ("\u{8}", r"\b")];
    format!("\"{}\"", escapes.iter().fold(text.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped)))
}
