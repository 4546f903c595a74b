//! The room that a view has, and the search for the most that fits in it.

use freeboard_tokens::Budget;
use freeboard_util::NOTICE_PREFIX;

use crate::{CallSyntax, Query, StorageStatus, ViewError};

/// The size of a map or an excerpt. No client that we know of cuts a result of this size again.
const OVERVIEW_BYTES: usize = 8000;

/// What the model is given in the place of content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// Starts with `[freeboard]` and ends with a line break. An answer that is whole may have none.
    pub notice: Option<String>,
    /// What was asked for, exactly. Never empty.
    pub data: Option<Data>,
}

/// The exact part of a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    /// Compact JSON values, one a line.
    Json(String),
    /// Text.
    Text(String),
}

impl Data {
    /// Its characters.
    pub fn as_str(&self) -> &str {
        let (Self::Json(text) | Self::Text(text)) = self;
        text
    }
}

impl View {
    /// For a result of which no view fits `budget`.
    pub fn none_fits(budget: &Budget) -> Self {
        let (tokens, chars) = (budget.max_tokens(), budget.max_chars());
        let notice = format!(
            "{NOTICE_PREFIX}No view of this result fits {tokens} tokens and {chars} characters. Ask for less.\n"
        );
        Self { notice: Some(notice), data: None }
    }

    /// The notice and the data, in that order.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.notice.as_deref().into_iter().chain(self.data.as_ref().map(Data::as_str))
    }
}

/// How a view is sent: the texts of each field that carries it. Each field has the whole budget.
pub type Measure<'a> = &'a dyn Fn(&View) -> Vec<Vec<String>>;

/// Who a view is for.
#[derive(Clone, Copy)]
pub struct ViewOptions<'a> {
    /// What they can take.
    pub budget: &'a Budget,
    /// How they can ask for more.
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
            fields.iter_mut().for_each(|texts| texts.extend(["\n".into(), "\n".into()]));
        }
        fields
    }

    /// A notice of as much of `message` as fits, followed by `ending` if there is room for that.
    pub fn message(&self, message: &str, ending: &str) -> String {
        let storage = StorageStatus::NotStored(String::new());
        let canvas = Canvas::new(self, &storage);
        let longest = message.len().min(self.budget.max_len());
        let attempt = |least: usize, ending: &str| {
            canvas.most_that_fits(least, longest, |len| {
                canvas.notice(format!("{}\n{ending}", freeboard_util::format::truncate(message, len)))
            })
        };
        let fitted = attempt(longest.min(80), ending).or_else(|_| attempt(0, ""));
        fitted.ok().and_then(|view| view.notice).unwrap_or_else(|| NOTICE_PREFIX.into())
    }
}

/// Composes views for one audience and says whether they fit.
#[derive(Clone)]
pub(crate) struct Canvas<'a> {
    options: &'a ViewOptions<'a>,
    pub(crate) storage: &'a StorageStatus,
    /// The share of the budget that may be used.
    portion: f64,
    max_notice_len: usize,
    /// Lines that end every notice.
    appendix: String,
}

impl<'a> Canvas<'a> {
    pub(crate) fn new(options: &'a ViewOptions<'a>, storage: &'a StorageStatus) -> Self {
        Self { options, storage, portion: 1.0, max_notice_len: usize::MAX, appendix: String::new() }
    }

    pub(crate) fn budget(&self) -> &'a Budget {
        self.options.budget
    }

    /// For a map or an excerpt, which stays short if the rest can be asked for.
    pub(crate) fn for_overview(&self) -> Self {
        let max_notice_len = match self.storage {
            StorageStatus::Stored(_) => (OVERVIEW_BYTES as f64 * self.portion) as usize,
            _ => usize::MAX,
        };
        Self { max_notice_len, ..self.clone() }
    }

    pub(crate) fn portion(&self, portion: f64) -> Self {
        Self { portion: self.portion * portion, ..self.clone() }
    }

    pub(crate) fn about(&self, storage: &'a StorageStatus) -> Self {
        Self { storage, ..self.clone() }
    }

    pub(crate) fn with_appendix(&self, lines: &str) -> Self {
        Self { appendix: format!("{}{lines}", self.appendix), ..self.clone() }
    }

    pub(crate) fn without_appendix(&self) -> Self {
        Self { appendix: String::new(), ..self.clone() }
    }

    /// No notice that fits is longer than this many bytes.
    pub(crate) fn longest_notice(&self) -> usize {
        self.max_notice_len.min(self.budget().max_len())
    }

    pub(crate) fn can_advise(&self) -> bool {
        matches!(self.storage, StorageStatus::Stored(_))
    }

    /// A line that suggests `query`, or nothing if the content cannot be asked for.
    pub(crate) fn advice(&self, label: &str, query: &Query) -> String {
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
        if self.portion < 1.0 {
            return self.load(view) <= 1.0;
        }
        self.length_load(view) <= 1.0
            && self.options.fields(view).iter().all(|texts| self.budget().holds(texts))
    }

    /// The fullest of `draw(least)` to `draw(most)` that fits, or one within a few percent of it.
    ///
    /// Views grow roughly in step with their argument, so interpolating takes a few counts where halving takes
    /// a dozen. Whatever is returned has itself been measured.
    pub(crate) fn most_that_fits(
        &self,
        least: usize,
        most: usize,
        draw: impl Fn(usize) -> View,
    ) -> Result<View, ViewError> {
        let measured = |amount: usize| {
            let view = draw(amount);
            (amount, self.load(&view), view)
        };
        let (mut high, mut high_load, fullest) = measured(most);
        if high_load <= 1.0 {
            return Ok(fullest);
        }
        let (mut low, mut low_load, mut best) = measured(least.min(most));
        if low_load > 1.0 {
            return Err(self.no_room());
        }
        for round in 0.. {
            if high - low <= 1 || (round > 0 && low_load > 0.98) {
                break;
            }
            let fraction = if round % 3 == 2 { 0.5 } else { (0.995 - low_load) / (high_load - low_load) };
            let (amount, load, view) =
                measured((low + ((high - low) as f64 * fraction) as usize).clamp(low + 1, high - 1));
            if load <= 1.0 {
                (low, low_load, best) = (amount, load, view);
            } else {
                (high, high_load) = (amount, load);
            }
        }
        Ok(best)
    }

    pub(crate) fn no_room(&self) -> ViewError {
        ViewError::BudgetTooSmall {
            max_tokens: self.budget().max_tokens(),
            max_chars: self.budget().max_chars(),
        }
    }

    /// How full the canvas would be: at most 1 if `view` fits.
    fn load(&self, view: &View) -> f64 {
        let (budget, by_length) = (self.budget(), self.length_load(view));
        let share = |texts: &Vec<String>| {
            // A share by bytes is never too low, and saves counting where it does not decide.
            let by_bytes = texts.iter().map(String::len).sum::<usize>() as f64 / budget.safe_len() as f64;
            if by_bytes / self.portion <= by_length.max(1.0) { by_bytes } else { budget.share(texts) }
        };
        self.options.fields(view).iter().map(|texts| share(texts) / self.portion).fold(by_length, f64::max)
    }

    fn length_load(&self, view: &View) -> f64 {
        view.notice.as_ref().map_or(0, String::len) as f64 / self.max_notice_len as f64
    }
}
