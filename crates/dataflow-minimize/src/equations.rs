//! The client's view: the trait to implement and the answer.

use std::collections::HashMap;
use std::hash::Hash;

use crate::refine::{Edge, refine};

/// A system of equations `results = head(children)`, numbered from zero. It may have cycles.
pub trait Equations {
    /// All of an equation that is not a child: its operator, types, constants and so on.
    type Head: Eq + Hash;

    /// The number of equations.
    fn count(&self) -> usize;

    /// The head of `equation`, or `None` if it equals only itself, as an input or an effect does.
    fn head(&self, equation: usize) -> Option<Self::Head>;

    /// What `equation` reads, in order. Not asked of an equation without a head.
    fn children(&self, equation: usize) -> impl Iterator<Item = Child>;

    /// How many of the first children may be permuted freely: 2 for a commutative operator.
    fn commuting_children(&self, _equation: usize) -> usize {
        0
    }
}

/// One result of an equation. Two children are *alike* if they are the same result of equations of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Child {
    equation: usize,
    result: usize,
}

impl Child {
    /// The first, or only, result of `equation`.
    pub fn of(equation: usize) -> Self {
        Self::result(equation, 0)
    }

    /// The result of `equation` at position `result`.
    pub fn result(equation: usize, result: usize) -> Self {
        Self { equation, result }
    }
}

/// The equations of a system, grouped into classes of equal ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    representatives: Vec<u32>,
    class_count: usize,
}

impl Partition {
    /// The lowest-numbered equation that equals `equation`.
    pub fn representative(&self, equation: usize) -> usize {
        self.representatives[equation] as usize
    }

    /// The number of equations left once each class is merged.
    pub fn class_count(&self) -> usize {
        self.class_count
    }
}

/// Finds the coarsest partition in which the members of a class have equal heads and alike children.
///
/// Takes O((n + m) log n) for n equations with m children.
///
/// # Panics
/// If a child names an equation that does not exist, or if there are 2^32 equations or children.
pub fn partition(system: &impl Equations) -> Partition {
    let count = system.count();
    let mut class_of_head = HashMap::new();
    let mut labels = Labels::default();
    let mut initial = Vec::with_capacity(count);
    let mut edges = Vec::new();
    let mut class_count = 0;
    for equation in 0..count {
        let mut class = class_count;
        if let Some(head) = system.head(equation) {
            class = *class_of_head.entry(head).or_insert(class_count);
            let commuting = system.commuting_children(equation);
            for (position, child) in system.children(equation).enumerate() {
                assert!(child.equation < count, "equation {equation} reads equation {} of {count}", child.equation);
                let slot = if position < commuting { 0 } else { position + 1 };
                let label = narrow(labels.label(slot, child.result));
                edges.push(Edge { reader: narrow(equation), label, child: narrow(child.equation) });
            }
        }
        class_count += u32::from(class == class_count);
        initial.push(class);
    }
    let representatives = refine(initial, class_count as usize, &edges);
    let class_count = representatives.iter().enumerate().filter(|&(equation, &kept)| equation == kept as usize).count();
    Partition { representatives, class_count }
}

fn narrow(index: usize) -> u32 {
    u32::try_from(index).expect("a system has fewer than 2^32 equations and children")
}

/// Gives each pair of a reader's slot and a child's result a small number. First results need no look-up.
#[derive(Default)]
struct Labels {
    later_results: HashMap<(usize, usize), usize>,
}

impl Labels {
    fn label(&mut self, slot: usize, result: usize) -> usize {
        if result == 0 {
            return 2 * slot;
        }
        let next = self.later_results.len();
        2 * *self.later_results.entry((slot, result)).or_insert(next) + 1
    }
}
