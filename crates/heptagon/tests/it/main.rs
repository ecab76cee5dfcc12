//! Tests of the Heptagon front end, from source text to traces.

mod control;
mod errors;
mod limits;
mod minimize;
mod random;
mod running;
mod support;
mod traces;
