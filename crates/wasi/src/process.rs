//! Arguments, the environment, random bytes and the end of the process.

use shoal_runtime::words::{Code, Field, Word};

use crate::abi::{Errno, layouts};
use crate::failure::Fallible;
use crate::linux::{self, copy, length_of, system};
use crate::{guest, state};

layouts! {
    // An array of the host's C strings.
    strings[16] { COUNT = 0, ARRAY = 8 }
}

pub(crate) fn args_sizes_get<'c>(c: Code<'c>, [count, bytes]: [Word<'c>; 2]) {
    give_sizes(c.data(state(c).arguments), count, bytes);
}

pub(crate) fn args_get<'c>(c: Code<'c>, [pointers, buffer]: [Word<'c>; 2]) {
    give_strings(c.data(state(c).arguments), pointers, buffer);
}

pub(crate) fn environ_sizes_get<'c>(c: Code<'c>, [count, bytes]: [Word<'c>; 2]) {
    give_sizes(c.data(state(c).environment), count, bytes);
}

pub(crate) fn environ_get<'c>(c: Code<'c>, [pointers, buffer]: [Word<'c>; 2]) {
    give_strings(c.data(state(c).environment), pointers, buffer);
}

/// Runs `body` on each string's index, address and size, its zero included.
fn for_each_string<'c>(list: Word<'c>, body: impl FnOnce(Word<'c>, Word<'c>, Word<'c>)) {
    list.code().for_range(0, list.get(strings::COUNT), 1, |index| {
        let text = list.get(strings::ARRAY).nth(index).get();
        body(index, text, length_of(text) + 1);
    });
}

fn total_bytes(list: Word<'_>) -> Word<'_> {
    list.code().routine("total_bytes", [list], |c, [list]| {
        let total = c.local(0);
        for_each_string(list, |_, _, size| total.increase(size));
        c.ret(total.get());
    })
}

fn give_sizes<'c>(list: Word<'c>, count: Word<'c>, bytes: Word<'c>) {
    let (count, bytes) = (guest::size(count), guest::size(bytes));
    count.set(list.get(strings::COUNT));
    bytes.set(total_bytes(list));
}

fn give_strings<'c>(list: Word<'c>, pointers: Word<'c>, buffer: Word<'c>) {
    let pointers = guest::bytes(pointers, list.get(strings::COUNT) * 4);
    let (start, used) = (guest::bytes(buffer, total_bytes(list)), list.code().local(0));
    for_each_string(list, |index, text, size| {
        (pointers + index * 4).nth(0).narrow().set(buffer + used.get());
        copy(start + used.get(), text, size);
        used.increase(size);
    });
}

pub(crate) fn random_get<'c>(c: Code<'c>, [buffer, length]: [Word<'c>; 2]) {
    let (start, filled) = (guest::bytes(buffer, length), c.local(0));
    c.forever(|| {
        c.stay_if(filled.get().is_below(length));
        let count = system!(c, linux::GETRANDOM, start + filled.get(), length - filled.get());
        c.when(count.is_not(Errno::INTR), || filled.increase(count.or_fail()));
    });
}

pub(crate) fn sched_yield<'c>(c: Code<'c>, []: [Word<'c>; 0]) {
    system!(c, linux::SCHED_YIELD);
}

pub(crate) fn proc_exit<'c>(c: Code<'c>, [status]: [Word<'c>; 1]) {
    c.libc("exit", &[status]);
}
