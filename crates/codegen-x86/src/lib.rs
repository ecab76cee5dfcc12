//! An x86-64 back end: ELF objects and code loaded into memory.
