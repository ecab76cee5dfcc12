//! Any bytes give diagnostics that render, or a program that minimizes, prints as a valid one, and lowers.
#![no_main]

use shoal_source::{Sources, Style};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sources = Sources::new();
    let Ok(file) = sources.add("input.ept", bytes) else { return };
    match shoal_heptagon::check(&sources, file) {
        Err(errors) => assert!(!errors.as_slice()[0].render(&sources, Style::Plain).is_empty()),
        Ok(mut program) => {
            shoal_ir_graph::verify(&program.lower(&sources, "input")).unwrap();
            program.minimize();
            shoal_ir_graph::verify(&program.lower(&sources, "input")).unwrap();
            let printed = sources.add("printed.ept", program.to_string()).unwrap();
            if let Err(errors) = shoal_heptagon::check(&sources, printed) {
                panic!("{}", errors.as_slice()[0].render(&sources, Style::Plain));
            }
        }
    }
});
