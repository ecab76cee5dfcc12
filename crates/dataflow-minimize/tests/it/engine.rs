use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use shoal_dataflow_minimize::{Child, Equations, partition};

#[derive(Clone, Debug)]
struct Equation {
    head: Option<u8>,
    /// Pairs of an equation and one of its results.
    children: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
struct System(Vec<Equation>);

const ORDERED: u8 = 0;
const COMMUTES: u8 = 1;
const THREE_COMMUTE: u8 = 2;

impl Equations for System {
    type Head = u8;

    fn count(&self) -> usize {
        self.0.len()
    }

    fn head(&self, equation: usize) -> Option<u8> {
        self.0[equation].head
    }

    fn children(&self, equation: usize) -> impl Iterator<Item = Child> {
        self.0[equation].children.iter().map(|&(child, result)| Child::result(child, result))
    }

    fn commuting_children(&self, equation: usize) -> usize {
        match self.0[equation].head {
            Some(COMMUTES) => 2,
            Some(THREE_COMMUTE) => 3,
            _ => 0,
        }
    }
}

fn input() -> Equation {
    Equation { head: None, children: Vec::new() }
}

fn apply(head: u8, children: &[usize]) -> Equation {
    Equation { head: Some(head), children: children.iter().map(|&child| (child, 0)).collect() }
}

fn representatives(system: &System) -> Vec<usize> {
    let classes = partition(system);
    (0..system.count()).map(|equation| classes.representative(equation)).collect()
}

/// The definition: recompute every class from its members' children until nothing changes.
fn round_by_round(system: &System) -> Vec<usize> {
    let mut classes = vec![0; system.count()];
    loop {
        let mut first_with = HashMap::new();
        let refine = |(index, equation): (usize, &Equation)| {
            let Some(head) = equation.head else { return index };
            let mut children: Vec<_> = equation.children.iter().map(|&(at, result)| (classes[at], result)).collect();
            let commuting = system.commuting_children(index).min(children.len());
            children[..commuting].sort_unstable();
            *first_with.entry((head, children)).or_insert(index)
        };
        let next: Vec<usize> = system.0.iter().enumerate().map(refine).collect();
        if next == classes {
            return classes;
        }
        classes = next;
    }
}

fn any_system() -> impl Strategy<Value = System> {
    (1..24usize).prop_flat_map(|count| {
        let child = (0..count, prop_oneof![8 => Just(0), 1 => 0..3usize]);
        let equation = (proptest::option::weighted(0.9, 0..3u8), vec(child, 0..5));
        vec(equation.prop_map(|(head, children)| Equation { head, children }), count).prop_map(System)
    })
}

/// Copies of one system whose edges cross between the copies, so that large cycles are equal, and then a few edges
/// moved, so that they are only nearly equal.
fn nearly_equal_copies() -> impl Strategy<Value = System> {
    (any_system(), 2..5usize, vec(0..4usize, 37), vec(any::<(usize, usize)>(), 0..3)).prop_map(
        |(base, copies, crossings, faults)| {
            let size = base.count();
            let mut crossings = crossings.into_iter().cycle();
            let mut equations: Vec<_> = base.0.iter().cycle().take(size * copies).cloned().collect();
            for (index, equation) in equations.iter_mut().enumerate() {
                for (child, _) in equation.children.iter_mut().filter(|(child, _)| base.0[*child].head.is_some()) {
                    *child += size * (crossings.next().unwrap() % copies);
                }
                if equation.head != Some(ORDERED) && equation.children.len() >= 2 && index % 2 == 0 {
                    equation.children.swap(0, 1);
                }
            }
            for (at, to) in faults {
                if let Some(child) = equations[at % (size * copies)].children.last_mut() {
                    child.0 = to % (size * copies);
                }
            }
            System(equations)
        },
    )
}

proptest! {
    #[test]
    fn agrees_with_round_by_round_refinement(system in prop_oneof![any_system(), nearly_equal_copies()]) {
        prop_assert_eq!(representatives(&system), round_by_round(&system));
    }
}

#[test]
fn cycles_of_different_lengths_merge() {
    let system = System(vec![apply(ORDERED, &[0]), apply(ORDERED, &[2]), apply(ORDERED, &[1])]);
    assert_eq!(representatives(&system), [0, 0, 0]);
}

#[test]
fn only_commuting_children_may_swap() {
    let pair = |head| System(vec![input(), input(), apply(head, &[0, 1]), apply(head, &[1, 0])]);
    assert_eq!(representatives(&pair(COMMUTES)), [0, 1, 2, 2]);
    assert_eq!(representatives(&pair(ORDERED)), [0, 1, 2, 3]);
}

#[test]
fn commuting_children_are_counted() {
    let system = System(vec![input(), input(), apply(THREE_COMMUTE, &[0, 0, 1]), apply(THREE_COMMUTE, &[0, 1, 1])]);
    assert_eq!(representatives(&system), [0, 1, 2, 3]);
}

#[test]
fn results_of_one_equation_differ() {
    let read = |result| Equation { head: Some(ORDERED), children: vec![(0, result)] };
    assert_eq!(representatives(&System(vec![input(), read(0), read(1), read(1)])), [0, 1, 2, 2]);
}

#[test]
fn the_empty_system_has_no_classes() {
    assert_eq!(partition(&System(Vec::new())).class_count(), 0);
}

/// Round by round, this would take 100,000 rounds of 200,000 equations.
#[test]
fn two_long_chains_become_one() {
    let length = 100_000;
    let links = (1..=2 * length).map(|link: usize| apply(ORDERED, &[link.saturating_sub(2)]));
    let system = System(std::iter::once(input()).chain(links).collect());
    assert_eq!(partition(&system).class_count(), length + 1);
}
