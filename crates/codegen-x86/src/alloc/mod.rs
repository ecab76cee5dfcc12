//! Register allocation.

use regalloc2::checker::Checker;
use regalloc2::{Algorithm, MachineEnv, Output, PRegSet, RegallocOptions};
use shoal_ir_graph::Report;

use crate::Options;
use crate::machine::Function;
use crate::x86::{self, Reg, RegSet};

#[derive(Default)]
pub(crate) struct Context {
    ion: regalloc2::Ctx,
}

/// Gives each operand of `function` a place, and says which moves go between the instructions.
pub(crate) fn allocate<'a>(
    function: &Function,
    options: &Options,
    context: &'a mut Context,
    _report: &mut Report,
) -> Result<&'a Output, String> {
    let machine = environment();
    let settings = RegallocOptions { verbose_log: false, validate_ssa: options.checked, algorithm: Algorithm::Ion };
    let output = regalloc2::run_with_ctx(function, &machine, &settings, &mut context.ion).map_err(|e| e.to_string())?;
    if options.checked {
        let mut checker = Checker::new(function, &machine);
        checker.prepare(output);
        checker.run().map_err(|errors| format!("wrong register allocation: {errors:?}"))?;
    }
    Ok(output)
}

fn environment() -> MachineEnv {
    let set = |regs: RegSet| x86::members(regs).map(Reg::preg).collect::<PRegSet>();
    MachineEnv {
        preferred_regs_by_class: [set(x86::GENERAL & x86::CALLER_SAVED), set(x86::VECTOR), set(0)],
        non_preferred_regs_by_class: [set(x86::CALLEE_SAVED), set(0), set(0)],
        scratch_by_class: [None, Some(x86::SCRATCH.preg()), None],
        fixed_stack_slots: Vec::new(),
    }
}
