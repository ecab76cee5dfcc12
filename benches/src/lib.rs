//! The programs that the benchmarks compile: hand-written kernels, and generated programs of any size.
//!
//! Each comes in Simple and in C. The C takes `arg` as its first argument and prints the result; build it with `-fwrapv`.

mod shapes;
mod writer;

use std::path::{Path, PathBuf};

pub use shapes::SHAPES;

/// One program in two languages.
#[derive(Clone, Debug, Default)]
pub struct Twins {
    /// The text in Simple.
    pub simple: String,
    /// The text in C.
    pub c: String,
}

/// The program of about `lines` lines in the shape of this name, which is one of [`SHAPES`].
pub fn generate(shape: &str, lines: usize) -> Twins {
    let (_, write) = SHAPES.iter().find(|(name, _)| *name == shape).expect("the shape is known");
    let mut writer = writer::Writer::new(lines);
    write(&mut writer);
    writer.finish()
}

/// A Heptagon node with two equal chains of this many delays.
pub fn delay_chains(length: usize) -> String {
    let names: Vec<String> = (0..=length).map(|link| format!("a{link}, b{link}")).collect();
    let links: String = (0..length)
        .map(|link| format!("a{next} = 0 fby a{link}; b{next} = 0 fby b{link};\n", next = link + 1))
        .collect();
    format!(
        "node chains(x : int) returns (y : int)\nvar {} : int;\nlet\na0 = x; b0 = x;\n{links}y = a{length} + b{length};\ntel\n",
        names.join(", ")
    )
}

/// A program whose run time is measured.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its name.
    pub name: String,
    /// Its Simple file. The C is beside it.
    pub path: PathBuf,
    /// The argument to measure it with.
    pub arg: i64,
    /// The result for that argument.
    pub result: String,
}

/// The kernels, by name.
pub fn kernels() -> Vec<Kernel> {
    read_kernels("kernels", include_str!("../kernels/kernels.json"))
}

/// Further kernels, written without regard to what the optimizer does well.
pub fn more_kernels() -> Vec<Kernel> {
    read_kernels("more", include_str!("../more/kernels.json"))
}

fn read_kernels(folder: &str, table: &str) -> Vec<Kernel> {
    let table: serde_json::Map<_, _> = serde_json::from_str(table).expect("the table is JSON");
    let kernel = |(name, row): (String, serde_json::Value)| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("{folder}/{name}.smp"));
        Some(Kernel { name, path, arg: row["arg"].as_i64()?, result: row["result"].as_str()?.to_owned() })
    };
    table.into_iter().map(|row| kernel(row).expect("each kernel has an argument and a result")).collect()
}

#[test]
fn every_shape_is_a_valid_program_of_about_its_size() {
    for (shape, _) in SHAPES {
        let (mut sources, text) = (shoal_source::Sources::new(), generate(shape, 500).simple);
        assert!((450..650).contains(&text.lines().count()), "{shape} has {} lines", text.lines().count());
        let file = sources.add(shape, text).unwrap();
        assert!(shoal_lower::check(&mut sources, file, &[]).program().is_some(), "{shape}");
    }
}
