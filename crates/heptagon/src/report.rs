//! What minimization did to a node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use shoal_source::{FileId, Sources, Span};

use crate::lower::step_name;
use crate::normal::{Callee, Equation, Head, Node, Role, Var};
use crate::print::joined;

/// The size of a node in normal form, where every subexpression has its own equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Equations of every kind.
    pub equations: usize,
    /// `fby` and `pre`.
    pub delays: usize,
    /// Calls and iterators.
    pub calls: usize,
}

impl Counts {
    fn of(node: &Node) -> Self {
        let heads = || node.equations.iter().map(|equation| &equation.head);
        Self {
            equations: node.equations.len(),
            delays: heads().filter(|head| matches!(head, Head::Delay(_))).count(),
            calls: heads().filter(|head| matches!(head, Head::Call(_))).count(),
        }
    }
}

/// Where the lines of a program's files start.
#[derive(Clone, Debug)]
pub(crate) struct Lines(HashMap<FileId, Vec<u32>>);

impl Lines {
    pub(crate) fn of(sources: &Sources, files: impl Iterator<Item = FileId>) -> Self {
        Self(files.map(|file| (file, sources[file].line_starts().to_vec())).collect())
    }

    /// Counts from 1.
    pub(crate) fn line(&self, span: Span) -> u32 {
        self.0[&span.file()].partition_point(|&start| start <= span.start()) as u32
    }
}

/// A node before minimization: its size, and the streams that the user would recognize.
pub(crate) struct Snapshot {
    counts: Counts,
    streams: Vec<(Var, Kind, String, Span)>,
}

/// How a stream is recognized.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Variable,
    Other,
    /// A `fby` or `pre` inside an expression.
    Delay,
}

impl Snapshot {
    pub(crate) fn of(node: &Node, earlier: &[Node]) -> Self {
        let input = |var| (var, Kind::Variable, node.name_of(var).to_owned(), node[var].span);
        let mut streams: Vec<_> = node.inputs().map(input).collect();
        for equation in &node.equations {
            let recognized = |&var: &Var| {
                recognize(node, equation, var, earlier).map(|(kind, label)| (var, kind, label, equation.span))
            };
            streams.extend(equation.results.iter().filter_map(recognized));
        }
        streams.sort_by_key(|&(var, kind, ..)| (kind, var));
        Self { counts: Counts::of(node), streams }
    }
}

fn recognize(node: &Node, equation: &Equation, var: Var, earlier: &[Node]) -> Option<(Kind, String)> {
    let name = node.name_of(var);
    Some(match (node[var].role, &equation.head) {
        (Role::Declared, _) => (Kind::Variable, name.to_owned()),
        (Role::Last, _) => (Kind::Other, format!("last {name}")),
        (Role::State, _) => (Kind::Other, "automaton".to_owned()),
        (Role::Copy, Head::Call(_) | Head::Delay(_)) => (Kind::Other, name.to_owned()),
        (_, Head::Call(call)) if var == equation.results[0] => {
            let callee = match &call.callee {
                &Callee::Node(rank) => &earlier[rank].name,
                Callee::Operator(operator) => operator.text(),
                Callee::Primitive(primitive) => primitive.name(),
                Callee::Printf(_) => "printf",
            };
            let iterator = call.iteration.as_ref().map(|iteration| format!("{} ", iteration.iterator.text()));
            (Kind::Other, format!("{}{callee}(...)", iterator.unwrap_or_default()))
        }
        (_, Head::Delay(first)) => (Kind::Delay, if first.is_some() { "fby" } else { "pre" }.to_owned()),
        _ => return None,
    })
}

/// A stream of the source: a variable, or else a call, a delay, a `last` or an automaton.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    label: String,
    span: Span,
    line: u32,
}

impl Stream {
    /// What to call it, such as `sum`, `smooth(...)`, `fby`, `last level` or `automaton`.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Where it is defined.
    pub fn span(&self) -> Span {
        self.span
    }

    /// The line where [`Self::span`] starts, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

/// Streams that are always equal, and are now computed once. It displays as a line of text.
#[derive(Clone, Debug)]
pub struct Merge(Vec<Stream>);

impl Merge {
    /// At least two. The first stands for the rest.
    pub fn members(&self) -> &[Stream] {
        &self.0
    }
}

impl fmt::Display for Merge {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, lines) = (&self.0[0], self.0.iter().map(Stream::line));
        write!(out, "merged into {}: {} ", first.label, joined(self.0[1..].iter().map(Stream::label), ", "))?;
        match lines.clone().all(|line| line == first.line) {
            true => write!(out, "(line {})", first.line),
            false => write!(out, "(lines {})", joined(lines, ", ")),
        }
    }
}

/// What minimization did to one node. It displays as a few lines of text.
#[derive(Clone, Debug)]
pub struct NodeReport {
    name: String,
    before: Counts,
    after: Counts,
    merged: Vec<Vec<String>>,
    merges: Vec<Merge>,
    unused: Vec<String>,
}

impl NodeReport {
    /// `survivors` says which variable stands for each, and `kept` which are left in `node`.
    pub(crate) fn new(
        name: String,
        node: &Node,
        before: Snapshot,
        survivors: &[Var],
        kept: &[bool],
        lines: &Lines,
    ) -> Self {
        let (mut groups, mut unused) = (BTreeMap::<Var, Vec<(Kind, Stream)>>::new(), Vec::new());
        let mut sizes = vec![0u32; survivors.len()];
        before.streams.iter().for_each(|(var, ..)| sizes[survivors[var.index()].index()] += 1);
        for (var, kind, label, span) in before.streams {
            let survivor = survivors[var.index()];
            if !kept[survivor.index()] {
                unused.extend((kind == Kind::Variable).then_some(label));
            } else if sizes[survivor.index()] > 1 {
                let group = groups.entry(survivor).or_default();
                let position = if survivor == var { 0 } else { group.len() };
                group.insert(position, (kind, Stream { label, span, line: lines.line(span) }));
            }
        }
        let variables = |group: &Vec<(Kind, Stream)>| {
            let named = group.iter().filter(|(kind, _)| *kind == Kind::Variable);
            named.map(|(_, stream)| stream.label.clone()).collect::<Vec<_>>()
        };
        let merged = groups.values().map(variables).filter(|names| names.len() > 1).collect();
        let merges = without_echoes(groups.into_values().collect());
        Self { name, before: before.counts, after: Counts::of(node), merged, merges, unused }
    }

    /// The name of the function of the IR that steps the node.
    pub fn step_function(&self) -> String {
        step_name(&self.name)
    }

    /// All that merged: variables, and also calls, delays and automata that have no name.
    pub fn merges(&self) -> &[Merge] {
        &self.merges
    }

    /// The node's name, with its module if that is not the root, and with its static arguments.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node's size before.
    pub fn before(&self) -> Counts {
        self.before
    }

    /// The node's size after.
    pub fn after(&self) -> Counts {
        self.after
    }

    /// The groups of declared variables that are always equal. The first of each group stands for the rest.
    pub fn merged(&self) -> impl Iterator<Item = &[String]> {
        self.merged.iter().map(Vec::as_slice)
    }

    /// The declared variables that were removed because nothing needs them.
    pub fn unused(&self) -> &[String] {
        &self.unused
    }
}

/// Leaves out the merges that would only say again what others do: those of the parts of what merged as a whole.
fn without_echoes(groups: Vec<Vec<(Kind, Stream)>>) -> Vec<Merge> {
    let is_only_delays = |group: &[(Kind, Stream)]| group.iter().all(|(kind, _)| *kind == Kind::Delay);
    let wholes = groups.iter().filter(|group| !is_only_delays(group));
    let mentioned: HashSet<u32> = wholes.flatten().map(|(_, stream)| stream.line).collect();
    let (mut merges, mut said) = (Vec::new(), HashSet::new());
    for group in groups {
        let is_part = is_only_delays(&group) && group.iter().all(|(_, stream)| mentioned.contains(&stream.line));
        let merge = Merge(group.into_iter().map(|(_, stream)| stream).collect());
        if !is_part && said.insert(merge.to_string()) {
            merges.push(merge);
        }
    }
    merges
}

impl fmt::Display for NodeReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, before, after, .. } = self;
        write!(out, "node {name}: equations {} -> {}, ", before.equations, after.equations)?;
        writeln!(out, "delays {} -> {}, calls {} -> {}", before.delays, after.delays, before.calls, after.calls)?;
        self.merges.iter().try_for_each(|merge| writeln!(out, "  {merge}"))?;
        if !self.unused.is_empty() {
            writeln!(out, "  unused: {}", self.unused.join(", "))?;
        }
        Ok(())
    }
}
