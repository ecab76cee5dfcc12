//! `shoal wast`: runs the scripts of WebAssembly's specification.

use std::process::ExitCode;

use crate::args::Wast;
use crate::failure::Outcome;

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub(crate) fn wast(args: &Wast) -> Outcome<ExitCode> {
    use crate::output;

    let session = crate::session::Session::in_memory(&args.options)?;
    let (mut passed, mut failed) = (0, 0);
    for path in &args.files {
        let mut sources = shoal_source::Sources::new();
        let failures: Vec<String> = match sources.load(path) {
            Ok(file) => {
                let report = shoal::wasm::script::run(sources[file].text(), session.compiler());
                passed += report.passed;
                report.failures.iter().map(|it| format!("{}:{}: {}\n", path.display(), it.line, it.message)).collect()
            }
            Err(error) => vec![format!("cannot read {}: {error}\n", path.display())],
        };
        failed += failures.len();
        output::print(failures.concat().as_bytes())?;
    }
    output::print(format!("{passed} passed, {failed} failed\n").as_bytes())?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
pub(crate) fn wast(_: &Wast) -> Outcome<ExitCode> {
    Err(crate::failure::Failure::error("shoal's machine code needs Linux on x86-64-v2, which this host is not"))
}
