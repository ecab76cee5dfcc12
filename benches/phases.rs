//! Each phase alone, at two sizes. Throughput is in lines of source, so a linear phase shows the same at both.

use std::hint::black_box;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use shoal::codegen::{self, ObjectOptions, Program};
use shoal::ir::{Module, text, verify};
use shoal::{Compiler, Pipeline};
use shoal_ir_eval::{Imports, Interpreter};
use shoal_lower::Entry;
use shoal_source::Sources;

const SIZES: [usize; 2] = [1_000, 10_000];

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for lines in SIZES {
        let mut bench = Bench { criterion: &mut criterion, lines };
        let module = bench.front_end();
        bench.graph(&module);
        let fixed = bench.passes(module);
        bench.back_end(&fixed);
        bench.heptagon();
    }
    criterion.final_summary();
}

struct Bench<'a> {
    criterion: &'a mut Criterion,
    lines: usize,
}

impl Bench<'_> {
    /// Times `work` on what `prepare` gives. Neither preparing nor dropping is timed.
    fn phase<I, O>(&mut self, name: &str, prepare: impl Fn() -> I, work: impl Fn(&mut I) -> O) {
        let mut group = self.criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(self.lines as u64));
        group.bench_function(BenchmarkId::from_parameter(self.lines), |timer| {
            timer.iter_batched_ref(&prepare, |input| black_box(work(input)), BatchSize::LargeInput);
        });
    }

    fn front_end(&mut self) -> Module {
        let text = shoal_benches::generate("app", self.lines).simple;
        let load = || {
            let mut sources = Sources::new();
            (sources.add("app.smp", &text).unwrap(), sources)
        };
        self.phase("syntax", load, |(file, sources)| shoal_syntax::parse(sources, *file));
        self.phase("sema", load, |(file, sources)| shoal_lower::check(sources, *file, &[]));
        let (file, mut sources) = load();
        let checked = shoal_lower::check(&mut sources, file, &[]);
        let lower = || shoal_lower::lower(checked.program().unwrap(), &sources, Entry::Main).unwrap();
        self.phase("lower", || (), |()| lower());
        lower()
    }

    fn graph(&mut self, module: &Module) {
        let printed = text::print(module);
        self.phase("verify", || (), |()| verify(module).unwrap());
        self.phase("print", || (), |()| text::print(module));
        self.phase("parse", || (), |()| text::parse(&printed).unwrap());
        let main = module.find_function(shoal_lower::MAIN).unwrap();
        // SAFETY: the program calls C only to flush its output.
        #[allow(unsafe_code)]
        let imports = || unsafe { Imports::new().c_library() };
        self.phase("eval", || (), |()| Interpreter::new(module, imports()).unwrap().call(main, &[0, 0]).unwrap());
    }

    /// Times the first run of each pass, on what the pipeline gives it.
    fn passes(&mut self, mut module: Module) -> Module {
        let mut seen = Vec::new();
        for name in Pipeline::default().passes().iter().map(|pass| pass.name()) {
            let run = |module: &mut Module| {
                Compiler::new(Pipeline::of([name]).unwrap()).threads(1).trust_input(true).run(module).unwrap()
            };
            if !seen.contains(&name) {
                seen.push(name);
                self.phase(name, || module.clone(), run);
            }
            run(&mut module);
        }
        module
    }

    fn back_end(&mut self, module: &Module) {
        let compile = || codegen::compile_module(module, &codegen::Options::default()).unwrap();
        self.phase("codegen", || (), |()| compile());
        self.phase("object", compile, |functions| {
            Program::link(module, std::mem::take(functions)).unwrap().object(&ObjectOptions::default()).unwrap()
        });
    }

    fn heptagon(&mut self) {
        let mut sources = Sources::new();
        let file = sources.add("chains.ept", shoal_benches::delay_chains(self.lines)).unwrap();
        let check = || shoal_heptagon::check(&sources, file).unwrap();
        self.phase("heptagon-check", || (), |()| check());
        self.phase("heptagon-minimize", check, |program| program.minimize());
        self.phase("heptagon-lower", check, |program| program.lower(&sources, "chains"));
    }
}
