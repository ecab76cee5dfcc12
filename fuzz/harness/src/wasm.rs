//! WebAssembly modules from `wasm-smith`, run by shoal and by the interpreter `wasmi`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use arbitrary::Unstructured;
use shoal::codegen::Cpu;
use shoal::wasm::{self, ErrorKind, ExternType, Trap, ValType, Value};
use shoal::{Compiler, Level, Pass, Pipeline};
use wasmi::{Nullable, TrapCode, Val};

use crate::choices::Choices;
use crate::oracle::{Variant, Verdict};
use crate::worker::Event;

/// How many calls, trips of loops and bytes of bulk operations a module may make in all.
const FUEL: u32 = 2000;
/// The bytes that `wasm-smith` draws from come in runs of this many, which shrinking removes whole.
const RUN_BYTES: usize = 32;
/// How often each exported function is called.
const ROUNDS: usize = 2;

/// The bytes that decide a module.
pub(crate) fn draw(choices: &mut Choices) -> Vec<u8> {
    let mut bytes = Vec::new();
    while choices.chance(99) {
        let mark = choices.mark() - 1;
        bytes.extend((0..RUN_BYTES).map(|_| choices.below(256) as u8));
        choices.end_span(mark);
    }
    bytes
}

fn generate(bytes: &[u8], seed: u64) -> Verdict<Vec<u8>> {
    let mut choices = Choices::seeded(!seed);
    let config = wasm_smith::Config {
        // Most modules would otherwise trap in their first few instructions.
        disallow_traps: choices.chance(60),
        // What is not exported may become constant.
        export_everything: choices.chance(70),
        allow_floats: choices.chance(60),
        allow_start_export: choices.chance(20),
        canonicalize_nans: true,
        max_imports: 0,
        min_types: 1,
        max_types: 4,
        min_funcs: 1,
        max_funcs: 4,
        max_instructions: 600,
        min_exports: 2,
        max_exports: 8,
        max_globals: 6,
        min_memories: choices.chance(90).into(),
        max_memory32_bytes: 3 << 16,
        memory_max_size_required: true,
        max_data_segments: 3,
        max_tables: 2,
        max_table_elements: 40,
        table_max_size_required: true,
        max_element_segments: 3,
        max_elements: 12,
        compact_imports_enabled: false,
        exceptions_enabled: false,
        extended_const_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        simd_enabled: choices.chance(50),
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Default::default()
    };
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(bytes)).map_err(|why| why.to_string())?;
    module.ensure_termination(FUEL).map_err(|why| why.to_string())?;
    Ok(module.to_bytes())
}

/// A module, and what to do with it. Engines describe what they see in lines of text, which must be equal.
struct Case {
    bytes: Vec<u8>,
    module: wasm::Module,
    steps: Vec<Step>,
}

/// Each names an export.
enum Step {
    Call(String, Vec<Value>),
    ReadGlobal(String),
    ReadMemory(String),
    MeasureTable(String),
}

/// Tests the case that `choices` give: at -O2 and in one more way, or else pass by pass in the way `replay`.
/// Gives how many modules that counts as.
pub(crate) fn test(choices: &mut Choices, seed: u64, replay: Option<usize>, record: Option<&Path>) -> Verdict<usize> {
    // It fails if the bytes run out before it has met the least counts.
    let Ok(bytes) = generate(&draw(choices), seed) else { return Ok(0) };
    if let Some(directory) = record {
        std::fs::write(directory.join("case.wasm"), &bytes).map_err(|why| why.to_string())?;
    }
    let module = wasm::Module::new(bytes.clone()).map_err(|why| format!("a valid module is refused: {why}"))?;
    let case = Case { bytes, steps: steps(&module, seed), module };
    let expected = interpret(&case)?;
    for index in replay.map_or(vec![0, 1 + seed as usize % 4], |index| vec![index]) {
        let Variant { name, pipeline, is_shuffled } = Variant::new(index, seed).map_err(|why| why.to_string())?;
        Event::Variant(index, name).announce();
        let compiler = |pipeline| {
            let cpu = if (seed / 32).is_multiple_of(2) { Cpu::native() } else { Cpu::default() };
            let compiler = Compiler::new(pipeline).threads(1).cpu(cpu);
            let compiler = compiler.verify(replay.is_some() || (seed / 4).is_multiple_of(8));
            if is_shuffled { compiler.seed(seed) } else { compiler }
        };
        if replay.is_some() {
            for (culprit, shorter) in beginnings(&pipeline) {
                Event::Stage(culprit.to_owned()).announce();
                compare(&execute(&case, compiler(shorter))?, &expected)?;
            }
            Event::Stage("the pipeline".to_owned()).announce();
        }
        compare(&execute(&case, compiler(pipeline))?, &expected)?;
    }
    Ok(1)
}

/// Ever more of the optional passes, each followed by those of -O0, with the name of the last.
fn beginnings(pipeline: &Pipeline) -> Vec<(&'static str, Pipeline)> {
    let optional: Vec<_> = pipeline.passes().iter().take_while(|pass| !pass.is_required()).map(Pass::name).collect();
    let required: Vec<_> = Pipeline::new(Level::O0).passes().iter().map(Pass::name).collect();
    let beginning = |count: usize| {
        let culprit = optional[..count].last().copied().unwrap_or("front end or codegen");
        Some((culprit, Pipeline::of([&optional[..count], &required].concat()).ok()?))
    };
    (0..=optional.len()).filter_map(beginning).collect()
}

fn steps(module: &wasm::Module, seed: u64) -> Vec<Step> {
    let (mut choices, mut steps) = (Choices::seeded(seed ^ 1 << 63), Vec::new());
    for _ in 0..ROUNDS {
        let (mut calls, mut reads) = (Vec::new(), Vec::new());
        for export in module.exports() {
            let name = export.name().to_owned();
            match export.ty() {
                ExternType::Function(ty) => {
                    calls.push(Step::Call(name, ty.params().iter().map(|&ty| argument(&mut choices, ty)).collect()));
                }
                ExternType::Global { .. } => reads.push(Step::ReadGlobal(name)),
                ExternType::Memory(_) => reads.push(Step::ReadMemory(name)),
                _ => reads.push(Step::MeasureTable(name)),
            }
        }
        steps.extend(calls.into_iter().chain(reads));
    }
    steps
}

fn argument(choices: &mut Choices, ty: ValType) -> Value {
    match ty {
        ValType::I32 => Value::I32(choices.integer() as i32),
        ValType::I64 => Value::I64(choices.integer()),
        ValType::F32 => Value::F32(choices.float() as f32),
        ValType::F64 => Value::F64(choices.float()),
        ValType::V128 => {
            Value::V128(u128::from(choices.integer() as u64) << 64 | u128::from(choices.float().to_bits()))
        }
        ValType::FuncRef => Value::FuncRef(None),
        _ => Value::ExternRef(choices.chance(50).then_some(0)),
    }
}

fn compare(found: &[String], expected: &[String]) -> Verdict {
    match found.iter().zip(expected).enumerate().find(|(_, (found, expected))| found != expected) {
        Some((0, (found, expected))) => Err(format!("instantiation gives {found}, not {expected}")),
        Some((step, (found, expected))) => Err(format!("step {step} gives {found}, not {expected}")),
        None => Ok(()),
    }
}

fn execute(case: &Case, compiler: Compiler<'_>) -> Verdict<Vec<String>> {
    let trap = |error: wasm::Error| match error.kind() {
        // `wasmi` has one code for both.
        ErrorKind::Trap(Trap::UndefinedElement) => Ok(Trap::TableBounds.message().to_owned()),
        ErrorKind::Trap(trap) => Ok(trap.message().to_owned()),
        _ => Err(error.to_string()),
    };
    let mut store = wasm::Store::new(compiler);
    let instance = match store.instantiate(&case.module, &wasm::Imports::new()) {
        Ok(instance) => instance,
        Err(error) => return Ok(vec![trap(error)?]),
    };
    let export = |name: &str| instance.export(name).expect("the module lists it");
    let mut seen = vec!["an instance".to_owned()];
    for step in &case.steps {
        let outcome = match step {
            Step::Call(name, arguments) => store.call(export(name), arguments).map(|results| show(results.into_iter())),
            Step::ReadGlobal(name) => store.get(export(name)).map(|value| show([value].into_iter())),
            Step::ReadMemory(name) => store.bytes(export(name)).map(|bytes| digest(bytes)),
            Step::MeasureTable(name) => store.ty(export(name)).map(|ty| match ty {
                ExternType::Table(_, limits) => limits.min.to_string(),
                other => other.to_string(),
            }),
        };
        seen.push(outcome.or_else(trap)?);
    }
    Ok(seen)
}

fn interpret(case: &Case) -> Verdict<Vec<String>> {
    let mut config = wasmi::Config::default();
    config.set_max_recursion_depth(2 * FUEL as usize).set_max_stack_height(64 << 20);
    let engine = wasmi::Engine::new(&config);
    // SAFETY: shoal has validated it. If that is wrong, only this worker suffers.
    #[allow(unsafe_code)]
    let module =
        unsafe { wasmi::Module::new_unchecked(&engine, &case.bytes) }.map_err(|error| format!("wasmi: {error}"))?;
    let mut store = wasmi::Store::new(&engine, ());
    let instance = match wasmi::Instance::new(&mut store, &module, &[]) {
        Ok(instance) => instance,
        Err(error) => return Ok(vec![their_trap(&error)?]),
    };
    let mut seen = vec!["an instance".to_owned()];
    for step in &case.steps {
        let missing = "wasmi lacks an export";
        seen.push(match step {
            Step::Call(name, arguments) => {
                let function = instance.get_func(&store, name).ok_or(missing)?;
                let arguments: Vec<_> = arguments.iter().map(|&value| theirs(&mut store, value)).collect();
                let mut results = vec![Val::I32(0); function.ty(&store).results().len()];
                match function.call(&mut store, &arguments, &mut results) {
                    Ok(()) => show(results.iter().map(ours)),
                    Err(error) => their_trap(&error)?,
                }
            }
            Step::ReadGlobal(name) => {
                show([ours(&instance.get_global(&store, name).ok_or(missing)?.get(&store))].into_iter())
            }
            Step::ReadMemory(name) => digest(instance.get_memory(&store, name).ok_or(missing)?.data(&store)),
            Step::MeasureTable(name) => instance.get_table(&store, name).ok_or(missing)?.size(&store).to_string(),
        });
    }
    Ok(seen)
}

fn their_trap(error: &wasmi::Error) -> Verdict<String> {
    use wasmi::errors::{ErrorKind, InstantiationError};
    let trap = match (error.as_trap_code(), error.kind()) {
        (Some(TrapCode::UnreachableCodeReached), _) => Trap::Unreachable,
        (Some(TrapCode::MemoryOutOfBounds), _) => Trap::MemoryBounds,
        (Some(TrapCode::TableOutOfBounds), _)
        | (_, ErrorKind::Instantiation(InstantiationError::ElementSegmentDoesNotFit { .. })) => Trap::TableBounds,
        (Some(TrapCode::IndirectCallToNull), _) => Trap::UninitializedElement,
        (Some(TrapCode::IntegerDivisionByZero), _) => Trap::DivideByZero,
        (Some(TrapCode::IntegerOverflow), _) => Trap::IntegerOverflow,
        (Some(TrapCode::BadConversionToInteger), _) => Trap::InvalidConversion,
        (Some(TrapCode::BadSignature), _) => Trap::SignatureMismatch,
        _ => return Err(format!("wasmi: {error}")),
    };
    Ok(trap.message().to_owned())
}

fn theirs(store: &mut wasmi::Store<()>, value: Value) -> Val {
    match value {
        Value::I32(number) => Val::I32(number),
        Value::I64(number) => Val::I64(number),
        Value::F32(number) => Val::F32(number.into()),
        Value::F64(number) => Val::F64(number.into()),
        Value::V128(bits) => Val::V128(bits.into()),
        Value::FuncRef(_) => Val::FuncRef(Nullable::Null),
        Value::ExternRef(Some(_)) => Val::ExternRef(Nullable::Val(wasmi::ExternRef::new(store, ()))),
        _ => Val::ExternRef(Nullable::Null),
    }
}

fn ours(value: &Val) -> Value {
    match value {
        Val::I32(number) => Value::I32(*number),
        Val::I64(number) => Value::I64(*number),
        Val::F32(number) => Value::F32(number.to_float()),
        Val::F64(number) => Value::F64(number.to_float()),
        Val::V128(bits) => Value::V128(bits.as_u128()),
        Val::FuncRef(Nullable::Val(_)) | Val::ExternRef(Nullable::Val(_)) => Value::ExternRef(Some(0)),
        _ => Value::ExternRef(None),
    }
}

/// Floats by their bits, and references only as null or not.
fn show(values: impl Iterator<Item = Value>) -> String {
    let show_one = |value| match value {
        Value::F32(number) => format!("F32({:#x})", number.to_bits()),
        Value::F64(number) => format!("F64({:#x})", number.to_bits()),
        Value::FuncRef(None) | Value::ExternRef(None) => "null".to_owned(),
        Value::FuncRef(_) | Value::ExternRef(_) => "a reference".to_owned(),
        integer => format!("{integer:?}"),
    };
    format!("[{}]", values.map(show_one).collect::<Vec<_>>().join(", "))
}

fn digest(memory: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    memory.hash(&mut hasher);
    format!("{} bytes with the hash {:x}", memory.len(), hasher.finish())
}
