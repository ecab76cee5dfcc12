//! The largest programs that are accepted. Past a limit, the error has the category `limit`.
//!
//! Length is not depth: chains of operators, of `else if` and of `fby` count as one level.

/// How deep brackets, `then` branches and control structures may nest.
pub const MAX_NESTING: usize = 512;

/// How deep arrays and records may nest in a type, and samplings in a clock. A branch is a sampling.
pub const MAX_DEPTH: usize = 256;

/// How many expressions a file may hold, counting each subexpression.
pub const MAX_EXPRESSIONS: usize = 1 << 24;

/// How deep `inlined` calls and calls with static arguments may lead to further ones.
pub const MAX_EXPANSION_DEPTH: usize = 64;

/// How many expressions such calls may add to a program.
pub const MAX_EXPANDED_EXPRESSIONS: usize = 1 << 21;

/// How many bytes of inputs and outputs, and how many automata, a waveform may show.
pub const MAX_SIGNALS: usize = 1 << 20;

/// The size of the largest array or record: 64 MiB.
pub const MAX_VALUE_BYTES: u64 = 64 << 20;

/// The size of the largest node instance, with its callees and the arrays and records of one step: 1 GiB.
pub const MAX_STATE_BYTES: u64 = 1 << 30;
