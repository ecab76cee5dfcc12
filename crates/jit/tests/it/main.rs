//! The JIT, as a long-lived host uses it.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code)] // They run the code that they compile.

mod linking;
mod signals;
mod traps;
mod unwinding;

use std::process::{Command, Output};

use shoal_codegen_x86::{Error, Options, Program, compile_module};
use shoal_ir_graph::{Module, text};
use shoal_jit::{Jit, LoadOptions, Loaded, Trap};

/// A loaded program, with its declarations. The bodies of its source are taken in the order written.
struct Code {
    module: Module,
    loaded: Loaded,
}

type Host<'a> = &'a [(&'a str, *const ())];

impl Code {
    fn load(jit: &Jit, source: &str, host: Host<'_>) -> Result<Self, Error> {
        let options = LoadOptions::default().stack_bytes(1 << 20);
        Self::load_with(
            jit,
            source,
            host.iter().fold(options, |options, &(name, address)| options.symbol(name, address)),
        )
    }

    fn load_with(jit: &Jit, source: &str, options: LoadOptions) -> Result<Self, Error> {
        let module =
            text::parse(&source.replace("{\n", "fixed {\n")).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let program = Program::link(&module, compile_module(&module, &Options::default().positions(true))?)?;
        let loaded = unsafe { jit.load(&program, &options) }?;
        Ok(Self { module, loaded })
    }

    fn new(source: &str, host: Host<'_>) -> Self {
        Self::load(&Jit::new(), source, host).unwrap()
    }

    fn call(&self, name: &str, arguments: &[i64]) -> Result<Option<i64>, Trap> {
        unsafe { self.loaded.call(self.module.find_function(name).unwrap(), arguments) }
    }

    fn pointer(&self, name: &str) -> extern "C-unwind" fn(i64) -> i64 {
        let address = self.loaded.function_address(self.module.find_function(name).unwrap()).unwrap();
        unsafe { std::mem::transmute::<*const (), extern "C-unwind" fn(i64) -> i64>(address) }
    }

    /// To hand to a host function, which gets it back with [`Self::at`].
    fn address(&self) -> i64 {
        std::ptr::from_ref(self).expose_provenance() as i64
    }

    fn at<'a>(address: i64) -> &'a Self {
        unsafe { &*std::ptr::with_exposed_provenance(address as usize) }
    }
}

/// Runs the calling test again in a process of its own, under `wrapper` if there is one. There it does `work`, and exits.
fn in_child(wrapper: &[&str], work: impl FnOnce()) -> Output {
    if std::env::var_os("IS_CHILD").is_some() {
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        work();
        std::process::exit(0);
    }
    let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let test = [program.to_str().unwrap(), thread.name().unwrap(), "--exact", "--include-ignored", "--nocapture"];
    let words = [wrapper, &test].concat();
    Command::new(words[0]).args(&words[1..]).env("IS_CHILD", "1").output().unwrap()
}

/// What a child wrote to both its streams.
fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// `check` traps on zero. `deep` recurses `n` times, which for -1 is for ever.
const BASICS: &str = r#"file 0 "basics.smp"
    export fn check(x: i64) -> i64 {
        branch x, fine, bad
    fine:
        return x
    bad:
        trap index @7:3
    }
    export fn deep(n: i64) -> i64 {
        branch n, more, done
    more:
        m = iadd n, -1
        r = call deep(m)
        s = iadd r, 1
        return s
    done:
        return 0
    }
"#;
