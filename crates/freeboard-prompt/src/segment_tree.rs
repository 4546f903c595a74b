//! A segment tree: a row of values that gives the sum or the minimum of any range of them in logarithmic time.

use std::ops::Range;

pub(crate) struct SegmentTree<T> {
    /// A binary tree from index 1, with the row as its second half.
    cells: Vec<T>,
    identity: T,
    combine: fn(T, T) -> T,
}

impl<T: Copy + PartialEq> SegmentTree<T> {
    /// `combine` must not depend on order, and `identity` must not change what it is combined with.
    pub(crate) fn new(len: usize, identity: T, combine: fn(T, T) -> T) -> Self {
        Self { cells: vec![identity; 2 * len], identity, combine }
    }

    pub(crate) fn set(&mut self, index: usize, mut value: T) {
        let mut cell = self.cells.len() / 2 + index;
        while std::mem::replace(&mut self.cells[cell], value) != value && cell > 1 {
            value = (self.combine)(value, self.cells[cell ^ 1]);
            cell /= 2;
        }
    }

    pub(crate) fn over(&self, range: Range<usize>) -> T {
        let len = self.cells.len() / 2;
        let mut start = len + range.start;
        let mut end = len + range.end;
        let mut value = self.identity;
        while start < end {
            if start % 2 == 1 {
                value = (self.combine)(value, self.cells[start]);
            }
            if end % 2 == 1 {
                value = (self.combine)(value, self.cells[end - 1]);
            }
            start = start.div_ceil(2);
            end /= 2;
        }
        value
    }
}
