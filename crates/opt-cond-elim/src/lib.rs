//! Read fixing, conditional elimination and range-check removal.
