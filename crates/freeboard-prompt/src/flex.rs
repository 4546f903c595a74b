//! Shares a node's tokens among its children. The arithmetic is in floating point, as prompt-tsx's is, so that both
//! round alike.

use crate::node::{FlexReserve, Options};

/// What a child asks for.
#[derive(Clone, Copy)]
pub(crate) struct FlexItem {
    /// Higher ones are sized first.
    pub(crate) order: f64,
    basis: f64,
    flex_reserve: Option<FlexReserve>,
    /// The most that it can use.
    limit: Option<f64>,
}

/// A flex option is out of range.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FlexError {
    #[error("its flex grow is not a number")]
    Grow,
    #[error("its flex basis must be 0 or more")]
    Basis,
    #[error("its flex reserve must divide by more than 0")]
    Reserve,
}

impl FlexItem {
    pub(crate) fn new(options: &Options, limit: Option<usize>) -> Result<Self, FlexError> {
        let item = Self {
            // Adding zero turns -0.0 into 0.0, so that the two sort as one.
            order: options.grow.unwrap_or(f64::INFINITY) + 0.0,
            basis: options.basis.unwrap_or(1.0),
            flex_reserve: options.flex_reserve,
            limit: limit.map(|limit| limit as f64),
        };
        match item.flex_reserve {
            _ if item.order.is_nan() => Err(FlexError::Grow),
            _ if !(0.0..f64::INFINITY).contains(&item.basis) => Err(FlexError::Basis),
            Some(FlexReserve::OnePartIn(parts)) if parts.is_nan() || parts <= 0.0 => Err(FlexError::Reserve),
            _ => Ok(item),
        }
    }

    pub(crate) fn has_reserve(&self) -> bool {
        self.flex_reserve.is_some()
    }
}

/// The tokens that one node was offered, and has spent.
pub(crate) struct FlexContainer {
    room: f64,
    used: f64,
}

impl FlexContainer {
    pub(crate) fn new(room: f64) -> Self {
        Self { room, used: 0.0 }
    }

    pub(crate) fn room(&self) -> f64 {
        self.room
    }

    pub(crate) fn spend(&mut self, tokens: f64) {
        self.used += tokens;
    }

    /// What its parent is charged. An overshoot is left to pruning.
    pub(crate) fn charge(&self) -> f64 {
        self.used.min(self.room)
    }

    /// The room of each of `items`, which are sized together, before the `later` ones.
    pub(crate) fn offers(&self, items: &[FlexItem], later: &[FlexItem]) -> Vec<f64> {
        let left = (self.room - self.used).max(0.0);
        let reserves = later.iter().filter_map(|item| item.flex_reserve).map(|reserve| match reserve {
            FlexReserve::Tokens(tokens) => tokens as f64,
            FlexReserve::OnePartIn(parts) => (left / parts).floor(),
        });
        let left = (left - reserves.sum::<f64>()).max(0.0);
        let share = |room: f64, item: &FlexItem, bases: f64| {
            if bases > 0.0 { (room * (item.basis / bases)).floor() } else { 0.0 }
        };

        let mut bases = items.iter().map(|item| item.basis).sum::<f64>();
        let mut shared = left;
        let reached = Vec::from_iter(items.iter().map(|item| {
            let limit = item.limit.filter(|&limit| share(left, item, bases) >= limit)?;
            bases -= item.basis;
            shared -= limit;
            Some(limit)
        }));
        items.iter().zip(reached).map(|(item, limit)| limit.unwrap_or(share(shared, item, bases))).collect()
    }
}
