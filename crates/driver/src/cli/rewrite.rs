//! `shoal opt` and `shoal minimize`, which write a transformed program out as text.

use shoal::Pipeline;
use shoal::ir::text::Printer;
use shoal_lower::Entry;

use crate::args::{Minimize, Opt};
use crate::failure::{Failure, Outcome};
use crate::input::{Language, Program};
use crate::output;
use crate::session::Session;

pub(crate) fn opt(args: &Opt) -> Outcome {
    let mut session = match &args.passes {
        Some(names) => Session::with_pipeline(&args.options, Pipeline::of(names.iter().map(String::as_str))?)?,
        None => Session::new(&args.options)?,
    };
    let input = session.check(&args.file)?;
    // Names go by node ids.
    let compiler = session.compiler().keep_ids(true);
    let module = match args.passes {
        Some(_) => session.transform(&|| input.lower(Entry::Any), compiler, |compiler, module| compiler.run(module))?,
        None => {
            session.transform(&|| input.lower(Entry::Any), compiler, |compiler, module| compiler.optimize(module))?
        }
    };
    let text = session.time("print", || match &input.program {
        Program::Ir(_, names) => Printer::new(&module).with_names(names).module(&module),
        _ => Printer::new(&module).module(&module),
    });
    output::write(&args.output, text.as_bytes(), &input.files)?;
    session.finish();
    Ok(())
}

pub(crate) fn minimize(args: &Minimize) -> Outcome {
    if Language::of(&args.file) != Language::Heptagon {
        return Err(Failure::Usage("`minimize` takes a Heptagon file, whose name ends in .ept".to_owned()));
    }
    let mut session = Session::new(&args.options)?;
    let mut input = session.check(&args.file)?;
    if let Program::Heptagon(program) = &mut input.program {
        session.minimize(program);
        let text = session.time("print", || program.to_string());
        output::write(&args.output, text.as_bytes(), &input.files)?;
    }
    session.finish();
    Ok(())
}
