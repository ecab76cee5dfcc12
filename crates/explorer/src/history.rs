//! One function through all the steps.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{NodeId, Position};

use crate::row::Row;

#[derive(Debug)]
pub(crate) struct History {
    pub(crate) name: String,
    /// Each distinct row, with its number.
    numbers: HashMap<Row, u32>,
    /// The distinct consecutive states of the function, as row numbers.
    pub(crate) versions: Vec<Vec<u32>>,
    /// For each step so far, its version, if the function existed then.
    pub(crate) steps: Vec<Option<usize>>,
    pub(crate) notes: Vec<Note>,
    pub(crate) assembly: Vec<Instruction>,
}

#[derive(Debug)]
pub(crate) struct Note {
    pub(crate) step: usize,
    pub(crate) node: Option<NodeId>,
    pub(crate) position: Position,
    pub(crate) text: String,
}

#[derive(Debug)]
pub(crate) struct Instruction {
    pub(crate) node: Option<NodeId>,
    pub(crate) position: Position,
    pub(crate) text: String,
}

impl History {
    pub(crate) fn new(name: &str) -> Self {
        let name = name.to_owned();
        Self { name, numbers: HashMap::default(), versions: vec![], steps: vec![], notes: vec![], assembly: vec![] }
    }

    pub(crate) fn record(&mut self, step: usize, rows: Vec<Row>) {
        let number = |row| {
            let next = self.numbers.len() as u32;
            *self.numbers.entry(row).or_insert(next)
        };
        let version: Vec<u32> = rows.into_iter().map(number).collect();
        if self.versions.last() != Some(&version) {
            self.versions.push(version);
        }
        self.steps.resize(step, None);
        self.steps.push(Some(self.versions.len() - 1));
    }

    /// Every row, in order of number.
    pub(crate) fn rows(&self) -> Vec<&Row> {
        let mut rows: Vec<_> = self.numbers.iter().collect();
        rows.sort_unstable_by_key(|&(_, number)| number);
        rows.into_iter().map(|(row, _)| row).collect()
    }
}
