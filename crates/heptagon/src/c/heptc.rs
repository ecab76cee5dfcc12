//! A module as heptc shows it to C: its names, and its two headers.

use std::collections::HashMap;
use std::fmt::{self, Formatter, from_fn};
use std::path::Path;

use shoal_ir_graph::Module;
use shoal_source::{Diagnostic, Diagnostics, Sources, is_reserved_in_c};

use super::glue::Glue;
use super::mangled;
use crate::Program;
use crate::constant::{Constant, Value};
use crate::error::EXTERNAL;
use crate::layout::{ALIGN, large_record_input};
use crate::modules::uncapitalized;
use crate::normal::{Node, Var};
use crate::print::{joined, quoted};
use crate::types::{Shape, Type};

/// The first line of every file.
const BANNER: &str = "/* Written by shoal, under heptc's names. */";

const PERVASIVES: &str = "
#ifndef SHOAL_PERVASIVES_H
#define SHOAL_PERVASIVES_H

typedef float real;

/* The index nearest to `index` in an array of `count` elements. */
static inline int between(int index, int count) {
    return index >= count ? count - 1 : index < 0 ? 0 : index;
}

#endif
";

/// A program's root module, for C that was written against heptc. [`Program::heptc`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Heptc<'p> {
    program: &'p Program,
}

/// A header, or the glue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HeptcFile {
    /// Its name, without a directory.
    pub name: String,
    /// What it holds.
    pub text: String,
}

impl Program {
    /// The root module as heptc would give it to C.
    ///
    /// # Errors
    /// If an external that it calls has an output without a name, or if two of its nodes get one name in C.
    pub fn heptc(&self) -> Result<Heptc<'_>, Diagnostics> {
        let (mut errors, mut symbols) = (Diagnostics::new(), HashMap::new());
        for rank in self.needed_by(self.own_nodes()) {
            let node = &self.nodes[rank];
            if let Some(output) = node.outputs().find(|&output| node[output].name.is_none()) {
                let message = format!("C knows outputs by their names, and this one of `{}` has none", node.name);
                errors.push(
                    Diagnostic::error(EXTERNAL, node[output].span, message)
                        .with_help("give it the name of its member in C"),
                );
            }
            let symbol = HeptcNames(self).public(rank, "step");
            if let Some(other) =
                (self.is_own(rank) || node.is_external()).then(|| symbols.insert(symbol.clone(), node.span)).flatten()
            {
                let error = Diagnostic::error(EXTERNAL, node.span, format!("two nodes would be `{symbol}` in C"));
                errors.push(error.with_label(other, "this is the other"));
            }
        }
        if errors.has_errors() { Err(errors) } else { Ok(Heptc { program: self }) }
    }

    /// Whether the glue defines the public functions of an own node, because the object cannot.
    pub(crate) fn is_wrapped_by_glue(&self, rank: usize) -> bool {
        let node = &self.nodes[rank];
        self.layouts[rank].cell_count > 0
            || node.interface().iter().any(|variable| self.types.abstract_count(variable.ty) > 0)
            || large_record_input(node, &self.types).is_some()
    }

    pub(crate) fn own_enums(&self) -> impl Iterator<Item = Type> {
        let is_own_enum =
            |&ty: &Type| self.types.module(ty) == Some(self.root()) && !self.types.constructors(ty).is_empty();
        self.types.declared().filter(is_own_enum)
    }
}

impl Heptc<'_> {
    /// The code of the object, which defines only this module's symbols.
    ///
    /// `sources` is the set that the program was checked from.
    pub fn lower(&self, sources: &Sources) -> Module {
        self.program.lower_for_heptc(sources)
    }

    /// The name of the object's file.
    pub fn object_name(&self) -> String {
        format!("{}{}.o", self.stem(), if self.is_interface() { "_types" } else { "" })
    }

    /// The name of the glue's file. It is among [`Self::files`] only if the module needs glue.
    pub fn glue_name(&self) -> String {
        format!("{}_glue.c", self.stem())
    }

    /// Whether `text` is that of a file which [`Self::files`] once gave.
    pub fn is_generated(text: &[u8]) -> bool {
        text.starts_with(BANNER.as_bytes())
    }

    /// The headers, and the glue if the module needs any. An interface has only the header of its types.
    ///
    /// `locate` is given the name of each header that the user writes, and the path of its interface. It may return a
    /// path to include where the C compiler does not find that name.
    pub fn files(&self, sources: &Sources, locate: &dyn Fn(&str, &Path) -> Option<String>) -> Vec<HeptcFile> {
        let (headers, stem) =
            (Headers { program: self.program, names: HeptcNames(self.program), sources, locate }, self.stem());
        let file = |name: String, text: &dyn fmt::Display| HeptcFile { name, text: format!("{BANNER}\n{text}") };
        let mut files = vec![file("pervasives.h".to_owned(), &PERVASIVES)];
        files.push(file(format!("{stem}_types.h"), &from_fn(|out| headers.types(&stem, out))));
        if !self.is_interface() {
            files.push(file(format!("{stem}.h"), &from_fn(|out| headers.nodes(&stem, out))));
        }
        let glue = Glue::new(self.program);
        files.extend(glue.is_needed().then(|| file(self.glue_name(), &from_fn(|out| glue.write(&stem, out)))));
        files
    }

    fn stem(&self) -> String {
        HeptcNames(self.program).stem(self.program.root())
    }

    /// Whether the module is an interface, so that its other files are the user's to write.
    pub fn is_interface(&self) -> bool {
        self.program.file_of(self.program.root()).is_some_and(|file| file.is_interface)
    }
}

/// Spells things as heptc does. What is private to shoal has `___` after the module, which no name of heptc's does.
#[derive(Clone, Copy)]
pub(crate) struct HeptcNames<'p>(pub(crate) &'p Program);

impl HeptcNames<'_> {
    fn word(name: &str) -> String {
        mangled(name, "_prime", "lex")
    }

    fn module(self, module: usize) -> String {
        let name = Self::word(self.0.module_name(module));
        if name.starts_with(char::is_alphabetic) { name } else { format!("M{name}") }
    }

    /// What the names of a module's files start with.
    fn stem(self, module: usize) -> String {
        uncapitalized(&self.module(module))
    }

    fn global(self, module: usize, name: &str) -> String {
        format!("{}__{}", self.module(module), Self::word(name))
    }

    /// `Module__node_role`.
    pub(crate) fn public(self, rank: usize, role: &str) -> String {
        format!("{}_{role}", self.global(self.0.nodes[rank].module, &self.0.nodes[rank].name))
    }

    /// The other side of [`Self::public`], where the object and the glue meet.
    pub(crate) fn private(self, rank: usize, role: &str) -> String {
        format!("{}___{}", self.module(self.0.root()), self.public(rank, role))
    }

    pub(super) fn cell(self) -> String {
        format!("{}___cell", self.module(self.0.root()))
    }

    pub(crate) fn cell_size(self) -> String {
        format!("{}_size", self.cell())
    }

    /// The functions from a string to an enum, and back.
    pub(crate) fn conversions(self, ty: Type) -> [String; 2] {
        [format!("{}_of_string", self.of_type(ty, None)), format!("string_of_{}", self.of_type(ty, None))]
    }

    /// The name of a declared type, or of one of its constructors.
    pub(super) fn of_type(self, ty: Type, constructor: Option<&str>) -> String {
        self.global(self.0.types.module(ty).unwrap_or(self.0.root()), constructor.unwrap_or(self.0.types.name(ty)))
    }

    /// A member of a struct. heptc leaves a word of C as it is, so no working program has one.
    pub(super) fn member(name: &str) -> String {
        const KEYWORDS: &str = "asm auto bool break case char double enum extern float for goto inline int long \
            register restrict return short signed sizeof static struct typedef typeof union unsigned void volatile while";
        Self::word(name) + if KEYWORDS.split(' ').any(|word| word == name) { "_" } else { "" }
    }

    pub(super) fn declarator(self, ty: Type, name: &str) -> String {
        match self.0.types[ty] {
            Shape::Array { element, length } => self.declarator(element, &format!("{name}[{length}]")),
            Shape::Float => format!("float {name}"),
            Shape::String => format!("char *{name}"),
            _ if ty == Type::INT || ty == Type::BOOL => format!("int {name}"),
            _ => format!("{} {name}", self.of_type(ty, None)),
        }
    }

    /// The head of a node's public `step`, with these names for its inputs.
    pub(super) fn step_prototype(self, rank: usize, input_name: impl Fn(Var) -> String) -> String {
        let node = &self.0.nodes[rank];
        let mut parameters: Vec<String> =
            node.inputs().map(|input| self.declarator(node[input].ty, &input_name(input))).collect();
        parameters.push(format!("{} *_out", self.public(rank, "out")));
        parameters.extend(node.is_stateful_as_written.then(|| format!("{} *self", self.public(rank, "mem"))));
        format!("void {}({})", self.public(rank, "step"), parameters.join(", "))
    }

    pub(super) fn reset_prototype(self, rank: usize) -> String {
        format!("void {}({} *self)", self.public(rank, "reset"), self.public(rank, "mem"))
    }
}

struct Headers<'a> {
    program: &'a Program,
    names: HeptcNames<'a>,
    sources: &'a Sources,
    locate: &'a dyn Fn(&str, &Path) -> Option<String>,
}

const OPEN_C_LINKAGE: &str = "\n#ifdef __cplusplus\nextern \"C\" {\n#endif";
const CLOSE: &str = "\n#ifdef __cplusplus\n}\n#endif\n\n#endif";

impl Headers<'_> {
    fn guard(&self, suffix: &str, out: &mut Formatter<'_>) -> fmt::Result {
        let guard = self.names.module(self.program.root()).to_uppercase() + suffix;
        writeln!(out, "\n#ifndef {guard}\n#define {guard}\n")
    }

    /// Includes, for each module that the root uses, the header whose name ends so.
    fn includes(&self, ending: &str, out: &mut Formatter<'_>) -> fmt::Result {
        for &module in
            self.program.exports.used_modules.iter().filter(|&&module| self.program.file_of(module).is_some())
        {
            let name = self.names.stem(module) + ending;
            match self.users_header(module, &name) {
                Some(path) => writeln!(
                    out,
                    "#if __has_include(\"{name}\")\n#include \"{name}\"\n#else\n#include \"{path}\"\n#endif"
                )?,
                None => writeln!(out, "#include \"{name}\"")?,
            }
        }
        Ok(())
    }

    /// The path of a header that the user has written for an interface, if an `#include` can spell it.
    fn users_header(&self, module: usize, name: &str) -> Option<String> {
        let interface = self.program.file_of(module).filter(|file| file.is_interface)?;
        let path = (self.locate)(name, self.sources[interface.file].path())?;
        (!path.contains(|character: char| character.is_control() || "\"\\?".contains(character))).then_some(path)
    }

    fn types(&self, stem: &str, out: &mut Formatter<'_>) -> fmt::Result {
        // This header hides the user's of the same name, and only that can define an abstract type.
        let (types, root) = (&self.program.types, self.program.root());
        let is_own_abstract = |ty| types.module(ty) == Some(root) && matches!(types[ty], Shape::Abstract { .. });
        if types.declared().any(is_own_abstract)
            && let Some(path) = self.users_header(root, &format!("{stem}_types.h"))
        {
            writeln!(out, "\n#include \"{path}\"")?;
        }
        self.guard("_TYPES_H", out)?;
        writeln!(out, "#include \"stdbool.h\"\n#include \"assert.h\"\n#include \"pervasives.h\"")?;
        self.includes("_types.h", out)?;
        writeln!(out, "{OPEN_C_LINKAGE}")?;
        self.program.exports.types.iter().try_for_each(|(name, ty)| self.type_definition(name, *ty, out))?;
        for (name, constant) in &self.program.exports.constants {
            let name = format!("const {}", self.names.global(self.program.root(), name));
            let declarator = self.names.declarator(self.program.constants.type_of(*constant), &name);
            writeln!(out, "\nstatic {declarator} = {};", self.initializer(*constant))?;
        }
        writeln!(out, "{CLOSE}")
    }

    fn type_definition(&self, name: &str, ty: Type, out: &mut Formatter<'_>) -> fmt::Result {
        let (types, root, names) = (&self.program.types, self.program.root(), self.names);
        let is_alias = types.module(ty) != Some(root) || types.name(ty) != name;
        let name = names.global(root, name);
        match &types[ty] {
            _ if is_alias => writeln!(out, "\ntypedef {};", names.declarator(ty, &name)),
            Shape::Enum { constructors, .. } => {
                let constructors =
                    joined(constructors.iter().map(|constructor| names.of_type(ty, Some(constructor))), ", ");
                let [of_string, string_of] = names.conversions(ty);
                writeln!(out, "\ntypedef enum {{ {constructors} }} {name};")?;
                writeln!(out, "{name} {of_string}(char *s);\nchar *{string_of}({name} x, char *buf);")
            }
            Shape::Record { fields, .. } => {
                let members = fields.iter().map(|field| names.declarator(field.ty, &HeptcNames::member(&field.name)));
                write_struct(&name, members, out)
            }
            _ => Ok(()),
        }
    }

    fn initializer(&self, constant: Constant) -> String {
        let (types, ty) = (&self.program.types, self.program.constants.type_of(constant));
        match &self.program.constants[constant] {
            Value::Int(i32::MIN) => "-2147483647 - 1".to_owned(),
            Value::Int(number) => number.to_string(),
            &Value::Float(bits) => match f32::from_bits(bits) {
                number if number.is_finite() => format!("{number:?}f"),
                number => format!("{:?}f / 0.0f", if number.is_nan() { 0.0 } else { number.signum() }),
            },
            Value::Tag(tag) if ty == Type::BOOL => tag.to_string(),
            &Value::Tag(tag) => self.names.of_type(ty, Some(&types.constructors(ty)[tag as usize])),
            Value::Text(text) => quoted(text).replace('?', "\\?"),
            &Value::Repeat(element) => {
                let element = self.initializer(element);
                // C fills in the rest with zeros.
                let is_zero = element.replace("0.0f", "0").chars().all(|character| "{0, }".contains(character));
                let count = if is_zero { 1 } else { types.length(ty) as usize };
                format!("{{{}}}", joined(std::iter::repeat_n(&element, count), ", "))
            }
            Value::Parts(parts) => format!("{{{}}}", joined(parts.iter().map(|&part| self.initializer(part)), ", ")),
            Value::Unknown => unreachable!("a constant has no static parameters"),
        }
    }

    fn nodes(&self, stem: &str, out: &mut Formatter<'_>) -> fmt::Result {
        self.guard("_H", out)?;
        writeln!(out, "#include \"{stem}_types.h\"")?;
        self.includes(".h", out)?;
        writeln!(out, "{OPEN_C_LINKAGE}")?;
        Glue::new(self.program).declare_cell(out)?;
        self.program.own_nodes().try_for_each(|rank| self.node(rank, &self.program.nodes[rank], out))?;
        writeln!(out, "{CLOSE}")
    }

    fn node(&self, rank: usize, node: &Node, out: &mut Formatter<'_>) -> fmt::Result {
        let (names, layout) = (self.names, &self.program.layouts[rank]);
        if node.is_stateful_as_written {
            let opaque = format!("unsigned opaque[{}]", layout.instance_size().div_ceil(ALIGN));
            let cells = (layout.cell_count > 0).then(|| format!("{} cells[{}]", names.cell(), layout.cell_count));
            write_struct(&names.public(rank, "mem"), [opaque].into_iter().chain(cells), out)?;
        }
        let outputs =
            node.outputs().map(|output| names.declarator(node[output].ty, &HeptcNames::member(node.name_of(output))));
        // Standard C has no empty struct.
        let filler = (node.output_count == 0).then(|| "char _unused".to_owned());
        write_struct(&names.public(rank, "out"), outputs.chain(filler), out)?;
        writeln!(out)?;
        if node.is_stateful_as_written {
            writeln!(out, "{};", names.reset_prototype(rank))?;
        }
        let input_name = |input| match node.name_of(input) {
            name if name == "self" || is_reserved_in_c(name) => format!("{}_", HeptcNames::word(name)),
            name => HeptcNames::word(name),
        };
        writeln!(out, "{};", names.step_prototype(rank, input_name))
    }
}

fn write_struct(name: &str, mut members: impl Iterator<Item = String>, out: &mut Formatter<'_>) -> fmt::Result {
    writeln!(out, "\ntypedef struct {name} {{")?;
    members.try_for_each(|member| writeln!(out, "    {member};"))?;
    writeln!(out, "}} {name};")
}
