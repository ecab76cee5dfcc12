//! Any text gives an error, or a well-formed module whose text is stable under parsing and printing.
#![no_main]

use shoal_ir_graph::{text, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = text::parse(&String::from_utf8_lossy(bytes)) else { return };
    verify(&module).unwrap();
    let printed = text::print(&module);
    let again = text::parse(&printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
    assert_eq!(text::print(&again), printed);
});
