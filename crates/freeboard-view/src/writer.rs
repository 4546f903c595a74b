//! Builds views within a budget, and finds the largest one that fits.

use freeboard_tokens::Budget;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::truncate;

use crate::{CallSyntax, Data, Query, StorageStatus, View, ViewError};

/// The size of a map or an excerpt. No client that we know of cuts a result of this size again.
const MAX_FIRST_VIEW_LEN: usize = 8000;

/// The share that a map or a digest has if the rest cannot be asked for. The rest goes to content.
pub(crate) const UNSTORED_SUMMARY_SHARE: f64 = 0.4;

/// The opening of a notice, at two lengths.
pub(crate) struct Heading {
    pub(crate) full: String,
    pub(crate) terse: String,
}

impl Heading {
    /// One that cannot be shortened.
    pub(crate) fn fixed(text: String) -> Self {
        Self { full: text.clone(), terse: text }
    }
}

/// Gives the texts of each field that would carry a view when it is sent. Each field has the whole budget.
pub type Measure<'a> = &'a dyn Fn(&View) -> Vec<Vec<String>>;

/// The limits and the call syntax of the reader that a view is for.
#[derive(Clone, Copy)]
pub struct ViewOptions<'a> {
    /// The most that the view may hold.
    pub budget: &'a Budget,
    /// How suggested calls are spelt.
    pub call_syntax: &'a CallSyntax,
    /// What is counted, if that is more than the view's own texts.
    pub measure: Option<Measure<'a>>,
}

impl ViewOptions<'_> {
    fn fields(&self, view: &View) -> Vec<Vec<String>> {
        let mut fields = self
            .measure
            .map_or_else(|| vec![view.texts().map(String::from).collect()], |measure| measure(view));
        if view.texts().count() > 1 {
            // Clients join blocks, with a separator or without, which can cost a token or two.
            for texts in &mut fields {
                texts.extend(["\n".into(), "\n".into()]);
            }
        }
        fields
    }

    /// A notice of as much of `message` as fits, followed by `ending` if that fits too.
    pub fn message(&self, message: &str, ending: &str) -> String {
        let storage = StorageStatus::NotStored(String::new());
        let writer = ViewWriter::new(self, &storage);
        let longest = message.len().min(self.budget.max_len());
        let attempt = |min: usize, ending: &str| {
            writer.largest_that_fits(min, longest, |len| {
                writer.notice(format!("{}\n{ending}", truncate(message, len)))
            })
        };
        let fitted = attempt(longest.min(80), ending).or_else(|_| attempt(0, ""));
        fitted.ok().and_then(|view| view.notice).unwrap_or_else(|| NOTICE_PREFIX.into())
    }
}

/// Composes views for one reader and says whether they fit.
#[derive(Clone)]
pub(crate) struct ViewWriter<'a> {
    options: &'a ViewOptions<'a>,
    pub(crate) storage: &'a StorageStatus,
    /// The share of the budget that may be used.
    share_of_budget: f64,
    max_notice_len: usize,
    /// For the notice without its appendix.
    max_notice_tokens: Option<usize>,
    /// Lines that end every notice.
    appendix: String,
}

impl<'a> ViewWriter<'a> {
    pub(crate) fn new(options: &'a ViewOptions<'a>, storage: &'a StorageStatus) -> Self {
        Self {
            options,
            storage,
            share_of_budget: 1.0,
            max_notice_len: usize::MAX,
            max_notice_tokens: None,
            appendix: String::new(),
        }
    }

    pub(crate) fn budget(&self) -> &'a Budget {
        self.options.budget
    }

    /// For a map or an excerpt, which stays short if the rest can be asked for.
    pub(crate) fn for_first_view(&self) -> Self {
        let max_notice_len = match self.storage {
            StorageStatus::Stored(_) => (MAX_FIRST_VIEW_LEN as f64 * self.share_of_budget) as usize,
            _ => usize::MAX,
        };
        Self { max_notice_len, ..self.clone() }
    }

    pub(crate) fn with_max_tokens(&self, tokens: usize) -> Self {
        Self { max_notice_tokens: Some(tokens), ..self.clone() }
    }

    pub(crate) fn with_share(&self, share: f64) -> Self {
        Self { share_of_budget: self.share_of_budget * share, ..self.clone() }
    }

    pub(crate) fn for_part(&self, storage: &'a StorageStatus) -> Self {
        Self { storage, ..self.clone() }
    }

    pub(crate) fn with_appendix(&self, lines: &str) -> Self {
        Self { appendix: format!("{}{lines}", self.appendix), ..self.clone() }
    }

    /// A caveat may quote the content, so its lines are shortened until they leave room for the answer.
    pub(crate) fn with_caveat(&self, caveat: &str) -> Self {
        let mut shortened = caveat.to_owned();
        let mut line_len = caveat.len();
        while shortened.len() > self.budget().safe_len() / 3
            && self.budget().share(&[&shortened]) > 1.0 / 3.0
            && line_len > 0
        {
            line_len /= 2;
            shortened = caveat.lines().map(|line| format!("{}\n", truncate(line, line_len))).collect();
        }
        self.with_appendix(&shortened)
    }

    pub(crate) fn without_appendix(&self) -> Self {
        Self { appendix: String::new(), ..self.clone() }
    }

    /// No notice that fits is longer than this many bytes.
    pub(crate) fn max_notice_bytes(&self) -> usize {
        self.max_notice_len.min(self.budget().max_len())
    }

    pub(crate) fn can_suggest(&self) -> bool {
        matches!(self.storage, StorageStatus::Stored(_))
    }

    pub(crate) fn has_suggestion(&self, view: &View) -> bool {
        self.storage
            .handle()
            .zip(view.notice.as_ref())
            .is_some_and(|(handle, notice)| notice.contains(handle))
    }

    /// A line that suggests `query`, or nothing if the content cannot be asked for.
    pub(crate) fn suggestion(&self, label: &str, query: &Query) -> String {
        match self.storage {
            StorageStatus::Stored(handle) => {
                format!("{label}: {}\n", self.options.call_syntax.call(handle, query))
            }
            _ => String::new(),
        }
    }

    pub(crate) fn notice(&self, notice: String) -> View {
        self.view(notice, None)
    }

    /// An empty `notice` is left out, unless the data could be taken for one.
    pub(crate) fn view(&self, mut notice: String, data: Option<Data>) -> View {
        let data = data.filter(|data| !data.as_str().is_empty());
        if notice.is_empty()
            && data.as_ref().is_some_and(|data| data.as_str().starts_with(NOTICE_PREFIX.trim_end()))
        {
            notice.push_str("What follows is the stored text.");
        }
        if !notice.is_empty() && !notice.ends_with('\n') {
            notice.push('\n');
        }
        notice.push_str(&self.appendix);
        View { notice: (!notice.is_empty()).then(|| format!("{NOTICE_PREFIX}{notice}")), data }
    }

    pub(crate) fn fits(&self, view: &View) -> bool {
        if self.share_of_budget < 1.0 {
            return self.fullness(view) <= 1.0;
        }
        self.length_fullness(view) <= 1.0
            && self.options.fields(view).iter().all(|texts| self.budget().holds(texts))
    }

    /// The fullest of `render(min)` to `render(max)` that fits, or one within a few percent of it.
    ///
    /// Views grow roughly in step with their argument, so interpolating takes a few counts where halving takes
    /// a dozen. Whatever is returned has itself been measured.
    pub(crate) fn largest_that_fits(
        &self,
        min: usize,
        max: usize,
        render: impl Fn(usize) -> View,
    ) -> Result<View, ViewError> {
        let measured = |amount: usize| {
            let view = render(amount);
            (amount, self.fullness(&view), view)
        };
        let (mut high, mut high_fullness, fullest) = measured(max);
        if high_fullness <= 1.0 {
            return Ok(fullest);
        }
        let (mut low, mut low_fullness, mut best) = measured(min.min(max));
        if low_fullness > 1.0 {
            return Err(self.budget_too_small());
        }
        for round in 0.. {
            if high - low <= 1 || (round > 0 && low_fullness > 0.98) {
                break;
            }
            let fraction =
                if round % 3 == 2 { 0.5 } else { (0.995 - low_fullness) / (high_fullness - low_fullness) };
            let (amount, fullness, view) =
                measured((low + ((high - low) as f64 * fraction) as usize).clamp(low + 1, high - 1));
            if fullness <= 1.0 {
                low = amount;
                low_fullness = fullness;
                best = view;
            } else {
                high = amount;
                high_fullness = fullness;
            }
        }
        Ok(best)
    }

    pub(crate) fn budget_too_small(&self) -> ViewError {
        ViewError::BudgetTooSmall {
            max_tokens: self.budget().max_tokens(),
            max_chars: self.budget().max_chars(),
        }
    }

    /// The share of its limits that `view` takes: at most 1 if `view` fits.
    fn fullness(&self, view: &View) -> f64 {
        let budget = self.budget();
        let by_length = self.length_fullness(view);
        let share = |texts: &Vec<String>| {
            // A share by bytes is never too low, and saves counting where it does not decide.
            let by_bytes = texts.iter().map(String::len).sum::<usize>() as f64 / budget.safe_len() as f64;
            if by_bytes / self.share_of_budget <= by_length.max(1.0) { by_bytes } else { budget.share(texts) }
        };
        self.options
            .fields(view)
            .iter()
            .map(|texts| share(texts) / self.share_of_budget)
            .fold(by_length, f64::max)
    }

    fn length_fullness(&self, view: &View) -> f64 {
        let notice = view.notice.as_deref().unwrap_or_default();
        let by_tokens = self.max_notice_tokens.map_or(0.0, |max| {
            let own = notice.strip_suffix(&self.appendix).unwrap_or(notice);
            self.budget().tokenizer().count(own) as f64 / max as f64
        });
        by_tokens.max(notice.len() as f64 / self.max_notice_len as f64)
    }
}
