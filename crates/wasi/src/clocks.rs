//! Clocks, which WASI and Linux number alike, and times.

use shoal_runtime::words::{Code, Word};

use crate::abi::{Errno, clockid};
use crate::guest;
use crate::linux::timespec;

const NANOSECONDS: i64 = 1_000_000_000;

pub(crate) fn clock_res_get<'c>(c: Code<'c>, [clock, result]: [Word<'c>; 2]) {
    c.return_if(clock.is_above(clockid::LAST), Errno::INVAL);
    guest::word(result).set(ask("clock_getres", clock));
}

pub(crate) fn clock_time_get<'c>(c: Code<'c>, [clock, _precision, result]: [Word<'c>; 3]) {
    c.return_if(clock.is_above(clockid::LAST), Errno::INVAL);
    guest::word(result).set(now(clock));
}

/// The time on one of the four clocks.
pub(crate) fn now(clock: Word<'_>) -> Word<'_> {
    ask("clock_gettime", clock)
}

/// Calls C, which can read a clock without a system call.
fn ask<'c>(function: &str, clock: Word<'c>) -> Word<'c> {
    let c = clock.code();
    let time = c.slot(timespec::BYTES as u32);
    c.libc(function, &[clock, time]);
    timestamp(time)
}

/// A `timespec` in nanoseconds. WASI has no time before 1970, so that becomes zero.
pub(crate) fn timestamp(time: Word<'_>) -> Word<'_> {
    let seconds = time.get(timespec::SEC);
    seconds.is_negative().choose(0, seconds * NANOSECONDS + time.get(timespec::NSEC))
}

pub(crate) fn set_timespec<'c>(time: Word<'c>, nanoseconds: Word<'c>) {
    let seconds = nanoseconds / NANOSECONDS;
    time.set(timespec::SEC, seconds);
    time.set(timespec::NSEC, nanoseconds - seconds * NANOSECONDS);
}
