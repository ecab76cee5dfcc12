//! Sharing functions out among threads.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// Below this many nodes, threads cost more to start than they save.
const LEAST_NODES: usize = 4000;
/// Each thread reserves a stack and a heap, and few modules can keep more than this busy.
const MOST_THREADS_BY_DEFAULT: usize = 16;

/// A graph takes ten times its own memory to compile. All threads but the first share this many nodes, and that one
/// takes the graphs that are too large for a share.
const NODES_AT_ONCE: usize = 2_000_000;

/// Threads that start when they are first worth it.
#[derive(Default)]
pub(crate) struct Workers {
    /// Zero means one for each processor.
    limit: usize,
    pool: Option<ThreadPool>,
}

impl Workers {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, pool: None }
    }

    /// Has each thread call `work` once, on a queue that they share. `size` is an item's count of nodes.
    pub(crate) fn share<T: Send, R: Send>(
        &mut self,
        mut items: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(&mut dyn Iterator<Item = T>) -> R + Sync,
    ) -> Vec<R> {
        let (total, largest) =
            items.iter().map(&size).fold((0, 0), |(total, largest), size| (total + size, size.max(largest)));
        items.sort_by_cached_key(&size);
        // Alone, the largest go last: they need the most room, and by then the others may have given theirs up.
        let Some(pool) = self.pool(total - largest, items.len()) else { return vec![work(&mut items.into_iter())] };
        let is_ordinary = |item: &T| size(item) <= NODES_AT_ONCE / pool.current_num_threads();
        let huge = Mutex::new(items.split_off(items.partition_point(is_ordinary)));
        // Together, the largest go first, so that no thread is left with one at the end.
        let ordinary = Mutex::new(items);
        let next = |items: &Mutex<Vec<T>>| items.lock().unwrap_or_else(PoisonError::into_inner).pop();
        pool.broadcast(|thread| {
            let huge = std::iter::from_fn(|| (thread.index() == 0).then(|| next(&huge))?);
            work(&mut huge.chain(std::iter::from_fn(|| next(&ordinary))))
        })
    }

    fn pool(&mut self, shareable_nodes: usize, items: usize) -> Option<&ThreadPool> {
        if shareable_nodes < LEAST_NODES {
            return None;
        }
        if self.limit == 0 {
            self.limit = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS_BY_DEFAULT);
        }
        if self.pool.is_none() && self.limit > 1 {
            // If the system refuses the threads, this one does the work.
            self.pool = ThreadPoolBuilder::new().num_threads(self.limit.min(items)).build().ok();
        }
        self.pool.as_ref()
    }
}
