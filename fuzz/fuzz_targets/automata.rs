//! Any bytes choose a nest of automata, whose traces must be those of an interpreter: as written, minimized and printed.
#![no_main]

#[path = "../../crates/heptagon/tests/it/random/automata.rs"]
mod automata;
#[allow(dead_code)] // The tests use the rest.
#[path = "../../crates/heptagon/tests/it/support.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.iter();
    automata::check(&mut |bound| bytes.next().map_or(0, |&byte| usize::from(byte) % bound));
});
