//! A run as a value change dump, the format of IEEE 1364 that waveform viewers read.

use std::fmt::Write;

use super::{ABSENT, Trace};
use crate::limits::MAX_SIGNALS;
use crate::normal::Var;
use crate::print::{Taken, plain_name};
use crate::types::Type;

/// What an automaton's word in the instance holds unless the step runs it.
const INACTIVE: u32 = u32::MAX;

/// Writes a run as VCD: the inputs, the outputs, and the states of the automata in the node and in all that it calls.
///
/// An instant is one unit of time. Enums and states are signals of type `string`, which GTKWave and Surfer read. An
/// absent value is `x`, NaN, or the string `.`. [`Trace::waveform`] makes one.
#[derive(Clone, Debug)]
pub struct Waveform<'a> {
    trace: &'a Trace<'a>,
    header: String,
    signals: Vec<Signal>,
    time: u64,
}

#[derive(Clone, Debug)]
struct Signal {
    /// The input or output that it is a part of. `None` for an automaton.
    var: Option<Var>,
    ty: Type,
    offset: usize,
    /// Its bits at the previous instant, if it was present.
    previous: Option<u32>,
}

/// An instance whose scope is to be written, or the end of one.
enum Visit {
    Enter { name: String, rank: usize, offset: u64 },
    Leave,
}

impl<'a> Waveform<'a> {
    pub(super) fn new(trace: &'a Trace<'a>) -> Option<Self> {
        let (program, node) = (trace.program, trace.node);
        let header = "$version shoal $end\n$timescale 1 s $end\n".to_owned();
        let mut waveform = Self { trace, header, signals: Vec::new(), time: 0 };
        let mut pending = vec![Visit::Enter { name: plain_name(&node.name), rank: trace.rank, offset: 0 }];
        let mut size = trace.input_size() + trace.output_size();
        while let Some(visit) = pending.pop() {
            let Visit::Enter { name, rank, offset } = visit else {
                waveform.header += "$upscope $end\n";
                continue;
            };
            let (node, layout, mut names) = (&program.nodes[rank], &program.layouts[rank], Taken::default());
            let calls = node.equations.iter().zip(&layout.places).filter_map(|(equation, places)| {
                let callee = equation.called_node().filter(|&callee| program.layouts[callee].has_automata)?;
                Some((equation.span, callee, equation.call()?, places.state))
            });
            let mut calls: Vec<_> = calls.collect();
            size += node.automata.len() + calls.iter().map(|(_, _, call, _)| call.count() as usize).sum::<usize>();
            if size > MAX_SIGNALS {
                return None;
            }
            _ = writeln!(waveform.header, "$scope module {name} $end");
            if rank == trace.rank {
                waveform.declare_interface(&mut names);
            }
            for (automaton, word) in node.automata.iter().zip((offset + layout.automata..).step_by(4)) {
                let name = names.claim(&format!("automaton_line_{}", program.lines.line(automaton.span)));
                waveform.declare(&name, None, node[automaton.state].ty, word as usize);
            }
            calls.sort_by_key(|&(span, ..)| span);
            let mut inner = Vec::new();
            for (span, callee, call, state) in calls {
                let name = names.claim(&format!(
                    "{}_line_{}",
                    plain_name(&program.nodes[callee].name),
                    program.lines.line(span)
                ));
                inner.extend((0..call.count()).map(|index| Visit::Enter {
                    name: if call.iteration.is_some() { format!("{name}[{index}]") } else { name.clone() },
                    rank: callee,
                    offset: offset + state + index * program.layouts[callee].state.size,
                }));
            }
            pending.extend([Visit::Leave].into_iter().chain(inner.into_iter().rev()));
        }
        waveform.header += "$enddefinitions $end\n";
        Some(waveform)
    }

    fn declare_interface(&mut self, names: &mut Taken) {
        let Trace { node, inputs, outputs, .. } = self.trace;
        for (var, &offset) in node.inputs().chain(node.outputs()).zip(inputs.offsets.iter().chain(&outputs.offsets)) {
            let mut scalars = Vec::new();
            self.trace.named_scalars(names.claim(node.name_of(var)), node[var].ty, offset as usize, &mut scalars);
            scalars.into_iter().for_each(|(name, ty, offset)| self.declare(&name, Some(var), ty, offset));
        }
    }

    fn declare(&mut self, name: &str, var: Option<Var>, ty: Type, offset: usize) {
        let kind = match ty {
            Type::INT => "integer 32",
            Type::FLOAT => "real 64",
            Type::BOOL => "wire 1",
            _ => "string 1",
        };
        _ = writeln!(self.header, "$var {kind} {} {name} $end", code(self.signals.len()));
        self.signals.push(Signal { var, ty, offset, previous: None });
    }

    /// The text that starts the file.
    pub fn header(&self) -> &str {
        &self.header
    }

    /// Call it before each step, so that the automata which the step does not run can be told.
    pub fn prepare(&self, instance: &mut [u8]) {
        for signal in self.signals.iter().filter(|signal| signal.var.is_none()) {
            instance[signal.offset..][..4].copy_from_slice(&INACTIVE.to_le_bytes());
        }
    }

    /// Call it after each step. Appends what has changed, and the time at which the instant ends.
    pub fn record(&mut self, inputs: &[u8], outputs: &[u8], instance: &[u8], text: &mut String) {
        let (trace, is_first) = (self.trace, self.time == 0);
        text.push_str(if is_first { "#0\n" } else { "" });
        for (index, signal) in self.signals.iter_mut().enumerate() {
            let load = |buffer| trace.load(signal.ty, buffer, signal.offset);
            let value = match signal.var {
                Some(var) if !trace.is_present(var, inputs, outputs) => None,
                Some(var) => Some(load(if trace.node.is_input(var) { inputs } else { outputs })),
                None => Some(load(instance)).filter(|&state| state != INACTIVE),
            };
            if std::mem::replace(&mut signal.previous, value) == value && !is_first {
                continue;
            }
            let constructor = value.and_then(|bits| trace.types.constructors(signal.ty).get(bits as usize));
            _ = match (signal.ty, value) {
                (Type::INT, Some(bits)) => write!(text, "b{bits:b} "),
                (Type::INT, None) => write!(text, "bx "),
                (Type::FLOAT, _) => write!(text, "r{:?} ", value.map_or(f32::NAN, f32::from_bits)),
                (Type::BOOL, Some(bit)) => write!(text, "{bit}"),
                (Type::BOOL, None) => write!(text, "x"),
                _ => write!(text, "s{} ", constructor.map_or(ABSENT, |name| name)),
            };
            _ = writeln!(text, "{}", code(index));
        }
        self.time += 1;
        _ = writeln!(text, "#{}", self.time);
    }
}

/// The identifier of a signal: its index, in letters.
fn code(index: usize) -> String {
    let digits = std::iter::successors(Some(index), |rest| (*rest >= 26).then_some(rest / 26));
    digits.map(|rest| char::from(b'a' + (rest % 26) as u8)).collect()
}
