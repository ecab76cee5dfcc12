//! The names of a printed program. What several modules declared now shares five name spaces, so some are renamed.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use super::{aggregate, literal};
use crate::Program;
use crate::constant::{Constant, Constants};
use crate::normal::{Call, Callee, Equation};
use crate::standard::{self, PERVASIVES};
use crate::syntax::is_reserved;
use crate::types::{Shape, Type};

/// The names that are in use in one name space.
#[derive(Default)]
pub(crate) struct Taken {
    names: HashSet<String>,
    /// The last number that has been tried after each stem.
    counters: HashMap<String, u32>,
}

impl Taken {
    /// `name` if that is free, or else `name_1`, `name_2` and so on.
    pub(crate) fn claim(&mut self, name: &str) -> String {
        if self.names.insert(name.to_owned()) { name.to_owned() } else { self.numbered(&format!("{name}_")) }
    }

    pub(super) fn numbered(&mut self, stem: &str) -> String {
        let counter = self.counters.entry(stem.to_owned()).or_default();
        loop {
            *counter += 1;
            let name = format!("{stem}{counter}");
            if self.names.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// An ordinary name for a node, which may be an operator.
pub(crate) fn plain_name(name: &str) -> String {
    const SYMBOLS: &str = "!?~=<>&|$@^+-*/%.:";
    const WORDS: &str =
        "bang query tilde equal less greater and bar dollar at hat plus minus star slash percent dot colon";
    if name.starts_with(char::is_alphabetic) {
        return if is_reserved(name) { format!("op_{name}") } else { name.to_owned() };
    }
    let words = name.chars().filter_map(|symbol| WORDS.split(' ').nth(SYMBOLS.find(symbol)?));
    std::iter::once("op").chain(words).collect::<Vec<_>>().join("_")
}

pub(super) struct Spellings<'a> {
    program: &'a Program,
    /// By rank. Empty for what is not printed.
    nodes: Vec<String>,
    node_names: Taken,
    /// For each type, its name and those of its constructors or fields.
    types: Vec<(String, Vec<String>)>,
    declared_types: Vec<Type>,
    wrappers: HashMap<&'a Call, String>,
    /// For each node, the wrappers that it is the first to call.
    new_wrappers: HashMap<usize, Vec<&'a Call>>,
}

impl<'a> Spellings<'a> {
    /// `needed` are the ranks of the nodes that are printed or called.
    pub(super) fn new(program: &'a Program, needed: &[usize]) -> Self {
        let mut spellings = Self {
            program,
            nodes: vec![String::new(); program.nodes.len()],
            node_names: Taken::default(),
            types: vec![Default::default(); program.types.count()],
            declared_types: Vec::new(),
            wrappers: HashMap::new(),
            new_wrappers: HashMap::new(),
        };
        spellings.name_nodes(needed);
        spellings.name_types(needed);
        spellings
    }

    fn name_nodes(&mut self, needed: &[usize]) {
        let program = self.program;
        let keeps_name =
            |rank: usize| program.is_own(rank) && plain_name(&program.nodes[rank].name) == *program.nodes[rank].name;
        let mut by_claim = needed.to_vec();
        by_claim.sort_by_key(|&rank| !keeps_name(rank));
        for rank in by_claim {
            let node = &program.nodes[rank];
            let (module, plain) = (program.module_name(node.module), plain_name(&node.name));
            self.nodes[rank] = match node.is_external() {
                true if plain == *node.name => format!("{module}.{plain}"),
                true => format!("{module}.( {} )", node.name),
                false => self.node_names.claim(&plain),
            };
        }
        for &rank in needed {
            for call in program.nodes[rank].equations.iter().filter_map(needs_wrapper) {
                if !self.wrappers.contains_key(call) {
                    let callee =
                        if let Callee::Node(callee) = call.callee { &program.nodes[callee].name } else { "print" };
                    self.wrappers.insert(call, self.node_names.claim(&format!("{}_on", plain_name(callee))));
                    self.new_wrappers.entry(rank).or_default().push(call);
                }
            }
        }
    }

    fn name_types(&mut self, needed: &[usize]) {
        let (program, types) = (self.program, &self.program.types);
        let nodes = || needed.iter().map(|&rank| &program.nodes[rank]);
        let own = program.exports.types.iter().map(|&(_, ty)| ty);
        let is_used = types.with_parts(nodes().flat_map(|node| &node.variables).map(|variable| variable.ty).chain(own));
        let externals = nodes().filter(|node| node.is_external());
        let meets_c = types.with_parts(externals.flat_map(|node| node.interface()).map(|variable| variable.ty));
        let signatures = program.own_nodes().flat_map(|rank| program.nodes[rank].interface());
        let is_traced = types.with_parts(signatures.map(|variable| variable.ty));

        let (mut type_names, mut constructors, mut fields) = (Taken::default(), Taken::default(), Taken::default());
        for ty in [Type::INT, Type::FLOAT, Type::BOOL, Type::STRING] {
            self.types[ty.index()] =
                (type_names.claim(types.name(ty)), types.member_names(ty).map(str::to_owned).collect());
        }
        let mut named: Vec<Type> =
            types.declared().filter(|&ty| is_used[ty.index()] && types.as_array(ty).is_none()).collect();
        named.sort_by_key(|&ty| {
            (!is_traced[ty.index()], types.module(ty) != Some(program.root()), types.module(ty).is_none())
        });
        for ty in named {
            let is_opaque = |module| {
                matches!(types[ty], Shape::Abstract { .. })
                    && program.file_of(module).is_some_and(|file| file.is_interface)
            };
            let kept_in = types
                .module(ty)
                .filter(|&module| module != program.root() && (meets_c[ty.index()] || is_opaque(module)));
            let members = if types.fields(ty).is_empty() { &mut constructors } else { &mut fields };
            let spell = |taken: &mut Taken, name: &str| match kept_in {
                Some(module) => format!("{}.{name}", program.module_name(module)),
                None => taken.claim(name),
            };
            let name = spell(&mut type_names, types.name(ty));
            self.types[ty.index()] = (name, types.member_names(ty).map(|name| spell(members, name)).collect());
            self.declared_types.extend(kept_in.is_none().then_some(ty));
        }
        self.declared_types.sort_unstable();
    }

    /// The types that the printed program declares, each after its parts.
    pub(super) fn declared_types(&self) -> &[Type] {
        &self.declared_types
    }

    pub(super) fn node(&self, rank: usize) -> &str {
        &self.nodes[rank]
    }

    pub(super) fn callee(&self, callee: &Callee) -> String {
        let standard = |module: usize, name: &str, is_open: bool| match is_open && !self.node_names.names.contains(name)
        {
            true => name.to_owned(),
            false => format!("{}.{name}", standard::MODULES[module]),
        };
        match *callee {
            Callee::Node(rank) => self.nodes[rank].clone(),
            Callee::Operator(operator) => format!("( {} )", operator.name()),
            Callee::Primitive(primitive) => {
                standard(primitive.module(), primitive.name(), primitive.module() == PERVASIVES)
            }
            Callee::Printf(_) => standard(standard::IOSTREAM, "printf", true),
        }
    }

    /// The node that makes this call on its clock, if it needs one.
    pub(super) fn wrapper(&self, equation: &Equation) -> Option<&str> {
        needs_wrapper(equation).map(|call| self.wrappers[call].as_str())
    }

    pub(super) fn wrappers_before(&self, rank: usize) -> impl Iterator<Item = (&Call, &str)> {
        self.new_wrappers.get(&rank).into_iter().flatten().map(|&call| (call, self.wrappers[call].as_str()))
    }

    pub(super) fn ty(&self, ty: Type) -> String {
        self.program.types.show_with(ty, &|named| self.types[named.index()].0.clone())
    }

    /// A constructor or a field.
    pub(super) fn member(&self, ty: Type, rank: u32) -> &str {
        &self.types[ty.index()].1[rank as usize]
    }

    pub(super) fn literal(&self, constant: Constant) -> String {
        literal(&self.program.types, &self.program.constants, constant, &|ty, rank| self.member(ty, rank).to_owned())
    }

    pub(super) fn aggregate(&self, ty: Type, parts: impl Iterator<Item = impl Display> + Clone) -> String {
        aggregate(&self.program.types, ty, parts, &|ty, rank| self.member(ty, rank).to_owned())
    }

    /// The value that stands for an undefined one, of a type that holds nothing abstract.
    pub(super) fn zero(&self, ty: Type) -> String {
        let mut constants = Constants::default();
        let zero = constants.zero(&self.program.types, ty).expect("only abstract types have no zero");
        literal(&self.program.types, &constants, zero, &|ty, rank| self.member(ty, rank).to_owned())
    }
}

fn needs_wrapper(equation: &Equation) -> Option<&Call> {
    equation
        .call()
        .filter(|_| equation.clock.is_some() && equation.results.is_empty() && equation.arguments().0.is_empty())
}
