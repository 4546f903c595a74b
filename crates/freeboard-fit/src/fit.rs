//! One fit from start to end: find the recorded cut, repeat it, and make a new one if that is not enough.

use freeboard_tokens::Model;
use freeboard_view::CallSyntax;

use crate::calibration::{self, Marks};
use crate::conversation::{Conversation, Kind, Role, Sight};
use crate::cost::Cost;
use crate::cut::{Cut, Fate};
use crate::cutter::{Cutter, Limits};
use crate::identity::{self, Key};
use crate::meter::Meter;
use crate::notices::Notices;
use crate::sizes::Scales;
use crate::summary::Scribe;
use crate::window::{self, Lesson, Window};
use crate::{Archive, Fitted, Fitter, NotARequest, Receipt, Report, Setback, Summarizer, Target};
use crate::{archive, errors, explanation, recorded, write};

/// A fit that loses the race to record its cut starts again from the winner's, this many times at most.
const MAX_RACES: usize = 4;

/// What a fit needs of the world outside.
#[derive(Clone, Copy)]
pub struct Helpers<'a> {
    /// Keeps what is cut, and the cuts.
    pub archive: &'a dyn Archive,
    /// Without one, turns that go are not summarized.
    pub summarizer: Option<&'a dyn Summarizer>,
}

impl Fitter {
    /// Makes `body` fit. `setback` is what the provider's refusal of the last try has taught.
    pub fn fit(
        &self,
        body: &[u8],
        target: &Target,
        setback: Option<&Setback>,
        helpers: Helpers,
    ) -> Result<Fitted, NotARequest> {
        self.with_scales(body, target, |scales, model| {
            let mut races = 1..MAX_RACES;
            loop {
                let (fitted, has_lost) = self.fit_conversation(scales, model, target, setback, helpers);
                if !has_lost || races.next().is_none() {
                    return fitted;
                }
            }
        })
    }

    /// Also says whether another process has recorded a cut of this history meanwhile.
    fn fit_conversation(
        &self,
        scales: &Scales,
        model: &str,
        target: &Target,
        setback: Option<&Setback>,
        Helpers { archive, summarizer }: Helpers,
    ) -> (Fitted, bool) {
        let conversation = scales.conversation;
        let call_syntax =
            conversation.read_tool().map(|name| CallSyntax::Tool(name.into())).or(self.shell.clone());
        let keys = self.keys(conversation, target, model, call_syntax.as_ref());
        let notices = Notices { conversation, fitter: self, archive, call_syntax };

        let claimed = window::claimed(self, target, &scales.meter.model);
        let stored =
            || Lesson::current(keys.lessons.map(|key| archive::load(archive, &key)), claimed, target.now);
        let lesson = setback.map_or_else(stored, |setback| setback.lesson);
        let window = Window::new(self, target, scales, &lesson);

        let (before, slot) = recorded::latest(conversation, &keys.prefixes, archive);
        let marks: Marks = archive::load(archive, &keys.marks).unwrap_or_default();
        let (sizes, _) = scales.weigh(&before);
        let factor = marks.factor(&keys.prefixes, sizes.loaded());
        let limits = limits(&window, factor, sizes.deferred_tools);

        let scribe = summarizer.map(|summarizer| {
            let other = self.summary_model.as_deref().filter(|other| *other != model);
            let meter = Meter::new(
                other.map_or(scales.meter.model.clone(), Model::named),
                self.tokenizer.as_ref(),
                &self.counts,
            );
            let window = other.map_or(window, |_| window.for_summaries(self, target, &meter.model));
            let (model, prefixes, factor) = (other.unwrap_or(model), &keys.prefixes[..], factor.max(1.0));
            Scribe {
                fitter: self,
                scales,
                summarizer,
                archive,
                prefixes,
                now: target.now,
                model,
                meter,
                window,
                factor,
            }
        });
        let mut cutter = Cutter::new(scales, &notices, &before, scribe.as_ref());
        let leaves_out_thinking = setback.is_some_and(|setback| setback.leaves_out_thinking);
        if leaves_out_thinking {
            cutter.leave_out_thinking();
        }
        cutter.cap_results();
        cutter.fit(limits);
        let cut = cutter.finish();
        notices.restore(&cut);

        let (sizes, cost) = scales.weigh(&cut);
        let expected = (cost.tokens as f64 * factor).ceil() as usize;
        let overflow =
            (!cost.is_within(limits.hard)).then(|| errors::overflow(scales, &window, &sizes, cost, factor));
        let is_new = cut != before;
        let slot = slot.filter(|_| is_new);
        let is_guess = setback.is_some_and(|setback| setback.is_guess);
        let is_sure = overflow.is_none() && !is_guess && summarizer.is_none_or(Summarizer::is_awaited);
        let has_lost = slot.is_some_and(|slot| is_sure && !slot.fill(&cut, archive));

        let lowered = conversation.reply_limit().and_then(|limit| window.lowered_reply(expected, limit));
        let body =
            (cut != Cut::default() || lowered.is_some()).then(|| write::request(conversation, &cut, lowered));
        let report = Report {
            window: window.tokens,
            budget: window.budget,
            tokens: expected + sizes.deferred_tools,
            sizes,
            reply_limit: lowered,
            is_new,
            ..Report::of(scales, &cut)
        };
        let receipt = Receipt {
            marks_key: keys.marks,
            lesson_keys: keys.lessons,
            history: calibration::history(&keys.prefixes),
            estimated: cost.tokens,
            expected,
            bytes: body.as_ref().map_or(conversation.root.raw().len(), Vec::len),
            images: cost.images,
            reply_limit: lowered.or(conversation.reply_limit()),
            budget: window.budget,
            largest_accepted: marks.largest_accepted(&keys.prefixes),
            is_comparable: conversation.sight == Sight::Whole,
            has_unseen: has_unseen_media(conversation, &before),
            may_be_truncated: target.server.truncates,
            has_cut: cut != Cut::default(),
            lesson,
            is_guess,
            has_left_out_thinking: leaves_out_thinking,
            unrecorded: slot.filter(|_| !is_sure).map(|slot| (slot, cut.clone())),
        };
        let explanation = target.explains.then(|| explanation::table(scales, &cut, &report));
        (Fitted { body, report, overflow, receipt, explanation }, has_lost)
    }

    fn keys(
        &self,
        conversation: &Conversation,
        target: &Target,
        model: &str,
        call_syntax: Option<&CallSyntax>,
    ) -> Keys {
        let (upstream, api) = (target.upstream.as_bytes(), conversation.api.to_string());
        let reader = match call_syntax {
            Some(CallSyntax::Tool(name)) => name.as_str(),
            Some(CallSyntax::Shell { .. }) => "the shell",
            None => "",
        };
        let scope = identity::key("cut-1", &[upstream, api.as_bytes(), model.as_bytes(), reader.as_bytes()]);
        let prefixes = identity::prefixes(conversation, scope, &self.identities);
        let first_said = conversation.items.iter().position(|item| item.role == Role::User);
        let opening = first_said.and_then(|item| prefixes.get(item + 1)).unwrap_or(&scope);
        Keys {
            marks: identity::key("marks-1", &[opening]),
            lessons: [&[][..], opening].map(|scope| {
                identity::key("lesson-1", &[upstream, model.as_bytes(), &target.credential, scope])
            }),
            prefixes,
        }
    }
}

struct Keys {
    /// Under one of these a cut may be recorded.
    prefixes: Vec<Key>,
    marks: Key,
    lessons: [Key; 2],
}

/// `factor` is the provider's tokens for each of the meter's.
fn limits(window: &Window, factor: f64, unloaded: usize) -> Limits {
    let within = |budget: Option<usize>| Cost {
        tokens: budget.map_or(usize::MAX, |budget| (budget as f64 / factor) as usize),
        bytes: window.bytes.unwrap_or(usize::MAX),
        images: window.images.unwrap_or(usize::MAX),
    };
    Limits {
        hard: within(window.budget),
        soft: within(window.budget.map(|budget| budget.saturating_sub(unloaded))),
    }
}

fn has_unseen_media(conversation: &Conversation, cut: &Cut) -> bool {
    conversation.all_pieces().any(|(place, piece)| {
        matches!(piece.kind, Kind::Media(media) if media.is_guessed_at())
            && cut.fate(conversation, place, piece) == Fate::Kept
    })
}
