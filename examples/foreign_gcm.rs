//! Global code motion on an IR that is not shoal's: `cargo run --example foreign_gcm`.
//!
//! The scheduler sees a function only through [`Schedulable`], and answers with plain numbers. An IR that can copy an
//! instruction gets better code from [`shoal_opt_gcm::schedule_split`].

use shoal_opt_gcm::{AliasClass, Error, Kind, Schedulable};

struct Function {
    instructions: Vec<Instruction>,
    blocks: Vec<Block>,
}

struct Instruction {
    text: &'static str,
    kind: Kind,
    operands: Vec<usize>,
}

struct Block {
    name: &'static str,
    predecessors: Vec<usize>,
    pinned: Vec<usize>,
}

impl Schedulable for Function {
    fn node_count(&self) -> usize {
        self.instructions.len()
    }

    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn predecessors(&self, block: usize) -> &[usize] {
        &self.blocks[block].predecessors
    }

    fn pinned(&self, block: usize) -> &[usize] {
        &self.blocks[block].pinned
    }

    fn inputs(&self, node: usize) -> &[usize] {
        &self.instructions[node].operands
    }

    fn kind(&self, node: usize) -> Kind {
        self.instructions[node].kind
    }
}

/// `while (x < n) { x += n * n; total = x; x += stride; } return x / n;`, where `total` and `stride` are in memory.
/// Only the parameters, the phi, the store and the jumps have a block.
fn example() -> Function {
    let instruction = |text, kind, operands: &[usize]| Instruction { text, kind, operands: operands.to_vec() };
    let block = |name, predecessors: &[usize], pinned: &[usize]| Block {
        name,
        predecessors: predecessors.to_vec(),
        pinned: pinned.to_vec(),
    };
    Function {
        instructions: vec![
            instruction("start = parameter", Kind::Fixed, &[]),
            instruction("n = parameter", Kind::Fixed, &[]),
            instruction("x = phi start, next", Kind::Phi, &[0, 11]),
            instruction("square = n * n", Kind::Pure, &[1, 1]),
            instruction("sum = x + square", Kind::Pure, &[2, 3]),
            instruction("more = x < n", Kind::Pure, &[2, 1]),
            instruction("if more goto body else exit", Kind::Terminator, &[5]),
            instruction("share = x / n", Kind::Slow, &[2, 1]),
            instruction("return share", Kind::Terminator, &[7]),
            instruction("store total, sum", Kind::Write(AliasClass::new(1)), &[4]),
            // It names the last write of its class, which is none: so the start.
            instruction("step = load stride", Kind::Read(AliasClass::new(2)), &[0]),
            instruction("next = sum + step", Kind::Pure, &[4, 10]),
        ],
        blocks: vec![
            block("entry", &[], &[0, 1]),
            block("head", &[0, 2], &[2, 6]),
            block("body", &[1], &[9]),
            block("exit", &[1], &[8]),
        ],
    }
}

fn listing(function: &Function) -> Result<String, Error> {
    let schedule = shoal_opt_gcm::schedule(function)?;
    shoal_opt_gcm::check(function, &schedule)?;
    let mut text = String::new();
    for (block, nodes) in function.blocks.iter().zip(schedule) {
        text += &format!("{}:\n", block.name);
        text.extend(nodes.into_iter().map(|node| format!("    {}\n", function.instructions[node].text)));
    }
    Ok(text)
}

fn main() -> Result<(), Error> {
    print!("{}", listing(&example())?);
    Ok(())
}

#[test]
fn the_square_and_the_load_rise_out_of_the_loop_and_the_division_sinks_out() {
    let text = listing(&example()).unwrap();
    let (entry, rest) = text.split_once("head:").unwrap();
    assert!(entry.contains("square = n * n") && entry.contains("step = load stride"), "{text}");
    assert!(rest.contains("store total") && rest.contains("exit:\n    share = x / n"), "{text}");
}
