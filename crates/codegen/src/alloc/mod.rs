//! Register allocation, in one forward scan over SSA form (after Braun and Hack, CC 2009).
//!
//! The scan knows what each register holds. When it runs out it gives up the value whose next use is furthest off.
//! A block inherits the registers of its likeliest predecessor, so rare paths pay for their own calls and spills. A
//! loop header decides which values stay in registers for the whole loop. Constants are never stored, only rebuilt.
//!
//! A block costs O(registers) on top of its instructions, however many values are live. The input is regalloc2's
//! `Function` and the result its `Output`, so its checker can judge any allocation and Ion can stand in.

mod analysis;
mod blocks;
mod instructions;
mod loops;
mod moves;
mod scan;
mod slots;
mod webs;

use regalloc2::checker::Checker;
use regalloc2::{Algorithm, MachineEnv, Output, PRegSet, RegallocOptions, SpillSlot};
use shoal_ir_graph::Report;

use crate::Options;
use crate::machine::Function;
use crate::registers::{Reg, RegSet, Registers, members};
pub(crate) use slots::SlotWidths;

/// The checker visits every register and slot at every instruction. This many visits take it about a second.
const MAX_CHECKER_STEPS: usize = 30_000_000;

#[derive(Default)]
pub(crate) struct Context {
    tables: scan::Tables,
    output: Output,
    ion: Option<Box<regalloc2::Ctx>>,
}

/// Gives each operand of `function` a place, and says which moves go between the instructions.
pub(crate) fn allocate<'a>(
    function: &Function,
    options: &Options,
    context: &'a mut Context,
    report: &mut Report,
) -> Result<(&'a mut Output, SlotWidths), String> {
    let (output, widths) = if options.ion {
        let settings = RegallocOptions { verbose_log: false, validate_ssa: options.checked, algorithm: Algorithm::Ion };
        let ion = context.ion.get_or_insert_default();
        regalloc2::run_with_ctx(function, &environment(&function.registers), &settings, ion)
            .map_err(|error| error.to_string())?;
        (&mut ion.output, SlotWidths::of_ion(function))
    } else if function.vreg_count as usize >= SpillSlot::MAX {
        return Err("it has more than 16 million values".into());
    } else {
        scan::Scan::run(function, &mut context.tables, options.fast);
        let widths = slots::finish(function, &mut context.tables, &mut context.output);
        if !context.tables.analysis.is_exact && !options.fast {
            report.count("functions allocated with approximate liveness", 1);
        }
        (&mut context.output, widths)
    };
    report.count("moves and spills", output.edits.len() as u64);
    if options.checked && function.insts.len() * (output.num_spillslots + 32) > MAX_CHECKER_STEPS {
        report.count("allocations too large to check", 1);
    } else if options.checked {
        let machine = environment(&function.registers);
        let mut checker = Checker::new(function, &machine);
        checker.prepare(output);
        checker.run().map_err(|errors| format!("wrong register allocation: {errors:?}"))?;
    }
    Ok((output, widths))
}

fn environment(registers: &Registers) -> MachineEnv {
    let set = |regs: RegSet| members(regs).map(Reg::preg).collect::<PRegSet>();
    let by_class = |regs: RegSet| [set(regs & registers.classes[0]), set(regs & registers.classes[1]), set(0)];
    let mut scratch_by_class = [None; 3];
    scratch_by_class[registers.scratch.class()] = Some(registers.scratch.preg());
    MachineEnv {
        preferred_regs_by_class: by_class(registers.caller_saved),
        non_preferred_regs_by_class: by_class(registers.callee_saved),
        scratch_by_class,
        fixed_stack_slots: Vec::new(),
    }
}
