//! C structs by value, both ways, on random signatures.

use std::fmt::Write;
use std::process::Command;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use shoal_codegen_x86::{CFunction, CType, ObjectOptions};
use shoal_ir_graph::{Builder, Extension, Linkage, Module, Type, text};

use crate::{checked, fixed, link};

const SCALARS: [(Type, &str); 7] = [
    (Type::F32, "float"),
    (Type::F64, "double"),
    (Type::I8, "signed char"),
    (Type::I16, "short"),
    (Type::I32, "int"),
    (Type::I64, "long"),
    (Type::F32, "float"),
];

/// A type, its name in C, and the paths to the numbers in it.
#[derive(Clone)]
struct Shape(CType, String, Vec<String>);

struct Generator {
    random: TestRng,
    declarations: String,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    fn shape(&mut self, depth: usize) -> Shape {
        if depth == 0 || self.below(3) == 0 {
            let (ty, name) = SCALARS[self.below(SCALARS.len())];
            let scalar = if ty.bits() < 32 { CType::extended(ty, Extension::Sign) } else { CType::scalar(ty) };
            return Shape(scalar, name.into(), vec![String::new()]);
        }
        let is_union = self.below(6) == 0;
        let (mut fields, mut body, mut paths) = (Vec::new(), String::new(), Vec::new());
        for index in 0..1 + self.below(3) {
            let (inner_depth, count) = (self.below(depth), [1, 1, 1, 2, 3][self.below(5)]);
            let Shape(field, name, inner) = self.shape(inner_depth);
            fields.push(CType::array(&field, count));
            write!(body, "{name} f{index}[{count}]; ").unwrap();
            if !is_union || index == 0 {
                paths.extend((0..count).flat_map(|at| inner.iter().map(move |path| format!(".f{index}[{at}]{path}"))));
            }
        }
        let (ty, word) =
            if is_union { (CType::union(&fields), "union") } else { (CType::structure(&fields), "struct") };
        let name = format!("t{}", self.declarations.len());
        let size = format!("_Static_assert(sizeof({name}) == {}, \"size\");", ty.size());
        writeln!(self.declarations, "typedef {word} {{ {body}}} {name}; {size}").unwrap();
        Shape(ty, name, paths)
    }
}

/// C calls a relay of ours, which hands all that it gets to C again, and the result back.
fn relay_through(compiler: &str, signatures: usize) {
    let mut generator =
        Generator { random: TestRng::deterministic_rng(RngAlgorithm::ChaCha), declarations: String::new() };
    let (mut module, mut functions, mut main) = (Module::new(), String::new(), String::new());
    for n in 0..signatures {
        let shapes: Vec<Shape> = (0..1 + generator.below(12)).map(|_| generator.shape(2)).collect();
        let (result, params) = shapes.split_last().unwrap();
        let function =
            CFunction::new(&params.iter().map(|it| it.0.clone()).collect::<Vec<_>>(), Some(result.0.clone()));
        let callee = module.declare(format!("check{n}"), function.signature().clone(), Linkage::Import);
        let relay = module.declare(format!("relay{n}"), function.signature().clone(), Linkage::Export);
        let mut b = Builder::new(&mut module, relay);
        let (arguments, address) = (function.params(&mut b), b.function_address(callee));
        let given = if n % 2 == 0 {
            function.call(&mut b, callee, &arguments)
        } else {
            function.call_indirect(&mut b, address, &arguments)
        };
        function.ret(&mut b, given);
        b.finish().unwrap();

        let each = |index: usize, pattern: &str| -> String {
            let line = |(at, path)| {
                pattern
                    .replace('X', &format!("v{index}{path}"))
                    .replace('N', &format!("{}", (7 * index + at) as i8 % 60 - 30))
            };
            shapes[index].2.iter().enumerate().map(line).collect()
        };
        let (last, returned) = (params.len(), &result.1);
        let declared: Vec<String> = params.iter().enumerate().map(|(index, it)| format!("{} v{index}", it.1)).collect();
        let names: Vec<String> = (0..last).map(|index| format!("v{index}")).collect();
        let (expect, set) = (format!("if (X != N) exit({});\n", 1 + n % 250), "X = N;\n");
        let list = if declared.is_empty() { "void".to_owned() } else { declared.join(", ") };
        let (checks, sets): (String, String) = (0..last).map(|index| (each(index, &expect), each(index, set))).unzip();
        writeln!(functions, "{returned} relay{n}({list});").unwrap();
        writeln!(
            functions,
            "{returned} check{n}({list}) {{\n{checks}{returned} v{last};\n{}return v{last};\n}}",
            each(last, set)
        )
        .unwrap();
        let call = format!("{returned} v{last} = relay{n}({});", names.join(", "));
        writeln!(main, "{{ {};\n{sets}{call}\n{}}}", declared.join("; "), each(last, &expect)).unwrap();
    }

    let directory = tempfile::TempDir::new().unwrap();
    let object = link(&fixed(&text::print(&module)), &checked()).object(&ObjectOptions::default()).unwrap();
    let c = format!("#include <stdlib.h>\n{}{functions}int main(void) {{\n{main}}}", generator.declarations);
    std::fs::write(directory.path().join("ir.o"), object).unwrap();
    std::fs::write(directory.path().join("host.c"), c).unwrap();
    let script = format!("{compiler} host.c ir.o -o program && ./program");
    let output = Command::new("sh").args(["-c", &script]).current_dir(directory.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn structs_pass_both_ways_as_the_c_compiler_has_them() {
    relay_through("cc", 100);
}

#[test]
#[ignore = "needs clang"]
fn tools_structs_pass_both_ways_as_clang_has_them() {
    relay_through("clang -O1", 250);
}
