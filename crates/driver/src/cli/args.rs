//! The commands and their options.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use shoal::codegen::Cpu;
use shoal::{Level, Pipeline};

use crate::messages::Format;

/// An optimizing compiler for Simple (.smp), Heptagon (.ept), WebAssembly (.wasm, .wat) and its own IR (.ir)
#[derive(Parser)]
#[command(
    name = "shoal",
    version,
    after_help = "\
Examples:
  shoal run hello.smp                       compile in memory and run
  shoal run --print fib.smp 30              pass 30 as `arg`, and print the result
  shoal build main.smp -o main              make an executable
  shoal build --emit asm main.smp -o -      read the machine code
  shoal check --remarks main.smp            list the run-time checks that are left
  shoal run --node count nodes.ept < trace  step a Heptagon node
  shoal run --dir . app.wasm notes.txt      run a WASI command that may use this folder

Exit status: 1 for a refused program, 2 for bad usage, 70 for a run-time error, 101 for a bug in shoal."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Compile a program in memory and run it
    #[command(after_help = "\
Examples:
  shoal run --print fib.smp 30
  shoal run -L lib -l z main.smp input.txt
  shoal run --node count nodes.ept < trace
  shoal run --dir data --env LANG=C app.wasm data/input.txt")]
    Run {
        /// Print the result and exit with 0, instead of exiting with its low byte
        #[arg(long)]
        print: bool,
        /// Write /tmp/perf-PID.map, so that perf can name the compiled functions
        #[arg(long)]
        perf_map: bool,
        /// Tell gdb and perf of lines and inlined calls, and at -O0 of variables
        #[arg(short = 'g')]
        debug: bool,
        #[command(flatten)]
        program: Program,
    },
    /// Run a program on the interpreter, and print its result
    #[command(after_help = "Example:\n  shoal eval -O0 fib.smp 20")]
    Eval {
        /// Stop after this many steps
        #[arg(long, value_name = "STEPS")]
        fuel: Option<u64>,
        #[command(flatten)]
        program: Program,
    },
    /// Compile a program to a file
    #[command(after_help = "\
Examples:
  shoal build -g main.smp -o main
  shoal build --emit obj --depfile geo.d geo.smp -o geo.o
  shoal build --emit header geo.smp -o geo.h")]
    Build(Build),
    /// Report a program's errors and warnings
    #[command(after_help = "Example:\n  shoal check --remarks sort.smp")]
    Check(Check),
    /// Run chosen passes, and print the IR
    #[command(after_help = "Example:\n  shoal opt --passes peephole,cond-elim,gcm loop.ir")]
    Opt(Opt),
    /// Merge a Heptagon program's equal equations, and write it out
    #[command(after_help = "Example:\n  shoal minimize --stats filter.ept -o small.ept")]
    Minimize(Minimize),
    /// Write one HTML page that shows the program after each pass
    #[command(after_help = "Example:\n  shoal explore sort.smp -o sort.html")]
    Explore(Explore),
    /// Run scripts of WebAssembly's specification, and count the directives that pass
    #[command(after_help = "Example:\n  shoal wast -O0 testsuite/*.wast")]
    Wast(Wast),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(shoal completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub(crate) fn message_format(&self) -> Format {
        match self {
            Command::Run { program: Program { options, .. }, .. }
            | Command::Eval { program: Program { options, .. }, .. }
            | Command::Build(Build { options, .. })
            | Command::Check(Check { options, .. })
            | Command::Opt(Opt { options, .. })
            | Command::Minimize(Minimize { options, .. })
            | Command::Wast(Wast { options, .. })
            | Command::Explore(Explore { options, .. }) => options.message_format,
            _ => Format::Human,
        }
    }
}

/// A program to run.
#[derive(Args)]
pub(crate) struct Program {
    /// Step this Heptagon node, from the trace on standard input
    #[arg(long, value_name = "NAME")]
    pub(crate) node: Option<String>,
    /// Also write the node's run as a waveform, with the states of its automata
    #[arg(long, value_name = "FILE", requires = "node")]
    pub(crate) vcd: Option<PathBuf>,
    /// Also look for externs in libNAME
    #[arg(short = 'l', value_name = "NAME")]
    pub(crate) libraries: Vec<String>,
    /// The source file, then the program's own arguments; `arg` is the first if that is an integer
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    pub(crate) words: Vec<OsString>,
    #[command(flatten)]
    pub(crate) grants: Grants,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Build {
    /// The source file
    pub(crate) file: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT")]
    pub(crate) output: PathBuf,
    /// What to write
    #[arg(long, value_name = "KIND", default_value = "exe")]
    pub(crate) emit: Emit,
    /// Add DWARF: lines and inlined calls, and at -O0 variables
    #[arg(short = 'g')]
    pub(crate) debug: bool,
    /// Link with libNAME
    #[arg(short = 'l', value_name = "NAME")]
    pub(crate) libraries: Vec<String>,
    /// Write the source files that the output depends on, as a Make rule
    #[arg(long, value_name = "FILE")]
    pub(crate) depfile: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) grants: Grants,
    #[command(flatten)]
    pub(crate) options: Options,
}

/// What a WebAssembly program may see of the host.
#[derive(Args)]
#[command(next_help_heading = "WebAssembly options")]
pub(crate) struct Grants {
    /// Let the guest use all beneath DIR, by that name
    #[arg(long = "dir", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) folders: Vec<PathBuf>,
    /// Give the guest an environment variable; without a value, the host's
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = variables())]
    pub(crate) variables: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Emit {
    /// An executable, linked by `cc`
    Exe,
    /// An ELF object, which needs only libc and libm
    Obj,
    /// Assembly, with source lines
    Asm,
    /// The optimized floating graph, as text
    Ir,
    /// The same graph, for Graphviz
    Dot,
    /// C declarations of a library's exports
    Header,
    /// A Heptagon module's headers and object under heptc's names, in the directory OUT
    Heptc,
}

#[derive(Args)]
pub(crate) struct Check {
    /// The source file
    pub(crate) file: PathBuf,
    /// Also optimize, and list the checks that are left and whether each loop is vectorized
    #[arg(long)]
    pub(crate) remarks: bool,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Opt {
    /// The IR, or a source file to make it from
    pub(crate) file: PathBuf,
    /// The passes to run, in order [default: those of the -O level, up to scheduling]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = PossibleValuesParser::new(pass_names()), hide_possible_values = true)]
    pub(crate) passes: Option<Vec<String>>,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    pub(crate) output: PathBuf,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Minimize {
    /// The Heptagon file
    pub(crate) file: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    pub(crate) output: PathBuf,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Explore {
    /// The source file
    pub(crate) file: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "PAGE")]
    pub(crate) output: PathBuf,
    /// Show only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    pub(crate) functions: Vec<String>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
pub(crate) struct Wast {
    /// The scripts
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::FilePath)]
    pub(crate) files: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) options: Options,
}

/// What every command that compiles takes.
#[derive(Args)]
#[command(next_help_heading = "Compiler options")]
pub(crate) struct Options {
    /// How hard to optimize
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = levels(), overrides_with = "level")]
    pub(crate) level: Level,
    /// The least processor that the code is to run on [default: native in memory, x86-64-v2 in a file]
    #[arg(long, value_name = "CPU", value_parser = processors(), ignore_case = true, overrides_with = "cpu")]
    pub(crate) cpu: Option<Cpu>,
    /// Also look for modules and libraries in DIR
    #[arg(short = 'L', value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) directories: Vec<PathBuf>,
    /// Also look for Heptagon modules in DIR; the last is tried first
    #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) includes: Vec<PathBuf>,
    /// Use at most N threads [default: one for each processor, up to 16]
    #[arg(short = 'j', value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) threads: Option<u16>,
    /// How to print errors and warnings
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    pub(crate) message_format: Format,
    /// Leave out a pass
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = optional_passes())]
    pub(crate) skip: Vec<String>,
    /// Run every pass on a large WebAssembly module too, which is otherwise taken to be optimized already
    #[arg(long)]
    pub(crate) thorough: bool,
    /// Print the IR after a pass, or after `all`, to standard error
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = dumpable_passes())]
    pub(crate) dump_after: Vec<String>,
    /// Check the IR after every pass
    #[arg(long)]
    pub(crate) verify: bool,
    /// Have the program collect at nearly every allocation, and overwrite what it frees
    #[arg(long)]
    pub(crate) stress_heap: bool,
    /// Print what each pass did, to standard error
    #[arg(long)]
    pub(crate) stats: bool,
    /// Print the time of each phase, to standard error
    #[arg(long)]
    pub(crate) timings: bool,
}

fn processors() -> impl TypedValueParser<Value = Cpu> {
    PossibleValuesParser::new(["x86-64-v2", "x86-64-v3", "native"]).map(|name| match &*name.to_ascii_lowercase() {
        "x86-64-v2" => Cpu::X86_64V2,
        "x86-64-v3" => Cpu::X86_64V3,
        _ => Cpu::native(),
    })
}

fn levels() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["0", "1", "2"]).map(|digit| match digit.as_str() {
        "0" => Level::O0,
        "1" => Level::O1,
        _ => Level::O2,
    })
}

fn variables() -> impl TypedValueParser<Value = OsString> {
    OsStringValueParser::new().try_map(|word| match word.as_encoded_bytes() {
        [] | [b'=', ..] => Err("a variable needs a name"),
        _ => Ok(word),
    })
}

/// The names in the pass table, each once.
fn pass_names() -> Vec<&'static str> {
    let mut names = Vec::new();
    for pass in Pipeline::default().passes() {
        if !names.contains(&pass.name()) {
            names.push(pass.name());
        }
    }
    names
}

fn dumpable_passes() -> PossibleValuesParser {
    PossibleValuesParser::new(["all"].into_iter().chain(pass_names()))
}

/// A required pass is not offered. It is let through, so that the pipeline can say why it must stay.
fn optional_passes() -> PossibleValuesParser {
    let pipeline = Pipeline::default();
    let is_required = |name| pipeline.passes().iter().any(|pass| pass.name() == name && pass.is_required());
    PossibleValuesParser::new(pass_names().into_iter().map(|name| PossibleValue::new(name).hide(is_required(name))))
}
