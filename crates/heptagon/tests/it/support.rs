use shoal_heptagon::{Program, Trace, check};
use shoal_ir_eval::{Imports, Interpreter};
use shoal_source::{Diagnostic, Sources, Style};

pub(crate) fn try_check(text: impl AsRef<[u8]>) -> (Sources, Result<Program, Vec<Diagnostic>>) {
    let mut sources = Sources::new();
    let file = sources.add("test.ept", text).unwrap();
    let checked = check(&sources, file).map_err(|errors| errors.into_iter().collect());
    (sources, checked)
}

#[track_caller]
pub(crate) fn accept(text: &str) -> (Sources, Program) {
    match try_check(text) {
        (sources, Ok(program)) => (sources, program),
        (sources, Err(errors)) => panic!("{}in\n{text:.4000}", errors[0].render(&sources, Style::Plain)),
    }
}

/// The first error.
#[track_caller]
pub(crate) fn refusal(text: &str) -> Diagnostic {
    let Err(mut errors) = try_check(text).1 else { panic!("this is accepted:\n{text:.4000}") };
    errors.swap_remove(0)
}

/// The minimized program, which must itself be valid, and minimal.
#[track_caller]
pub(crate) fn minimized(text: &str) -> String {
    let mut program = accept(text).1;
    let first = program.minimize();
    let printed = program.to_string();
    for (once, twice) in first.iter().zip(accept(&printed).1.minimize()) {
        assert_eq!(once.after(), twice.after(), "minimizing `{}` again changes it:\n{printed:.4000}", once.name());
    }
    printed
}

/// The output trace of `node`, on the interpreter.
#[track_caller]
pub(crate) fn run(sources: &Sources, program: &Program, node: &str, input: &str) -> String {
    let (module, trace) = program.lower_for_trace(sources, node).unwrap();
    shoal_ir_graph::verify(&module).unwrap();
    let [reset, step] = [Trace::RESET, Trace::STEP].map(|name| module.find_function(name).unwrap());
    let mut machine = Interpreter::new(&module, Imports::new()).unwrap();
    // A C caller's memory is not cleared either.
    let sizes = [trace.input_size(), trace.output_size(), trace.instance_size()];
    let addresses @ [inputs, outputs, instance] = sizes.map(|size| machine.allocate(&vec![0xA5; size]).unwrap());
    machine.call(reset, &[instance]).unwrap();

    let (mut buffer, mut text) = (vec![0xA5; trace.input_size()], String::new());
    for line in input.lines() {
        trace.read_inputs(line, &mut buffer).unwrap();
        machine.write(inputs, &buffer).unwrap();
        machine.call(step, &addresses).unwrap();
        trace.write_outputs(&buffer, &machine.read(outputs, trace.output_size()).unwrap(), &mut text);
    }
    text
}
