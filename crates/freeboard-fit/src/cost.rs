//! The three things that a request has a limit on.

use std::iter::Sum;
use std::ops::{Add, Sub};

/// The tokens, bytes and images of part of a request, or a limit on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub(crate) tokens: usize,
    pub(crate) bytes: usize,
    pub(crate) images: usize,
}

impl Cost {
    /// An allowance for text of so many tokens.
    pub(crate) const fn of_text(tokens: usize) -> Self {
        Self { tokens, bytes: tokens.saturating_mul(8), images: 0 }
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        self.zip(self, |amount, _| (amount as f64 * factor) as usize)
    }

    pub(crate) fn zip(self, other: Self, combine: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            tokens: combine(self.tokens, other.tokens),
            bytes: combine(self.bytes, other.bytes),
            images: combine(self.images, other.images),
        }
    }

    pub(crate) fn is_within(self, limit: Self) -> bool {
        self - limit == Self::default()
    }

    /// The amounts of which `other` has some too, and zero for the rest.
    pub(crate) fn restricted_to(self, other: Self) -> Self {
        self.zip(other, |amount, other_amount| if other_amount > 0 { amount } else { 0 })
    }

    /// Whether both have some of one thing.
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.zip(other, usize::min) != Self::default()
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, usize::saturating_add)
    }
}

/// Stops at zero.
impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, usize::saturating_sub)
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Self::add)
    }
}
