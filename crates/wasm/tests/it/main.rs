//! The front end, through its public interface and the real compiler.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod specification;
