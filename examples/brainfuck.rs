//! A whole compiler: Brainfuck to machine code, through shoal's builder, optimizer and back end.
//!
//! `cargo run --release --example brainfuck -- PROGRAM.bf` runs a program, or without one says hello.

use std::error::Error;
use std::io::{self, Read, Write};

use shoal::ir::{
    Address, AliasClass, BinaryOp, BuildError, Builder, Cond, FuncId, Linkage, Module, Position, Signature, TrapCause,
    Type, UnaryOp,
};

const CELLS: i64 = 30_000;
/// Accesses of different classes never overlap. The tape is all the memory that there is.
const TAPE: AliasClass = AliasClass::new(1);

const HELLO: &str = "++++++++[>+++++++++<-]>.<++++[>++++++++<-]>+.>++++++++++.";

fn main() -> Result<(), Box<dyn Error>> {
    let (path, source) = match std::env::args().nth(1) {
        Some(path) => (path.clone(), std::fs::read_to_string(path)?),
        None => ("hello".to_owned(), HELLO.to_owned()),
    };
    run(&path, &source, Streams { input: &mut io::stdin().lock(), output: &mut io::stdout().lock() })
}

/// Builds `run(streams)`, which calls the imports `read` and `write`.
fn translate(path: &str, source: &str) -> Result<(Module, FuncId), BuildError> {
    let mut module = Module::new();
    let file = module.add_file(path);
    let read = module.declare("read", Signature::new([Type::Ptr], Some(Type::I8)), Linkage::Import);
    let write = module.declare("write", Signature::new([Type::Ptr, Type::I32], None), Linkage::Import);
    let run = module.declare("run", Signature::new([Type::Ptr], None), Linkage::Export);

    let mut b = Builder::new(&mut module, run);
    let (streams, tape) = (b.param(0), b.allocate(CELLS as u32));
    let (zero, cells) = (b.int(Type::I64, 0), b.int(Type::I64, CELLS));
    // An ordinary variable: the builder puts it in SSA form.
    let head = b.variable_with("head", zero);
    let places = (1..)
        .zip(source.lines())
        .flat_map(|(line, text)| (1..).zip(text.chars()).map(move |(column, command)| (line, column, command)));
    for (line, column, command) in places {
        b.set_position(Position::new(file, line, column));
        let index = b.read(head);
        let cell = Address::new(tape, TAPE).index(index, 1);
        match command {
            '>' | '<' => {
                let step = b.int(Type::I64, if command == '>' { 1 } else { -1 });
                let moved = b.binary(BinaryOp::Add, index, step);
                // Check every move, and leave it to the optimizer to drop the checks that cannot fail.
                let is_on_tape = b.compare(Cond::Ult, moved, cells);
                b.trap_unless(is_on_tape, TrapCause::Index);
                b.assign(head, moved);
            }
            '+' | '-' => {
                let (old, step) = (b.load(Type::I8, cell), b.int(Type::I8, if command == '+' { 1 } else { -1 }));
                let new = b.binary(BinaryOp::Add, old, step);
                b.store(cell, new);
            }
            '.' => {
                let byte = b.load(Type::I8, cell);
                let wide = b.convert(UnaryOp::Zext, Type::I32, byte);
                b.call(write, &[streams, wide]);
            }
            ',' => b.call(read, &[streams]).into_iter().for_each(|byte| b.store(cell, byte)),
            '[' => {
                b.begin_loop();
                let index = b.read(head);
                let byte = b.load(Type::I8, Address::new(tape, TAPE).index(index, 1));
                b.break_unless(byte);
            }
            ']' => b.end_loop(),
            _ => {}
        }
    }
    b.ret(None);
    // Any misuse of the builder, such as an unmatched bracket, is reported here.
    b.finish()?;
    Ok((module, run))
}

struct Streams<'a> {
    input: &'a mut dyn Read,
    output: &'a mut dyn Write,
}

extern "C" fn read(streams: &mut Streams<'_>) -> u8 {
    let mut byte = [0];
    streams.input.read_exact(&mut byte).map_or(0, |()| byte[0])
}

extern "C" fn write(streams: &mut Streams<'_>, byte: u32) {
    _ = streams.output.write_all(&[byte as u8]);
}

#[allow(unsafe_code)]
fn run(path: &str, source: &str, mut streams: Streams<'_>) -> Result<(), Box<dyn Error>> {
    let (module, run) = translate(path, source)?;
    let code = shoal::jit(module, &[("read", read as *const ()), ("write", write as *const ())])?;
    // SAFETY: the code stays on its tape, and passes `streams` only to the two functions above.
    match unsafe { code.call(run, &[(&raw mut streams).expose_provenance() as i64]) } {
        Ok(_) => Ok(streams.output.flush()?),
        Err(trap) => Err(format!("{path}:{:?}: the head left the tape", trap.position()).into()),
    }
}

#[test]
fn programs_run_and_errors_have_places() {
    let output_of = |source: &str, input: &str| {
        let mut output = Vec::new();
        let outcome = run("test", source, Streams { input: &mut input.as_bytes(), output: &mut output });
        outcome.map_or_else(|error| error.to_string(), |()| String::from_utf8(output).unwrap())
    };
    assert_eq!(output_of(HELLO, ""), "Hi\n");
    assert_eq!(output_of(">,[>,]<[.<]", "stressed"), "desserts");
    assert_eq!(output_of("+\n[>+]", ""), "test:2:2: the head left the tape");
    assert!(output_of("[", "").contains("loop"));
}
