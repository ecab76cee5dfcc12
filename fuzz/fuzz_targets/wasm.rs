//! Any bytes give an error that says where it is, or a module that translates to IR that verifies.
#![no_main]

use shoal_wasm::{ErrorKind, Module, Options, Translator};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let translate = |module| Translator::new(&module, &Options::new("fuzz.wasm").threads(1))?.finish();
    match Module::with_threads(bytes, 1).and_then(translate) {
        Ok(translation) => shoal_ir_graph::verify(&translation.into_ir()).unwrap(),
        Err(error) => assert!(error.kind() != ErrorKind::Compile && error.offset().or(error.text_offset()).is_some()),
    }
});
