//! A persistent set of small integers. Copies share structure, and operations skip what is shared, so copying a set
//! at a branch and intersecting at the merge cost what the arms changed.

use std::rc::Rc;

/// A binary tree of 64-bit words. The root holds word 0; word `w + 1` is word `w / 2` of child `w % 2`.
#[derive(Clone, Default)]
pub(super) struct BitSet {
    bits: u64,
    children: Option<Rc<[BitSet; 2]>>,
}

impl BitSet {
    pub(super) fn is_empty(&self) -> bool {
        self.bits == 0 && self.children.is_none()
    }

    pub(super) fn contains(&self, member: u32) -> bool {
        let (mut node, mut word) = (self, member / 64);
        while word > 0 {
            let Some(children) = &node.children else { return false };
            (node, word) = (&children[(word as usize - 1) % 2], (word - 1) / 2);
        }
        node.bits >> (member % 64) & 1 == 1
    }

    pub(super) fn set(&mut self, member: u32, present: bool) {
        if self.contains(member) != present {
            self.flip(member / 64, 1 << (member % 64));
        }
    }

    fn flip(&mut self, word: u32, bit: u64) {
        if word == 0 {
            self.bits ^= bit;
        } else {
            Rc::make_mut(self.children.get_or_insert_default())[(word as usize - 1) % 2].flip((word - 1) / 2, bit);
            self.children.take_if(|children| children.iter().all(BitSet::is_empty));
        }
    }

    pub(super) fn intersection(&self, other: &BitSet) -> BitSet {
        let children = match (&self.children, &other.children) {
            (Some(ours), Some(theirs)) if Rc::ptr_eq(ours, theirs) => Some(ours.clone()),
            (Some(ours), Some(theirs)) => combine(ours, theirs, BitSet::intersection),
            _ => None,
        };
        BitSet { bits: self.bits & other.bits, children }
    }

    pub(super) fn difference(&self, other: &BitSet) -> BitSet {
        let children = match (&self.children, &other.children) {
            (Some(ours), Some(theirs)) if Rc::ptr_eq(ours, theirs) => None,
            (Some(ours), Some(theirs)) => combine(ours, theirs, BitSet::difference),
            (ours, _) => ours.clone(),
        };
        BitSet { bits: self.bits & !other.bits, children }
    }

    pub(super) fn union(&self, other: &BitSet) -> BitSet {
        let children = match (&self.children, &other.children) {
            (Some(ours), Some(theirs)) if !Rc::ptr_eq(ours, theirs) => combine(ours, theirs, BitSet::union),
            (ours, theirs) => ours.clone().or_else(|| theirs.clone()),
        };
        BitSet { bits: self.bits | other.bits, children }
    }

    fn is_same_tree(&self, other: &BitSet) -> bool {
        self.bits == other.bits && self.children.as_ref().map(Rc::as_ptr) == other.children.as_ref().map(Rc::as_ptr)
    }
}

/// Applies `op` to both pairs of children, and keeps sharing whichever input comes out unchanged.
fn combine(
    ours: &Rc<[BitSet; 2]>,
    theirs: &Rc<[BitSet; 2]>,
    op: fn(&BitSet, &BitSet) -> BitSet,
) -> Option<Rc<[BitSet; 2]>> {
    let result = [op(&ours[0], &theirs[0]), op(&ours[1], &theirs[1])];
    if result.iter().all(BitSet::is_empty) {
        return None;
    }
    let same =
        [ours, theirs].into_iter().find(|old| old[0].is_same_tree(&result[0]) && old[1].is_same_tree(&result[1]));
    Some(same.cloned().unwrap_or_else(|| Rc::new(result)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::BitSet;

    fn edited(mut set: BitSet, mut model: BTreeSet<u32>, edits: &[(u32, bool)]) -> (BitSet, BTreeSet<u32>) {
        for &(member, present) in edits {
            set.set(member * 37, present);
            _ = if present { model.insert(member * 37) } else { model.remove(&(member * 37)) };
        }
        (set, model)
    }

    fn edits() -> impl Strategy<Value = Vec<(u32, bool)>> {
        prop::collection::vec((0..40u32, any::<bool>()), 0..40)
    }

    proptest! {
        #[test]
        fn copies_that_diverge_behave_as_sets(shared in edits(), left in edits(), right in edits()) {
            let (base, model) = edited(BitSet::default(), BTreeSet::new(), &shared);
            let (a, x) = edited(base.clone(), model.clone(), &left);
            let (b, y) = edited(base, model, &right);
            for (set, model) in [(a.intersection(&b), &x & &y), (a.difference(&b), &x - &y), (a.union(&b), &x | &y)] {
                prop_assert_eq!(set.is_empty(), model.is_empty());
                prop_assert_eq!((0..1500).filter(|&member| set.contains(member)).collect::<BTreeSet<_>>(), model);
            }
        }
    }
}
