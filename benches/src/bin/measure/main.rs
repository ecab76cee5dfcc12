//! Measures the `shoal` that was built beside this program against its peers. `cargo xtask bench` runs it.
//!
//! Every figure is a ratio of two measurements from the same run, and every program's result is checked.

mod cost;
mod minnow;
mod programs;
mod wasm;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cost::Cost;
use shoal_benches::{Kernel, SHAPES, generate, kernels, more_kernels};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const PEERS: [&str; 2] = ["gcc", "clang"];
const C_FLAGS: [&str; 5] = ["-O2", "-march=x86-64-v2", "-fwrapv", "-ffp-contract=off", "-w"];
const ROUNDS: usize = 3;
const APP_LINES: usize = 20_000;

fn main() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let bench = Bench { shoal: std::env::current_exe()?.with_file_name("shoal"), scratch: scratch.path() };
    let (figure, only) = (std::env::args().nth(1).unwrap_or_default(), std::env::args().nth(2));
    match (figure.as_str(), only.as_deref()) {
        ("run", only) => bench.run(only.unwrap_or_default()),
        ("minnow", None) => bench.minnow(),
        ("wasm", only) => bench.wasm(only.unwrap_or_default()),
        ("compile", Some(part)) => bench.compile(part),
        ("compile", None) => {
            ["peers", "levels", "threads", "start", "scale"].into_iter().try_for_each(|part| bench.compile(part))
        }
        _ => {
            Err("usage: measure run [KERNEL] | measure compile [PART] | measure wasm [PROGRAM] | measure minnow".into())
        }
    }
}

struct Bench<'a> {
    shoal: PathBuf,
    scratch: &'a Path,
}

impl Bench<'_> {
    fn run(&self, only: &str) -> Outcome {
        let sets = [("kernels", kernels()), ("more", more_kernels())].map(|(folder, mut set)| {
            set.retain(|kernel| folder == only || kernel.name.contains(only));
            set
        });
        if sets.iter().all(Vec::is_empty) {
            return Err(format!("no kernel's name holds `{only}`").into());
        }
        for set in sets.iter().filter(|set| !set.is_empty()) {
            let heads = ["shoal", PEERS[0], PEERS[1], "ratio", "bump", "memory"].map(|head| format!("{head:>9}"));
            println!("{:<14}{}", "CPU seconds", heads.concat());
            let ratios = set.iter().map(|kernel| self.race(kernel)).collect::<Outcome<Vec<[f64; 2]>>>()?;
            let mean = |column: usize| geometric_mean(ratios.iter().map(|row| row[column]));
            println!("{:<41}{:>9.2}{:>9.2}\n", "geometric mean", mean(0), mean(1));
        }
        Ok(())
    }

    /// Prints a row, and returns shoal's time over the faster C compiler's: with `calloc`, and with a bump allocator.
    fn race(&self, kernel: &Kernel) -> Outcome<[f64; 2]> {
        let (twin, executable) = (kernel.path.with_extension("c"), self.scratch.join("shoal.exe"));
        let with_bump = concat!("-include", env!("CARGO_MANIFEST_DIR"), "/bump.h");
        let mut commands = vec![self.shoal("run --print", &kernel.path)];
        for option in ["-O2", with_bump] {
            for peer in PEERS {
                commands.push(self.c_program(peer, &twin, option)?);
            }
        }
        commands.iter_mut().for_each(|command| _ = command.arg(kernel.arg.to_string()));
        // Taking turns spreads the machine's noise over all of them.
        let (mut times, mut megabytes) = ([f64::INFINITY; 5], [0.0; 5]);
        for who in (0..commands.len()).cycle().take(commands.len() * ROUNDS) {
            let cost = cost::once(&mut commands[who])?;
            require_result(&kernel.name, &cost, &kernel.result)?;
            (times[who], megabytes[who]) = (times[who].min(cost.cpu), cost.megabytes);
        }
        let [ours, gcc, clang, gcc_bump, clang_bump] = times;
        let [ratio, bump] = [ours / gcc.min(clang), ours / gcc_bump.min(clang_bump)];

        // An executable, so that the compiler's own memory does not count. Its exit status is the result's low byte.
        cost::once(self.shoal("build", &kernel.path).arg("-o").arg(&executable))?;
        let peak = cost::whatever_the_status(Command::new(executable).arg(kernel.arg.to_string()))?.0.megabytes;
        let memory = peak / megabytes[1].min(megabytes[2]);
        println!("{:<14}{ours:>9.3}{gcc:>9.3}{clang:>9.3}{ratio:>9.2}{bump:>9.2}{memory:>9.2}", kernel.name);
        Ok([ratio, bump])
    }

    fn compile(&self, part: &str) -> Outcome {
        match part {
            "peers" => self.peers()?,
            "start" => self.start()?,
            "scale" => self.scale()?,
            "levels" => {
                let app = self.write("app", APP_LINES)?;
                let (low, high) = (self.build("-O0", &app)?.cpu, self.build("-O2", &app)?.cpu);
                println!("-O0 takes {:.2} of -O2's CPU time ({low:.3} s, {high:.3} s)", low / high);
            }
            "threads" => {
                let app = self.write("app", APP_LINES)?;
                let (two, one) = (self.build("-j2", &app)?.wall, self.build("-j1", &app)?.wall);
                println!("two threads take {:.2} of one thread's wall time ({two:.3} s, {one:.3} s)", two / one);
            }
            _ => return Err(format!("there is no part `{part}`").into()),
        }
        Ok(())
    }

    fn peers(&self) -> Outcome {
        let app = self.write("app", APP_LINES)?;
        self.check_against_c(&app)?;
        let ours = self.build("-O2", &app)?;
        println!("{APP_LINES} lines to an object file:\n  shoal {:>7.3} s {:>5.0} MB", ours.cpu, ours.megabytes);
        for peer in PEERS {
            let theirs = cost::once(
                Command::new(peer)
                    .args(C_FLAGS)
                    .arg("-c")
                    .arg(app.with_extension("c"))
                    .arg("-o")
                    .arg(self.scratch.join("c.o")),
            )?;
            println!(
                "  {peer:<5} {:>7.3} s {:>5.0} MB  {:.1} times shoal's CPU time",
                theirs.cpu,
                theirs.megabytes,
                theirs.cpu / ours.cpu
            );
        }
        Ok(())
    }

    fn start(&self) -> Outcome {
        let (hello, empty) = (self.scratch.join("hello.smp"), self.scratch.join("empty.c"));
        fs::write(&hello, "sys.io.println(\"Hello, world!\");\n")?;
        fs::write(&empty, "int main(void) { return 0; }\n")?;
        let (ours, floor) = (
            cost::least(100, &mut self.shoal("run", &hello))?,
            cost::least(100, &mut self.c_program("gcc", &empty, "-O2")?)?,
        );
        require_result("hello", &ours, "Hello, world!")?;
        println!(
            "hello world compiles and runs in {:.2} ms; an empty C program runs in {:.2} ms",
            ours.wall * 1e3,
            floor.wall * 1e3
        );
        Ok(())
    }

    fn scale(&self) -> Outcome {
        println!("growth in CPU time from 5,000 lines to 50,000:");
        for (shape, _) in SHAPES {
            let (small, large) = (self.write(shape, 5_000)?, self.write(shape, 50_000)?);
            self.check_against_c(&small)?;
            let (low, high) = (self.build("-O2", &small)?, self.build("-O2", &large)?);
            println!(
                "  {shape:<11}{:>7.3} s ->{:>7.3} s {:>5.0} MB {:>6.1} times",
                low.cpu,
                high.cpu,
                high.megabytes,
                high.cpu / low.cpu
            );
        }
        Ok(())
    }

    /// Writes both twins, and returns the path of the Simple one.
    fn write(&self, shape: &str, lines: usize) -> Outcome<PathBuf> {
        let (twins, path) = (generate(shape, lines), self.scratch.join(format!("{shape}{lines}.smp")));
        fs::write(path.with_extension("c"), twins.c)?;
        fs::write(&path, twins.simple)?;
        Ok(path)
    }

    fn check_against_c(&self, simple: &Path) -> Outcome {
        let theirs = cost::once(self.c_program("gcc", &simple.with_extension("c"), "-O0")?.arg("7"))?;
        require_result(
            &simple.to_string_lossy(),
            &cost::once(self.shoal("run --print", simple).arg("7"))?,
            &theirs.output,
        )
    }

    fn build(&self, option: &str, source: &Path) -> Outcome<Cost> {
        cost::least(
            ROUNDS,
            self.shoal("build --emit obj", source).arg(option).arg("-o").arg(self.scratch.join("shoal.o")),
        )
    }

    fn shoal(&self, words: &str, source: &Path) -> Command {
        let mut command = Command::new(&self.shoal);
        command.args(words.split(' ')).arg(source);
        command
    }

    /// Builds a C program, and returns the command that runs it.
    fn c_program(&self, compiler: &str, source: &Path, option: &str) -> Outcome<Command> {
        let program = tempfile::tempdir_in(self.scratch)?.keep().join(compiler);
        cost::once(Command::new(compiler).args(C_FLAGS).arg(option).arg(source).args(["-lm", "-o"]).arg(&program))?;
        Ok(Command::new(program))
    }
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

fn require_result(name: &str, cost: &Cost, expected: &str) -> Outcome {
    if cost.output == expected { Ok(()) } else { Err(format!("{name} gives {}, not {expected}", cost.output).into()) }
}
