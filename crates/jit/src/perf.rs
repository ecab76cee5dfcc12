//! The map through which perf names code that no file holds.

/// The line of `/tmp/perf-PID.map` for one function.
pub(crate) fn line(name: &str, address: usize, size: usize) -> String {
    // perf skips a line whose name is shorter than three bytes.
    format!("{address:x} {size:x} {:<3}\n", name.replace(char::is_control, "?"))
}
