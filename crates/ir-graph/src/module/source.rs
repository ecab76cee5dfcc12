//! What a module knows of its source: the names that users see, the calls that were inlined, and types for debuggers.

use crate::{FuncId, Function, InlinedId, Module, Position, SourceType, SourceTypeId, Symbols};

/// The functions of shoal's own run-time support have names that start so.
const RUNTIME_PREFIX: &str = "shoal.";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum SourceName {
    #[default]
    Unstated,
    Given(Box<str>),
    Hidden,
}

/// A call whose callee's body has taken its place. The [`Position`] of each node of that body names it.
#[derive(Clone, Copy, Debug)]
pub struct InlinedCall {
    callee: FuncId,
    position: Position,
    /// How many inlined calls it lies in.
    depth: u8,
}

impl InlinedCall {
    /// A position keeps at most this many calls, so that inlining a long chain of functions takes linear time.
    pub const MAX_DEPTH: usize = 32;

    /// The function that was called. It may have been dropped since.
    pub fn callee(self) -> FuncId {
        self.callee
    }

    /// Where the call was, which may be in another inlined call. That one has a lower id.
    pub fn position(self) -> Position {
        self.position
    }
}

impl Function {
    /// What backtraces and debuggers call it: its symbol's name, unless it was [given another](Module::set_source_name).
    /// With none, backtraces leave it out.
    pub fn source_name(&self) -> Option<&str> {
        match &self.source_name {
            SourceName::Unstated => Some(self.name()).filter(|name| !name.starts_with(RUNTIME_PREFIX)),
            SourceName::Given(name) => Some(name),
            SourceName::Hidden => None,
        }
    }
}

impl Symbols {
    /// `position` as `FILE:LINE:COLUMN`, if it is known. A column of 0 is left out.
    pub fn describe(&self, position: Position) -> Option<String> {
        let path = self.files.get(position.file()?.index())?;
        Some(match position.column() {
            0 => format!("{path}:{}", position.line()),
            column => format!("{path}:{}:{column}", position.line()),
        })
    }

    /// The inlined calls, in the order of ids.
    pub fn inlined_calls(&self) -> &[InlinedCall] {
        &self.inlined_calls
    }

    /// The innermost call that `position` was inlined through.
    #[inline]
    pub fn inlined_call(&self, position: Position) -> Option<InlinedCall> {
        Some(self.inlined_calls[position.inlined()?.index()])
    }

    /// The frames that `position` in the body of `function` would have without inlining, the innermost first.
    pub fn frames(&self, function: FuncId, position: Position) -> impl Iterator<Item = (FuncId, Position)> {
        let positions = std::iter::successors(Some(position), |&inner| Some(self.inlined_call(inner)?.position));
        positions.map(move |position| (self.inlined_call(position).map_or(function, InlinedCall::callee), position))
    }

    /// The types of the variables that debuggers show, in the order of ids.
    pub fn source_types(&self) -> &[SourceType] {
        &self.source_types
    }

    /// A copy without data and types, which is enough to word a trap and its [`crate::Backtrace`].
    pub fn for_backtraces(&self) -> Self {
        Self {
            functions: self.functions.clone(),
            files: self.files.clone(),
            own_traps: self.own_traps.clone(),
            inlined_calls: self.inlined_calls.clone(),
            ..Self::default()
        }
    }
}

impl Module {
    /// Sets [`Function::source_name`]. Give `None` for glue that the user did not write.
    pub fn set_source_name(&mut self, id: FuncId, name: Option<&str>) {
        self.symbols.functions[id.index()].source_name =
            name.map_or(SourceName::Hidden, |name| SourceName::Given(name.into()));
    }

    /// Notes that a call of `callee` at `position` is inlined. At [`InlinedCall::MAX_DEPTH`], it takes the place of the
    /// call that it lies in.
    pub fn add_inlined_call(&mut self, callee: FuncId, position: Position) -> InlinedId {
        let call = match self.inlined_call(position) {
            None => InlinedCall { callee, position, depth: 0 },
            Some(outer) if usize::from(outer.depth) + 1 == InlinedCall::MAX_DEPTH => InlinedCall { callee, ..outer },
            Some(outer) => InlinedCall { callee, position, depth: outer.depth + 1 },
        };
        self.symbols.inlined_calls.push(call);
        InlinedId::new(self.symbols.inlined_calls.len() - 1)
    }

    /// Adds a type for [described variables](crate::Builder::describe_variable) to have.
    pub fn add_source_type(&mut self, ty: SourceType) -> SourceTypeId {
        self.symbols.source_types.push(ty);
        SourceTypeId::new(self.symbols.source_types.len() - 1)
    }

    /// Replaces a type. For one that refers to itself, add a stand-in first.
    pub fn set_source_type(&mut self, id: SourceTypeId, ty: SourceType) {
        self.symbols.source_types[id.index()] = ty;
    }
}
