//! Runs the scripts (`.wast`) in which the specification's tests are written.

use std::collections::HashMap;

use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet};

use crate::{
    Backend, Error, ErrorKind, Extern, FuncType, Imports, Instance, Limits, Module, Store, ValType, Value, text,
};

/// How a script's directives went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// How many did as they should.
    pub passed: usize,
    /// Those that did not, or could not be run.
    pub failures: Vec<Failure>,
}

/// A directive that failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Its line, from 1.
    pub line: usize,
    /// What happened.
    pub message: String,
}

/// Runs every directive of `script`, in a store of its own. A script that does not parse is one failure.
///
/// An assertion of a trap or of a linking error checks the message. One that a module is malformed or invalid checks only
/// that it is refused, as decoders differ in what they notice first.
pub fn run(script: &str, backend: impl Backend) -> Report {
    let script = script.trim_start_matches('\u{feff}');
    let line_ends: Vec<usize> = script.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut report = Report::default();
    let mut record = |offset: usize, outcome: Result<(), String>| match outcome {
        Ok(()) => report.passed += 1,
        Err(message) => {
            report.failures.push(Failure { line: line_ends.partition_point(|&end| end < offset) + 1, message })
        }
    };
    let parsed = text::tokens(script).and_then(|tokens| {
        let directives = wast::parser::parse::<Wast<'_>>(&tokens)?.directives;
        match Runner::new(Store::new(backend)) {
            Ok(mut runner) => directives.into_iter().for_each(|it| record(it.span().offset(), runner.run(it))),
            Err(error) => record(0, Err(error.to_string())),
        }
        Ok(())
    });
    if let Err(error) = parsed {
        record(error.span().offset(), Err(error.message()));
    }
    report
}

struct Runner<'a> {
    store: Store<'a>,
    imports: Imports,
    /// By name, and under `None` the latest.
    instances: HashMap<Option<String>, Instance>,
    definitions: HashMap<Option<String>, Module>,
}

impl<'a> Runner<'a> {
    fn new(mut store: Store<'a>) -> Result<Self, Error> {
        let imports = spectest(&mut store)?;
        Ok(Self { store, imports, instances: HashMap::new(), definitions: HashMap::new() })
    }

    fn run(&mut self, directive: WastDirective<'_>) -> Result<(), String> {
        let done = match directive {
            WastDirective::Module(mut source) => self.instantiate(source.name(), decode(&mut source)),
            WastDirective::ModuleDefinition(mut source) => {
                decode(&mut source).map(|module| remember(&mut self.definitions, source.name(), module))
            }
            WastDirective::ModuleInstance { instance, module, .. } => {
                self.instantiate(instance, recall(&self.definitions, module).cloned())
            }
            WastDirective::Register { name, module, .. } => {
                recall(&self.instances, module).map(|instance| _ = self.imports.instance(name, instance))
            }
            WastDirective::Invoke(call) => self.invoke(&call).map(drop),
            WastDirective::AssertReturn { exec, results, .. } => {
                let values = self.execute(exec).map_err(|error| error.to_string())?;
                let agree = values.len() == results.len()
                    && values
                        .iter()
                        .zip(&results)
                        .all(|pair| matches!(pair, (&value, WastRet::Core(it)) if fits(value, it)));
                return if agree { Ok(()) } else { Err(format!("expected {results:?}, but got {}", show(&values))) };
            }
            WastDirective::AssertTrap { exec, message, .. } => return expect_trap(self.execute(exec), message),
            WastDirective::AssertExhaustion { call, message, .. } => return expect_trap(self.invoke(&call), message),
            WastDirective::AssertUnlinkable { module, message, .. } => {
                let is_expected =
                    |error: &Error| error.kind() == ErrorKind::Link && error.message().starts_with(message);
                return expect_error(self.execute(WastExecute::Wat(module)), message, is_expected);
            }
            WastDirective::AssertMalformed { mut module, message, .. }
            | WastDirective::AssertInvalid { mut module, message, .. } => {
                return expect_error(decode(&mut module).map(|_| Vec::new()), message, |_| true);
            }
            _ => Err(unsupported("directive")),
        };
        done.map_err(|error| error.to_string())
    }

    fn instantiate(&mut self, name: Option<Id<'_>>, module: Result<Module, Error>) -> Result<(), Error> {
        // If this one fails, later directives must not run on the one before.
        self.instances.remove(&None);
        let instance = self.store.instantiate(&module?, &self.imports)?;
        remember(&mut self.instances, name, instance);
        Ok(())
    }

    fn execute(&mut self, action: WastExecute<'_>) -> Result<Vec<Value>, Error> {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call),
            WastExecute::Get { module, global, .. } => Ok(vec![self.store.get(self.export(module, global)?)?]),
            WastExecute::Wat(source) => {
                self.store.instantiate(&decode(&mut QuoteWat::Wat(source))?, &self.imports).map(|_| Vec::new())
            }
        }
    }

    fn invoke(&mut self, call: &WastInvoke<'_>) -> Result<Vec<Value>, Error> {
        let arguments: Option<Vec<_>> = call.args.iter().map(argument).collect();
        self.store.call(self.export(call.module, call.name)?, &arguments.ok_or_else(|| unsupported("argument"))?)
    }

    fn export(&self, instance: Option<Id<'_>>, name: &str) -> Result<Extern, Error> {
        let found = recall(&self.instances, instance)?.export(name);
        found.ok_or_else(|| Error::new(ErrorKind::Misuse, format!("there is no export {name:?}")))
    }
}

/// The module that scripts expect of their host. Its functions print nothing.
fn spectest(store: &mut Store<'_>) -> Result<Imports, Error> {
    use ValType::{F32, F64, I32, I64};
    let mut imports = Imports::new();
    for params in [&[][..], &[I32], &[I64], &[F32], &[F64], &[I32, F32], &[F64, F64]] {
        let name = params.iter().fold("print".to_owned(), |name, ty| format!("{name}_{ty}"));
        imports.define("spectest", &name, store.function(FuncType::new(params.to_vec(), []), |_, _| Ok(Vec::new())));
    }
    for value in [Value::I32(666), Value::I64(666), Value::F32(666.6), Value::F64(666.6)] {
        imports.define("spectest", &format!("global_{}", value.ty()), store.global(value, false)?);
    }
    imports.define("spectest", "table", store.table(ValType::FuncRef, Limits { min: 10, max: Some(20) })?);
    imports.define("spectest", "memory", store.memory(Limits { min: 1, max: Some(2) })?);
    Ok(imports)
}

fn decode(source: &mut QuoteWat<'_>) -> Result<Module, Error> {
    let bytes = match source.to_test().map_err(|error| text::syntax_error(&error, 0))? {
        QuoteWatTest::Binary(bytes) => bytes,
        QuoteWatTest::Text(text) => text::assemble(&text)?,
    };
    Module::from_binary(bytes, 0)
}

fn remember<T: Clone>(known: &mut HashMap<Option<String>, T>, name: Option<Id<'_>>, item: T) {
    known.extend(name.map(|name| (Some(name.name().to_owned()), item.clone())));
    known.insert(None, item);
}

fn recall<'k, T>(known: &'k HashMap<Option<String>, T>, name: Option<Id<'_>>) -> Result<&'k T, Error> {
    let found = known.get(&name.map(|name| name.name().to_owned()));
    found.ok_or_else(|| Error::new(ErrorKind::Misuse, "there is no such module, or it has failed"))
}

fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("this kind of {what} is not supported"))
}

fn expect_trap(outcome: Result<Vec<Value>, Error>, wanted: &str) -> Result<(), String> {
    // A script may give only the first words, or add the index of an element.
    let agrees = |ours: &str| ours.starts_with(wanted) || wanted.starts_with(ours);
    expect_error(outcome, wanted, |error| matches!(error.kind(), ErrorKind::Trap(trap) if agrees(trap.message())))
}

fn expect_error(
    outcome: Result<Vec<Value>, Error>,
    wanted: &str,
    is_expected: impl Fn(&Error) -> bool,
) -> Result<(), String> {
    match outcome {
        Err(error) if is_expected(&error) => Ok(()),
        Err(error) => Err(format!("expected {wanted:?}, but got: {error}")),
        Ok(values) => Err(format!("expected {wanted:?}, but it succeeded with {}", show(&values))),
    }
}

/// With the bits of floats, which tell NaNs apart.
fn show(values: &[Value]) -> String {
    let show_one = |value: &Value| match value {
        Value::F32(number) => format!("{value:?} = {:#x}", number.to_bits()),
        Value::F64(number) => format!("{value:?} = {:#x}", number.to_bits()),
        Value::V128(bits) => format!("V128({bits:#034x})"),
        _ => format!("{value:?}"),
    };
    format!("[{}]", values.iter().map(show_one).collect::<Vec<_>>().join(", "))
}

fn argument(argument: &WastArg<'_>) -> Option<Value> {
    let WastArg::Core(argument) = argument else { return None };
    Some(match argument {
        WastArgCore::I32(number) => Value::I32(*number),
        WastArgCore::I64(number) => Value::I64(*number),
        WastArgCore::F32(number) => Value::F32(f32::from_bits(number.bits)),
        WastArgCore::F64(number) => Value::F64(f64::from_bits(number.bits)),
        WastArgCore::V128(vector) => Value::V128(u128::from_le_bytes(vector.to_le_bytes())),
        WastArgCore::RefNull(ty) => null(ty)?,
        WastArgCore::RefExtern(number) => Value::ExternRef(Some(*number)),
        _ => return None,
    })
}

fn null(ty: &HeapType<'_>) -> Option<Value> {
    match ty {
        HeapType::Abstract { shared: false, ty: AbstractHeapType::Func } => Some(Value::FuncRef(None)),
        HeapType::Abstract { shared: false, ty: AbstractHeapType::Extern } => Some(Value::ExternRef(None)),
        _ => None,
    }
}

fn fits(value: Value, pattern: &WastRetCore<'_>) -> bool {
    match (value, pattern) {
        (Value::I32(number), WastRetCore::I32(wanted)) => number == *wanted,
        (Value::I64(number), WastRetCore::I64(wanted)) => number == *wanted,
        (Value::F32(number), WastRetCore::F32(pattern)) => match pattern {
            NanPattern::Value(wanted) => number.to_bits() == wanted.bits,
            nan => is_nan(nan, number.abs().to_bits().into(), 0x7fc0_0000),
        },
        (Value::F64(number), WastRetCore::F64(pattern)) => match pattern {
            NanPattern::Value(wanted) => number.to_bits() == wanted.bits,
            nan => is_nan(nan, number.abs().to_bits(), 0x7ff8 << 48),
        },
        (Value::FuncRef(None) | Value::ExternRef(None), WastRetCore::RefNull(ty)) => {
            ty.as_ref().is_none_or(|ty| null(ty) == Some(value))
        }
        (Value::ExternRef(Some(number)), WastRetCore::RefExtern(wanted)) => {
            wanted.is_none_or(|wanted| wanted == number)
        }
        (Value::V128(bits), WastRetCore::V128(pattern)) => lanes_fit(bits, pattern),
        (Value::FuncRef(Some(_)), WastRetCore::RefFunc(None)) => true,
        (_, WastRetCore::Either(patterns)) => patterns.iter().any(|pattern| fits(value, pattern)),
        _ => false,
    }
}

fn lanes_fit(bits: u128, pattern: &V128Pattern) -> bool {
    let are = |bytes: &[u8]| bits.to_le_bytes() == bytes;
    match pattern {
        V128Pattern::I8x16(lanes) => are(lanes.map(i8::to_le_bytes).as_flattened()),
        V128Pattern::I16x8(lanes) => are(lanes.map(i16::to_le_bytes).as_flattened()),
        V128Pattern::I32x4(lanes) => are(lanes.map(i32::to_le_bytes).as_flattened()),
        V128Pattern::I64x2(lanes) => are(lanes.map(i64::to_le_bytes).as_flattened()),
        V128Pattern::F32x4(lanes) => (0..).zip(lanes).all(|(index, &lane)| {
            fits(Value::F32(f32::from_bits((bits >> (32 * index)) as u32)), &WastRetCore::F32(lane))
        }),
        V128Pattern::F64x2(lanes) => (0..).zip(lanes).all(|(index, &lane)| {
            fits(Value::F64(f64::from_bits((bits >> (64 * index)) as u64)), &WastRetCore::F64(lane))
        }),
    }
}

/// An arithmetic NaN has at least the bits of the canonical one.
fn is_nan<T>(pattern: &NanPattern<T>, magnitude: u64, canonical: u64) -> bool {
    if let NanPattern::CanonicalNan = pattern { magnitude == canonical } else { magnitude & canonical == canonical }
}
