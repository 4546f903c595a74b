//! Puts the messages that a cut leaves in order, so that roles alternate wherever they did before.
//!
//! Chat templates such as Mistral's and Gemma's refuse two user messages in a row, and a user message after a tool's.

use std::borrow::Cow;

use freeboard_json::{Json, Kind, Splice, Value, array, quote};

use crate::conversation::{Conversation, Item, Piece, PieceKind, Role};
use crate::cut::{Cut, Fate};
use crate::json::{blocks, text_field};
use crate::providers::{Provider, merge_moved_system_messages};

/// Stands for the assistant's reply between two messages that cannot be joined.
pub(crate) const FILLER: &str = "[freeboard] The response here was removed to make room.";

type Message<'a> = Cow<'a, [u8]>;

/// Where a message, or a part of a joined one, comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'p> {
    Item(usize),
    Notice(&'p str),
    Filler,
}

/// Messages that are sent as one.
type Group<'a, 'p> = Vec<(Message<'a>, Vec<Origin<'p>>)>;

pub(crate) struct Layout<'a, 'p> {
    provider: &'p dyn Provider,
    /// The first release did not.
    joins: bool,
    groups: Vec<Group<'a, 'p>>,
    /// The group of the user's last words, if the assistant has only made calls since.
    unanswered: Option<usize>,
    /// The last group, if it has the user's role and can take more blocks.
    open: Option<usize>,
    /// Who wrote that, if the message says.
    open_name: Cow<'a, str>,
    /// Something has been removed since the last message that is sent.
    has_gap: bool,
    /// System messages that wait for the assistant's next, each with whether a user message has come since.
    held: Vec<(Value<'a>, bool)>,
    held_origins: Vec<Origin<'p>>,
}

impl<'a, 'p> Layout<'a, 'p> {
    pub(super) fn new(provider: &'p dyn Provider, joins: bool) -> Self {
        Self {
            provider,
            joins,
            groups: Vec::new(),
            unanswered: None,
            open: None,
            open_name: "".into(),
            has_gap: false,
            held: Vec::new(),
            held_origins: Vec::new(),
        }
    }

    pub(super) fn skip(&mut self, item: &Item) {
        self.has_gap = true;
        self.pass(item);
    }

    fn pass(&mut self, item: &Item) {
        for (_, is_past) in &mut self.held {
            *is_past |= item.role == Role::User;
        }
    }

    pub(super) fn hold_system_message(&mut self, index: usize, message: Value<'a>) {
        self.held.push((message, false));
        self.held_origins.push(Origin::Item(index));
    }

    /// A notice may go with earlier words of the user's, since its place does not matter.
    pub(super) fn push_notice(&mut self, text: &'p str, marker: Option<&str>) {
        let notice =
            (self.provider.user_message(text, marker).into_bytes().into(), vec![Origin::Notice(text)]);
        match self.unanswered.or(self.open).filter(|_| self.joins) {
            Some(group) => self.groups[group].push(notice),
            None => {
                self.open = Some(self.groups.len());
                self.unanswered = self.open;
                self.groups.push(vec![notice]);
            }
        }
    }

    /// Ends the conversation with a user `message` of ours.
    pub(crate) fn push_instruction(&mut self, message: String) {
        let message = (message.into_bytes().into(), Vec::new());
        match self.open.filter(|&group| group + 1 == self.groups.len()) {
            Some(group) => self.groups[group].push(message),
            None => {
                if self.unanswered.is_some() && !self.provider.allows_words_beside_results() {
                    self.push_filler();
                }
                self.groups.push(vec![message]);
            }
        }
    }

    pub(super) fn push(
        &mut self,
        index: usize,
        item: &Item<'a>,
        fates: &[(&Piece, Fate)],
        message: Message<'a>,
    ) {
        let message = (message, vec![Origin::Item(index)]);
        let mut kept = fates.iter().filter(|(_, fate)| *fate != Fate::Dropped).map(|(piece, _)| piece);
        self.pass(item);
        match item.role {
            Role::System | Role::Unknown => return self.groups.push(vec![message]),
            Role::Assistant => {
                self.release_system_messages();
                if item.content.is_some() && !kept.any(|piece| matches!(piece.kind, PieceKind::Call(_))) {
                    self.unanswered = None;
                }
                self.open = None;
                self.groups.push(vec![message]);
            }
            Role::User if kept.any(|piece| piece.result.is_some()) => {
                self.open = takes_words(self.provider, item).then_some(self.groups.len());
                self.groups.push(vec![message]);
            }
            Role::User => self.push_users_words(text_field(item.value, "name"), message),
        }
        self.has_gap = false;
    }

    fn push_users_words(&mut self, name: Cow<'a, str>, message: (Message<'a>, Vec<Origin<'p>>)) {
        let is_new_neighbour = self.joins && self.has_gap;
        if let Some(group) = self.open.filter(|_| is_new_neighbour && name == self.open_name) {
            return self.groups[group].push(message);
        }
        if is_new_neighbour && self.unanswered.is_some() {
            self.push_filler();
        }
        self.open = Some(self.groups.len());
        self.unanswered = self.open;
        self.open_name = name;
        self.groups.push(vec![message]);
    }

    fn push_filler(&mut self) {
        // An API that keeps words apart from results has only blocks.
        let content = match self.provider.allows_words_beside_results() {
            true => quote(FILLER),
            false => format!("[{}]", self.provider.text_block(FILLER, None)),
        };
        let filler = format!(r#"{{"role":"assistant","content":{content}}}"#);
        self.groups.push(vec![(filler.into_bytes().into(), vec![Origin::Filler])]);
    }

    fn release_system_messages(&mut self) {
        let held = std::mem::take(&mut self.held);
        let messages = if self.joins {
            Vec::from_iter(merge_moved_system_messages(&held))
        } else {
            self.provider.merge_system_messages(&Vec::from_iter(held.iter().map(|(message, _)| *message)))
        };
        let origins = std::mem::take(&mut self.held_origins);
        self.groups.extend(messages.into_iter().map(|message| vec![(message, origins.clone())]));
    }

    pub(crate) fn finish(mut self) -> Group<'a, 'p> {
        self.release_system_messages();
        let provider = self.provider;
        let messages =
            |group: Group<'a, 'p>| match (group.len() > 1).then(|| join(provider, &group)).flatten() {
                Some(joined) => {
                    vec![(joined.into(), group.into_iter().flat_map(|(_, origins)| origins).collect())]
                }
                None => group,
            };
        self.groups.into_iter().flat_map(messages).collect()
    }
}

/// Whether the user's next words may be joined to `item`, which has results.
fn takes_words(provider: &dyn Provider, item: &Item) -> bool {
    item.content.is_some() && provider.allows_words_beside_results()
}

/// The most fillers that `cut` can need: one after each turn that stays, and two for each user with a name.
pub(crate) fn max_fillers(provider: &dyn Provider, conversation: &Conversation, cut: &Cut) -> usize {
    let Some(dropped) = cut.dropped_turns.as_ref().filter(|_| !cut.is_first_release) else { return 0 };
    let items = &conversation.items;
    let ends_in_result = |end: usize| {
        items[..end.min(items.len())].last().is_some_and(|item| {
            item.pieces.iter().any(|piece| piece.result.is_some()) && !takes_words(provider, item)
        })
    };
    let is_named = |index: &usize| {
        let item = &items[*index];
        item.role == Role::User && item.content.is_some() && item.value.get("name").is_some()
    };
    let last_user = conversation.last_user_item.unwrap_or(0);
    dropped.kept.iter().filter(|kept| kept.end <= last_user && ends_in_result(kept.end)).count()
        + 2 * (dropped.users_end..dropped.end.min(items.len())).filter(is_named).count()
}

/// One message with the content of all. Where an API's own messages are strings, it is one if all of these are.
fn join(provider: &dyn Provider, messages: &Group) -> Option<Vec<u8>> {
    let parsed = messages.iter().map(|(message, _)| Json::parse(message).ok()).collect::<Option<Vec<_>>>()?;
    let key = provider.content_key();
    let contents = || parsed.iter().flat_map(|message| blocks(message.root().field(key)));
    let own = provider.user_message("", None);
    let takes_strings = Json::parse(own.as_bytes()).ok()?.root().get(key)?.kind() == Kind::String;
    let content = if takes_strings && contents().all(|content| content.kind() == Kind::String) {
        let escaped = Vec::from_iter(contents().filter_map(Value::escaped));
        [b"\"", &escaped.join(&br"\n\n"[..])[..], b"\""].concat()
    } else {
        array(contents().map(|block| match block.text() {
            Some(text) => provider.text_block(&text, None).into_bytes(),
            None => block.raw().into(),
        }))
    };
    let first = parsed.first()?.root();
    let mut splice = Splice::new(first);
    splice.set(first, key, content);
    // Ollama has a message's images beside its content.
    let images = Vec::from_iter(
        parsed.iter().flat_map(|message| blocks(message.root().field("images"))).map(Value::raw),
    );
    if !images.is_empty() {
        splice.set(first, "images", array(images));
    }
    Some(splice.finish())
}
