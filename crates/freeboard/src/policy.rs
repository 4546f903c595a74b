//! Rules for the results of one tool.

use freeboard_engine::Policy;

use crate::Budget;

/// How one tool's results are treated. The default is as for any other tool.
#[derive(Clone, Debug)]
pub struct ToolPolicy {
    budget: Option<Budget>,
    is_exempt: bool,
    is_stored: bool,
}

impl Default for ToolPolicy {
    fn default() -> Self {
        Self { budget: None, is_exempt: false, is_stored: true }
    }
}

impl ToolPolicy {
    /// The most that one of its results may hold.
    #[must_use]
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Its results are never capped, and are cut from a request only when nothing else can go.
    #[must_use]
    pub fn exempt(self, is_exempt: bool) -> Self {
        Self { is_exempt, ..self }
    }

    /// Whether its results and arguments may be written to the store.
    #[must_use]
    pub fn stored(self, is_stored: bool) -> Self {
        Self { is_stored, ..self }
    }

    pub(crate) fn or_budget(&self, default: &Budget) -> Policy {
        let budget = self.budget.as_ref().unwrap_or(default).clone();
        Policy { is_exempt: self.is_exempt, is_stored: self.is_stored, ..budget.into() }
    }
}
