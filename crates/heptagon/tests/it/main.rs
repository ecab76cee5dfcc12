//! Tests of the Heptagon front end, from source text to traces.

mod errors;
mod limits;
mod minimize;
mod random;
mod running;
mod support;
