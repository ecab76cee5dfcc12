//! `poll_oneoff`: waiting for clocks and descriptors.
//!
//! Each subscription gets a `pollfd` and a deadline. One that is in error is due at once, and its event tells why.

use shoal_ir_graph::Type;
use shoal_runtime::words::{Code, Field, Operand, Word};

use crate::abi::{EVENT_HANGUP, Errno, SUBSCRIPTION_CLOCK_ABSTIME, clockid, event, eventtype, layouts, subscription};
use crate::clocks::{now, set_timespec};
use crate::descriptors::{self, entry};
use crate::failure::Fallible;
use crate::guest;
use crate::linux::{self, pollfd, system, timespec};

layouts! {
    // What is kept of a subscription, since events may overwrite it. DUE counts nanoseconds from the call's start.
    wait[32] { USERDATA = 0, TYPE = 8, DUE = 16, FAILURE = 24 }
}

const NEVER: i64 = -1;

pub(crate) fn poll_oneoff<'c>(c: Code<'c>, [subscriptions, events, count, result]: [Word<'c>; 4]) {
    let subscriptions = guest::bytes(subscriptions, count * subscription::BYTES);
    let (events, result) = (guest::bytes(events, count * event::BYTES), guest::size(result));
    c.return_if(!count, Errno::INVAL);
    let waits = c.libc("calloc", &[count, c.int(wait::BYTES + pollfd::BYTES)]);
    c.return_if(!waits, Errno::NOMEM);
    let polls = waits + count * wait::BYTES;
    let nth = |index: Word<'c>| (waits + index * wait::BYTES, polls + index * pollfd::BYTES);

    let soonest = c.local(NEVER);
    c.for_range(0, count, 1, |index| {
        let (wait, poll) = nth(index);
        subscribe(subscriptions + index * subscription::BYTES, wait, poll);
        soonest.set(soonest.get().min(wait.get(wait::DUE)));
    });
    let (elapsed, reported) = (sleep(polls, count, soonest.get()), c.local(0));
    c.when(!elapsed.is_negative(), || {
        c.for_range(0, count, 1, |index| {
            let (wait, poll) = nth(index);
            let seen = poll.field(pollfd::REVENTS).of(Type::I16).get();
            c.when(seen | !elapsed.is_below(wait.get(wait::DUE)), || {
                report(events + reported.get() * event::BYTES, wait, poll.field(pollfd::FD).narrow().get(), seen);
                reported.increase(1);
            });
        });
    });
    c.libc("free", &[waits]);
    elapsed.or_fail();
    result.set(reported.get());
}

fn subscribe<'c>(wanted: Word<'c>, wait: Word<'c>, poll: Word<'c>) {
    let c = wanted.code();
    let kind = wanted.field(subscription::TAG).of(Type::I8).get();
    let subject = wanted.field(subscription::CLOCK_OR_FD).narrow().get();
    wait.set(wait::USERDATA, wanted.get(subscription::USERDATA));
    wait.set(wait::TYPE, kind);
    // Linux passes over a negative descriptor.
    poll.field(pollfd::FD).narrow().set(-1);

    let on_clock = || {
        let unusable = subject.is_above(clockid::LAST).choose(Errno::INVAL, Errno::NOTSUP);
        c.either(
            subject.is_above(clockid::MONOTONIC),
            || wait.set(wait::FAILURE, unusable),
            || wait.set(wait::DUE, time_left(wanted, subject)),
        );
    };
    let on_descriptor = || {
        let found = kind.is_above(eventtype::FD_WRITE).choose(Errno::INVAL.word(c), descriptors::find(subject));
        let watch = || {
            poll.field(pollfd::FD).narrow().set(found.get(entry::HOST));
            let awaited = kind.is(eventtype::FD_READ).choose(linux::POLLIN, linux::POLLOUT);
            poll.field(pollfd::EVENTS).of(Type::I16).set(awaited);
            wait.set(wait::DUE, NEVER);
        };
        c.either(found.is_negative(), || wait.set(wait::FAILURE, found), watch);
    };
    c.either(kind.is(eventtype::CLOCK), on_clock, on_descriptor);
}

fn time_left<'c>(wanted: Word<'c>, clock: Word<'c>) -> Word<'c> {
    let timeout = wanted.get(subscription::TIMEOUT);
    let is_absolute = wanted.get(subscription::FLAGS) & SUBSCRIPTION_CLOCK_ABSTIME;
    timeout - is_absolute.choose(now(clock), 0).min(timeout)
}

/// Waits until a descriptor is ready or `longest` has passed. Gives the nanoseconds that it took, or a failure.
fn sleep<'c>(polls: Word<'c>, count: Word<'c>, longest: Word<'c>) -> Word<'c> {
    polls.code().routine("sleep", [polls, count, longest], |c, [polls, count, longest]| {
        let (clock, timeout) = (c.int(clockid::MONOTONIC), c.slot(timespec::BYTES as u32));
        let start = now(clock);
        // Linux counts the timeout down, so an interrupted wait goes on where it was.
        set_timespec(timeout, longest);
        c.forever(|| {
            let ready = system!(c, linux::PPOLL, polls, count, timeout);
            c.when(ready.is_not(Errno::INTR), || {
                ready.or_fail();
                c.ret(now(clock) - start);
            });
        });
    })
}

fn report<'c>(event: Word<'c>, wait: Word<'c>, file: Word<'c>, seen: Word<'c>) {
    let c = event.code();
    let kind = wait.get(wait::TYPE);
    c.fill(event, 0, event::BYTES);
    event.set(event::USERDATA, wait.get(wait::USERDATA));
    event.field(event::ERROR).of(Type::I16).set(wait.get(wait::FAILURE));
    event.field(event::TYPE).of(Type::I8).set(kind);
    event.set(event::FLAGS, (seen & (linux::POLLHUP | linux::POLLERR)).choose(EVENT_HANGUP, 0));
    c.when(seen & linux::POLLIN, || {
        system!(c, linux::IOCTL, file, linux::FIONREAD, event.at(event::NBYTES));
    });
}
