//! Many short lists in one vector.

use std::ops::Index;

#[derive(Clone, Debug)]
pub(super) struct Lists<T> {
    /// List `n` is `items[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    pub(super) fn with_capacity(lists: usize, items: usize) -> Self {
        let mut bounds = Vec::with_capacity(lists + 1);
        bounds.push(0);
        Self { bounds, items: Vec::with_capacity(items) }
    }

    /// Sorts `(list, item)` pairs into `count` lists, keeping their order within each.
    pub(super) fn grouped(count: usize, pairs: &[(u32, T)]) -> Self {
        let mut bounds = vec![0u32; count + 2];
        pairs.iter().for_each(|&(list, _)| bounds[list as usize + 2] += 1);
        (2..bounds.len()).for_each(|list| bounds[list] += bounds[list - 1]);
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(list, item) in pairs {
            let next = &mut bounds[list as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        bounds.pop();
        Self { bounds, items }
    }

    #[inline]
    pub(super) fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.bounds.push(self.items.len() as u32);
    }

    /// Adds a list of what `fill` appends.
    #[inline]
    pub(super) fn push_with(&mut self, fill: impl FnOnce(&mut Vec<T>)) {
        fill(&mut self.items);
        self.bounds.push(self.items.len() as u32);
    }

    /// All the items, list by list.
    pub(super) fn into_items(self) -> Vec<T> {
        self.items
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: usize) -> &[T] {
        &self.items[self.bounds[list] as usize..self.bounds[list + 1] as usize]
    }
}
