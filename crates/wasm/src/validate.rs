//! Validating functions, and noting on the way what they do with globals, tables and references.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use shoal_ir_graph::parallel;
use wasmparser::{BlockType, FuncToValidate, FuncValidatorAllocations, FunctionBody, Operator, ValidatorResources};

use crate::module::Contents;
use crate::{Error, ErrorKind};

/// Two bytes can declare thousands of locals, or pass a thousand values. A module may do that for this many values, and
/// for so many more with each byte of code. Compilers' output has less than one a byte.
const VALUES: usize = 4 << 20;
const VALUES_A_BYTE: usize = 8;
/// A thread counts this many values by itself before it takes them from the allowance.
const VALUES_AT_A_TIME: usize = 1 << 16;

// Bytes of the binary format.
const BLOCK: u8 = 0x02;
const IF: u8 = 0x04;
const END: u8 = 0x0b;
const BR_IF: u8 = 0x0d;
const DROP: u8 = 0x1a;
const SELECT: u8 = 0x1b;
const LOCAL_GET: u8 = 0x20;
const GLOBAL_GET: u8 = 0x23;
const FIRST_LOAD: u8 = 0x28;
const LAST_NUMERIC: u8 = 0xc4;
const NO_TYPE: u8 = 0x40;

type Body<'a> = (FuncToValidate<ValidatorResources>, FunctionBody<'a>);

/// What the threads find out together.
struct Survey<'a> {
    module: &'a Contents,
    referenced_functions: Vec<AtomicBool>,
    accessed_tables: Vec<AtomicBool>,
    set_globals: Vec<AtomicBool>,
    values_left: AtomicUsize,
    code_start: usize,
}

pub(crate) fn validate_bodies(module: &mut Contents, bodies: Vec<Body<'_>>, threads: usize) -> Result<(), Error> {
    let bytes = module.code_size();
    let flags = |count: usize| (0..count).map(|_| AtomicBool::new(false)).collect();
    let survey = Survey {
        module,
        referenced_functions: flags(module.functions.len()),
        accessed_tables: flags(module.tables.len()),
        set_globals: flags(module.globals.len()),
        values_left: AtomicUsize::new(VALUES + VALUES_A_BYTE * bytes),
        code_start: bodies.first().map_or(0, |(_, body)| body.range().start as usize),
    };
    parallel::map(bodies.into_iter(), parallel::thread_count(threads, bytes), |buffers, body| {
        let name = &module.functions[body.0.index as usize].name;
        // Which function exhausts the allowance depends on the threads' timing.
        let place = |error: Error| if error.kind() == ErrorKind::TooLarge { error } else { error.within(Some(name)) };
        survey.validate(buffers, body).map_err(place)
    })?;

    let Survey { referenced_functions, accessed_tables, set_globals, .. } = survey;
    for (function, flag) in module.functions.iter_mut().zip(referenced_functions) {
        function.is_referenced = flag.into_inner();
    }
    for (table, flag) in module.tables.iter_mut().zip(accessed_tables) {
        table.is_accessed = flag.into_inner();
    }
    for (global, flag) in module.globals.iter_mut().zip(set_globals) {
        global.is_set = flag.into_inner();
    }
    Ok(())
}

impl Survey<'_> {
    fn validate(&self, buffers: &mut FuncValidatorAllocations, (function, body): Body<'_>) -> Result<(), Error> {
        let mut widest_label = self.module.type_of(function.index).results().len();
        let (mut validator, mut reader) = (function.into_validator(std::mem::take(buffers)), body.get_binary_reader());
        validator.read_locals(&mut reader)?;
        let mut values = validator.len_locals() as usize;
        let (code, start) = (body.as_bytes(), body.range().start);
        while !reader.eof() {
            let offset = reader.original_position();
            let mut visitor = validator.visitor(offset);
            // Decoding an operator costs more than validating it, and most say nothing to the survey.
            let operator = match code[(offset - start) as usize..] {
                [LOCAL_GET..=GLOBAL_GET | FIRST_LOAD..=LAST_NUMERIC | DROP | SELECT, ..]
                | [BLOCK..=IF, NO_TYPE, ..] => None,
                [END..=BR_IF, ..] => {
                    values += widest_label;
                    None
                }
                _ => Some(reader.peek_operator(&visitor)?),
            };
            values += operator.as_ref().map_or(0, |operator| self.values_passed(operator, &mut widest_label));
            if values > VALUES_AT_A_TIME {
                self.spend(std::mem::take(&mut values))?;
            }
            reader.visit_operator(&mut visitor)??;
            operator.inspect(|operator| self.note(operator));
        }
        reader.finish_expression(&validator.visitor(reader.original_position()))?;
        *buffers = validator.into_allocations();
        self.spend(values)
    }

    /// A bound on the lists of values that an operator passes. It is not yet validated, as that is what takes the time.
    fn values_passed(&self, operator: &Operator<'_>, widest_label: &mut usize) -> usize {
        use Operator::*;
        let arity = |ty: u32| self.module.types.get(ty as usize).map_or(0, |ty| ty.arity());
        match *operator {
            Block { blockty: BlockType::FuncType(ty) }
            | Loop { blockty: BlockType::FuncType(ty) }
            | If { blockty: BlockType::FuncType(ty) } => {
                *widest_label = arity(ty).max(*widest_label);
                arity(ty)
            }
            Return => *widest_label,
            BrTable { ref targets } => (targets.len() as usize + 1) * *widest_label,
            CallIndirect { type_index, .. } | ReturnCallIndirect { type_index, .. } => arity(type_index),
            Call { function_index } | ReturnCall { function_index } => {
                self.module.functions.get(function_index as usize).map_or(0, |function| arity(function.ty))
            }
            _ => 0,
        }
    }

    fn spend(&self, values: usize) -> Result<(), Error> {
        let spent = self.values_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(values));
        let message = "the code declares and passes too many values for its size";
        spent.map(drop).map_err(|_| Error::new(ErrorKind::TooLarge, message).at(self.code_start))
    }

    fn note(&self, operator: &Operator<'_>) {
        use Operator::*;
        // Most flags are raised often, and reading keeps their cache line shared.
        let raise = |flags: &[AtomicBool], index: u32| {
            if !flags[index as usize].load(Relaxed) {
                flags[index as usize].store(true, Relaxed);
            }
        };
        match *operator {
            GlobalSet { global_index } => raise(&self.set_globals, global_index),
            RefFunc { function_index } => raise(&self.referenced_functions, function_index),
            TableGet { table }
            | TableSet { table }
            | TableSize { table }
            | TableGrow { table }
            | TableFill { table }
            | TableInit { table, .. } => raise(&self.accessed_tables, table),
            TableCopy { dst_table, src_table } => {
                raise(&self.accessed_tables, dst_table);
                raise(&self.accessed_tables, src_table);
            }
            _ => {}
        }
    }
}
