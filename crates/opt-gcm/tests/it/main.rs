//! Tests of the foreign interface, the checker and register pressure. The filetests cover placement.

mod foreign;
mod plain;
mod pressure;
