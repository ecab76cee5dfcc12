//! Visits: which parts of which stacks hold the module's frames, and how threads keep out of a collection's way.
//!
//! A visit of a shared heap is *running*, and holds its own lock, or is *parked*, with its registers saved in its
//! frames. It parks to call outside the module, and to take the heap's lock. A collection takes the heap's lock, and then
//! that of every visit. Signals are blocked while the heap's lock is held, as their handlers may visit too.
//!
//! A visit can be abandoned, by `longjmp`, an exception or the end of its thread. Its record then stays in use until
//! another visit starts at the same address. Nothing trusts that its stack is still there.

use shoal_ir_graph::TrapCause;

use super::records::{THREAD_BUCKET_BITS, heap, visit};
use super::{chunks, mark};
use crate::system::{CLOCK_REALTIME, EFAULT, SIG_SETMASK, SIGSET_BYTES};
use crate::words::{Cell, Code, Word};

/// A collection waits for running visits to park, in steps of this length.
const WAIT_NANOSECONDS: i64 = 2_000_000;
/// The more the heap has grown, the more it is worth waiting.
const LEAST_WAITS: i64 = 50;
const WAITS_PER_MEGABYTE: i64 = 10;
/// Stacks are read in aligned pieces of a page, so that each is there in full or not at all.
const PIECE: i64 = 4096;
/// The stack that it takes to find a span, if there is no collection.
const SHALLOW_FRAMES: i64 = 320;

/// The visit that the running code belongs to.
pub(super) fn current(c: Code<'_>) -> Word<'_> {
    if c.collection().is_shared() { this_thread(c).get(visit::CURRENT) } else { c.heap().at(heap::SOLE_VISIT) }
}

pub(super) fn for_each<'c>(c: Code<'c>, body: impl FnOnce(Word<'c>)) {
    if c.collection().is_shared() {
        c.for_list(c.heap().get(heap::VISITS), visit::NEXT, body)
    } else {
        body(current(c))
    }
}

fn this_thread(c: Code<'_>) -> Word<'_> {
    c.routine("this_thread", [], |c, []| {
        let id = c.libc("pthread_self", &[]);
        c.for_list(bucket(c, id).get(), visit::NEXT_THREAD, |thread| {
            c.return_if(thread.get(visit::THREAD_ID).is(id), thread);
        });
        c.ret(new_visit(c, c.int(0)));
    })
}

fn bucket<'c>(c: Code<'c>, thread_id: Word<'c>) -> Cell<'c> {
    const GOLDEN_RATIO: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;
    c.heap().item(heap::THREADS, (thread_id * GOLDEN_RATIO) >> (64 - THREAD_BUCKET_BITS))
}

/// A new record, for the visit after `previous`. If that is null, it is this thread's first.
fn new_visit<'c>(c: Code<'c>, previous: Word<'c>) -> Word<'c> {
    c.routine("new_visit", [previous], |c, [previous]| {
        let visit = with_heap_locked(c, None, || {
            let visit = chunks::map(c, visit::BYTES);
            let link_to_previous = || {
                visit.set(visit::THREAD, previous.get(visit::THREAD));
                previous.set(visit::INNER, visit);
            };
            c.when(visit, || {
                visit.push_onto(c.heap().item(heap::VISITS, 0), visit::NEXT);
                c.either(previous, link_to_previous, || {
                    let id = c.libc("pthread_self", &[]);
                    visit.set(visit::THREAD, visit);
                    visit.set(visit::THREAD_ID, id);
                    // Other threads read the list without a lock, so the record must be whole by now.
                    visit.push_onto(bucket(c, id), visit::NEXT_THREAD);
                });
            });
            visit
        });
        c.build(|b| b.trap_unless(visit.value, TrapCause::OutOfMemory));
        c.ret(visit);
    })
}

/// Begins a visit of a shared heap, whose frames will lie below `base`. Gives null, and does nothing, if it is the
/// module itself that calls `function`.
pub(super) fn begin<'c>(c: Code<'c>, base: Word<'c>, function: Word<'c>) -> Word<'c> {
    c.routine("begin_visit", [base, function], |c, [base, function]| {
        let thread = this_thread(c);
        let outer = thread.get(visit::CURRENT);
        c.when(outer, || {
            c.when(outer.get(visit::CALLEE).is(function), || {
                outer.set(visit::CALLEE, 0);
                c.ret(0);
            });
            outer.set(visit::IS_COVERED, 1);
        });
        ensure_room_to_lock(c);
        let candidate = c.local(thread);
        c.forever(|| {
            let visit = candidate.get();
            c.stay_if(visit.get(visit::BASE));
            c.stay_if(visit.get(visit::BASE).is_not(base));
            c.when(!visit.get(visit::INNER), || _ = new_visit(c, visit));
            candidate.set(visit.get(visit::INNER));
        });
        let visit = candidate.get();
        // A collection may look at the record before it runs, and must find no frames.
        let is_abandoned = visit.get(visit::BASE);
        c.when(!is_abandoned, || visit.set(visit::TOP, 0));
        set_base(visit, base);
        visit.set(visit::OUTER, outer.is(visit).choose(visit.get(visit::OUTER), outer));
        c.when(!visit.get(visit::IS_RUNNING), || resume(c, visit));
        thread.set(visit::CURRENT, visit);
        c.ret(visit);
    })
}

pub(super) fn set_base<'c>(visit: Word<'c>, base: Word<'c>) {
    visit.set(visit::BASE, base);
    visit.set(visit::DEEPEST, 0);
}

/// Zeroes what the last call has left below `top`, the end of the stack, and once after each collection what all have.
///
/// The collection has not seen those words, so their cells will be used again. A later frame that leaves one of them
/// in a slot would then keep an object alive that it never knew, and a whole list with it.
pub(super) fn wipe_stack<'c>(c: Code<'c>, visit: Word<'c>, top: Word<'c>) {
    let (deepest, collections) = (visit.get(visit::DEEPEST), c.heap().get(heap::COLLECTIONS));
    let deepest = deepest.choose(deepest.min(top), top);
    visit.set(visit::DEEPEST, deepest);
    let is_due = visit.get(visit::WIPED_AT).is_not(collections);
    // A collection's own frames lay in the page below, which `with_heap_locked` has shown to be there.
    let from = top.choose(is_due.choose(deepest - PIECE, top - SHALLOW_FRAMES), 0);
    c.for_range(from, top, 8, |word| word.nth(0).volatile().set(0));
    c.when(is_due, || {
        visit.set(visit::DEEPEST, top);
        visit.set(visit::WIPED_AT, collections);
    });
}

/// Ends a running visit.
pub(super) fn end<'c>(c: Code<'c>, visit: Word<'c>) {
    c.routine("end_visit", [visit], |c, [visit]| {
        visit.get(visit::THREAD).set(visit::CURRENT, visit.get(visit::OUTER));
        visit.set(visit::CALLEE, 0);
        visit.set(visit::TOP, 0);
        park(c, visit);
        let outer = visit.get(visit::OUTER);
        c.when(outer, || outer.set(visit::IS_COVERED, 0));
        // Only now may a signal handler take the record.
        visit.set(visit::BASE, 0);
    });
}

/// Ends the visit that has trapped.
pub(super) fn abandon(c: Code<'_>) {
    let visit = current(c);
    c.when(visit, || c.when(visit.get(visit::IS_RUNNING), || end(c, visit)));
}

pub(super) fn park<'c>(c: Code<'c>, visit: Word<'c>) {
    visit.set(visit::IS_RUNNING, 0);
    c.libc("pthread_mutex_unlock", &[visit.at(visit::LOCK)]);
}

pub(super) fn resume<'c>(c: Code<'c>, visit: Word<'c>) {
    c.libc("pthread_mutex_lock", &[visit.at(visit::LOCK)]);
    visit.set(visit::IS_RUNNING, 1);
    visit.set(visit::IS_COVERED, 0);
    visit.get(visit::THREAD).set(visit::CURRENT, visit);
}

/// If the stack is about to overflow, has it do so now, and not between taking a lock and noting that.
pub(super) fn ensure_room_to_lock(c: Code<'_>) {
    c.routine("touch_stack", [], |c, []| c.touch_stack(512));
}

/// Runs `work` with the heap to itself, and the `running` visit parked. No stack overflow interrupts it.
pub(super) fn with_heap_locked<'c>(
    c: Code<'c>,
    running: Option<Word<'c>>,
    work: impl FnOnce() -> Word<'c>,
) -> Word<'c> {
    c.routine("touch_deep_stack", [], |c, []| c.touch_stack(2 * PIECE as u32));
    if !c.collection().is_shared() {
        return work();
    }
    let (blocked, before, lock) = (c.slot(SIGSET_BYTES), c.slot(SIGSET_BYTES), c.heap().at(heap::LOCK));
    c.libc("sigfillset", &[blocked]);
    c.libc("pthread_sigmask", &[c.int(SIG_SETMASK), blocked, before]);
    running.inspect(|&visit| park(c, visit));
    c.libc("pthread_mutex_lock", &[lock]);
    let result = work();
    // Resuming comes first, so that no collection sees the result before the visit has put it to use.
    running.inspect(|&visit| resume(c, visit));
    c.libc("pthread_mutex_unlock", &[lock]);
    c.libc("pthread_sigmask", &[c.int(SIG_SETMASK), before, c.int(0)]);
    result
}

/// Runs `work` while no visit runs, unless one fails to park in time. The interpreter has no stack that could be read,
/// so there it never runs.
///
/// A visit cannot park while a signal handler's visit on top of it waits for us. Then `try_again_soon` runs instead.
pub(super) fn with_all_stopped<'c>(c: Code<'c>, try_again_soon: impl FnOnce(), work: impl FnOnce()) {
    let own = current(c);
    let has_stack = own.get(visit::TOP).is_not(0) & own.get(visit::BASE).is_not(0);
    if !c.collection().is_shared() {
        return c.when(has_stack, work);
    }
    c.when(has_stack, || {
        let straggler = c.local(c.heap().get(heap::VISITS));
        let patience = c.local((c.heap().get(heap::MAPPED) >> 20) * WAITS_PER_MEGABYTE + LEAST_WAITS);
        c.forever(|| {
            let visit = straggler.get();
            c.stay_if(visit);
            let is_late = c.libc_status("pthread_mutex_timedlock", &[visit.at(visit::LOCK), deadline(c)]);
            c.either(
                !is_late,
                || straggler.set(visit.get(visit::NEXT)),
                || {
                    patience.increase(-1);
                    c.stay_if(!visit.get(visit::IS_COVERED) & patience.get().is_positive());
                },
            );
        });
        c.either(straggler.get(), || c.when(patience.get(), try_again_soon), work);
        for_each(c, |visit| {
            c.stay_if(visit.is_not(straggler.get()));
            c.libc("pthread_mutex_unlock", &[visit.at(visit::LOCK)]);
        });
    });
}

/// The address of a `timespec`.
fn deadline(c: Code<'_>) -> Word<'_> {
    const SECOND: i64 = 1_000_000_000;
    let time = c.slot(16);
    c.libc("clock_gettime", &[c.int(CLOCK_REALTIME), time]);
    let nanoseconds = time.nth(1).get() + WAIT_NANOSECONDS;
    let carry = nanoseconds / SECOND;
    time.nth(0).set(time.nth(0).get() + carry);
    time.nth(1).set(nanoseconds - carry * SECOND);
    time
}

/// Marks all that the frames of a parked visit reach, and gives their size.
pub(super) fn trace_frames<'c>(c: Code<'c>, visit: Word<'c>) -> Word<'c> {
    let (top, base) = (visit.get(visit::TOP), visit.get(visit::BASE));
    let bytes = (top.is_not(0) & top.is_below(base)).choose(base - top, 0);
    c.when(bytes, || match c.collection().is_shared() {
        true => c.either(visit.is(current(c)), || mark::trace(c, top, base), || trace_with_care(c, top, base)),
        false => mark::trace(c, top, base),
    });
    bytes
}

/// As [`mark::trace`], for memory that may have been unmapped. The system copies it, and reports a fault as an error.
fn trace_with_care<'c>(c: Code<'c>, from: Word<'c>, to: Word<'c>) {
    c.routine("trace_with_care", [from, to], |c, [from, to]| {
        let (copy, local, remote) = (c.slot(PIECE as u32), c.slot(16), c.slot(16));
        let (process, errno) = (c.libc("getpid", &[]), c.libc("__errno_location", &[]).nth(0).narrow());
        let old_errno = errno.get();
        c.for_range(from & -PIECE, to, PIECE, |page| {
            let start = page.max(from);
            let bytes = (page + PIECE).min(to) - start;
            for (vector, address) in [(local, copy), (remote, start)] {
                vector.nth(0).set(address);
                vector.nth(1).set(bytes);
            }
            let copied = c.libc("process_vm_readv", &[process, local, c.int(1), remote, c.int(1), c.int(0)]);
            c.stay_if(copied.is(bytes) | errno.get().is_not(EFAULT));
            // A sandbox may forbid the call.
            let source = copied.is(bytes).choose(copy, start);
            mark::trace(c, source, source + bytes);
        });
        errno.set(old_errno);
    });
}
