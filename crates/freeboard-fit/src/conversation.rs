//! One model of a conversation, whatever the provider. It only points into the request's bytes.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;

use freeboard_json::Value;

use crate::Api;

pub(crate) struct Conversation<'a> {
    pub(crate) api: Api,
    pub(crate) root: Value<'a>,
    /// The array of the items.
    pub(crate) list: Value<'a>,
    pub(crate) items: Vec<Item<'a>>,
    /// The system prompt, if it stands apart from the items, and the schema of the reply.
    pub(crate) preamble: Vec<Piece<'a>>,
    pub(crate) tools: Vec<Tool<'a>>,
    /// The names of the deferred tools that the history has loaded.
    pub(crate) loaded: HashSet<Cow<'a, str>>,
    pub(crate) reply_limit: Option<Value<'a>>,
    pub(crate) sight: Sight,
    /// The provider ignores the items before this one, which holds their summary.
    pub(crate) compacted_until: usize,
    pub(crate) turns: Vec<Turn>,
    /// The first and the last item in which the user wrote something.
    pub(crate) first_and_latest_from_user: [Option<usize>; 2],
}

/// How the request relates to what the model reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sight {
    /// The model reads all of it and no more, so the provider's count is a count of it.
    Whole,
    /// The server adds to it what it has stored, or trims it.
    Altered,
    /// The server keeps the history, and these are only the new items.
    NewItemsOnly,
}

/// A message, or an item of the Responses API.
pub(crate) struct Item<'a> {
    pub(crate) value: Value<'a>,
    pub(crate) role: Role,
    /// Its blocks or parts: an array, or a string that stands for one block.
    pub(crate) content: Option<Value<'a>>,
    pub(crate) pieces: Vec<Piece<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    System,
    /// Tool results have this role too, but are not something that the user wrote.
    User,
    Assistant,
    Unknown,
}

pub(crate) struct Piece<'a> {
    pub(crate) kind: Kind<'a>,
    pub(crate) block: Value<'a>,
    /// The tool result that it is, or is inside.
    pub(crate) result: Option<Value<'a>>,
    /// The name of the tool that gave that result.
    pub(crate) tool: Option<Value<'a>>,
    pub(crate) tokens: OnceCell<usize>,
}

pub(crate) enum Kind<'a> {
    Text(Value<'a>),
    Call(Call<'a>),
    /// The text of a tool result. Its images and other blocks are pieces of their own.
    Result(ToolResult<'a>),
    Media(Media<'a>),
    Thinking,
    /// Known, and goes with its turn, such as the result of the provider's own search for the call of this id.
    Hosted(Option<Value<'a>>),
    /// Never removed: we do not know it, or later turns depend on it.
    Fixed,
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) id: Option<Value<'a>>,
    pub(crate) name: Option<Value<'a>>,
    pub(crate) arguments: Option<Value<'a>>,
}

pub(crate) struct ToolResult<'a> {
    /// What is known of the call that it answers.
    pub(crate) call: Call<'a>,
    /// Its array of blocks, if it has one.
    pub(crate) list: Option<Value<'a>>,
    /// Each block of text with its string. Gemini's can be any JSON.
    pub(crate) texts: Vec<(Value<'a>, Value<'a>)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Media<'a> {
    pub(crate) form: Form,
    /// Base64, a `data:` URL or another URL. None if it is known only by a file's id.
    pub(crate) source: Option<Value<'a>>,
    pub(crate) detail: Option<Value<'a>>,
    /// Text cannot stand in its place.
    pub(crate) is_required: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Image,
    Pdf,
    /// Sound or video.
    Recording,
    /// A document that is given as text.
    Prose,
}

pub(crate) struct Tool<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) definition: Value<'a>,
    pub(crate) is_deferred: bool,
}

/// An assistant message with its results, and all else before the next one.
pub(crate) struct Turn {
    pub(crate) items: Range<usize>,
    /// It holds something that is never removed, and cannot do without the rest.
    pub(crate) is_anchored: bool,
}

/// An item's index, and that of a piece within it.
pub(crate) type Place = (usize, usize);

impl<'a> Conversation<'a> {
    pub(crate) fn new(api: Api, root: Value<'a>, list: Value<'a>) -> Self {
        Self {
            api,
            root,
            list,
            items: Vec::new(),
            preamble: Vec::new(),
            tools: Vec::new(),
            loaded: HashSet::new(),
            reply_limit: None,
            sight: Sight::Whole,
            compacted_until: 0,
            turns: Vec::new(),
            first_and_latest_from_user: [None; 2],
        }
    }

    pub(crate) fn pieces(&self, items: Range<usize>) -> impl Iterator<Item = (Place, &Piece<'a>)> {
        items.flat_map(|item| {
            self.items[item].pieces.iter().enumerate().map(move |(at, piece)| ((item, at), piece))
        })
    }

    pub(crate) fn all_pieces(&self) -> impl Iterator<Item = (Place, &Piece<'a>)> {
        self.pieces(0..self.items.len())
    }

    pub(crate) fn piece(&self, (item, piece): Place) -> Option<&Piece<'a>> {
        self.items.get(item)?.pieces.get(piece)
    }

    /// All that the user wrote before this item is the task.
    pub(crate) fn task_end(&self) -> usize {
        self.turns.first().map_or(self.items.len(), |turn| turn.items.start)
    }

    /// From this item on, nothing is old.
    pub(crate) fn newest_start(&self) -> usize {
        self.turns.last().filter(|_| self.sight != Sight::NewItemsOnly).map_or(0, |turn| turn.items.start)
    }

    /// How many turns go if all that can go before the item `end` does.
    pub(crate) fn removable_turns(&self, end: usize) -> usize {
        self.turns.iter().filter(|turn| turn.items.end <= end && !turn.is_anchored).count()
    }

    pub(crate) fn is_anchored(&self, item: usize) -> bool {
        let turn = self.turns.get(self.turns.partition_point(|turn| turn.items.end <= item));
        turn.is_none_or(|turn| turn.is_anchored || item < turn.items.start)
    }

    pub(crate) fn is_from_user(&self, item: usize, piece: &Piece) -> bool {
        self.items[item].role == Role::User
            && piece.result.is_none()
            && matches!(piece.kind, Kind::Text(_) | Kind::Media(_))
    }

    /// Whether something may stand in for the piece.
    pub(crate) fn is_replaceable(&self, item: usize, piece: &Piece) -> bool {
        let is_protected = piece.result.is_none()
            && (item < self.task_end() || self.first_and_latest_from_user.contains(&Some(item)));
        self.items[item].role == Role::User
            && !is_protected
            && match &piece.kind {
                Kind::Result(result) => !result.texts.is_empty(),
                Kind::Media(media) => !media.is_required,
                kind => matches!(kind, Kind::Text(_)),
            }
    }

    pub(crate) fn reply_limit(&self) -> Option<usize> {
        crate::adapters::number(self.reply_limit?).filter(|&limit| limit > 0)
    }

    /// The read tool's name in this request. Clients put the server's name before it.
    pub(crate) fn read_tool(&self) -> Option<&str> {
        self.tools
            .iter()
            .map(|tool| &*tool.name)
            .filter(|name| name.ends_with(freeboard_view::READ_TOOL))
            .min()
    }
}

impl<'a> Piece<'a> {
    pub(crate) fn new(kind: Kind<'a>, block: Value<'a>) -> Self {
        Self { kind, block, result: None, tool: None, tokens: OnceCell::new() }
    }

    /// The entry of its item's content that it is, or is inside.
    pub(crate) fn entry(&self) -> Value<'a> {
        self.result.unwrap_or(self.block)
    }

    /// The bytes that it takes in the request.
    pub(crate) fn len(&self) -> usize {
        match &self.kind {
            Kind::Result(result) => result.texts.iter().map(|(_, text)| text.raw().len()).sum(),
            Kind::Text(text) => text.raw().len(),
            _ => self.block.raw().len(),
        }
    }

    /// The name of the tool whose result it is, or is inside.
    pub(crate) fn tool_name(&self) -> Option<Cow<'a, str>> {
        self.tool?.text()
    }

    /// What is stored of it.
    pub(crate) fn content(&self) -> Cow<'a, [u8]> {
        let written = |value: Value<'a>| value.bytes().unwrap_or(value.raw().into());
        match &self.kind {
            Kind::Text(text) => written(*text),
            Kind::Result(result) => match result.texts[..] {
                [(_, only)] => written(only),
                _ => Vec::from_iter(result.texts.iter().map(|&(_, text)| written(text))).join(&b'\n').into(),
            },
            Kind::Media(media) => media.decoded(usize::MAX).map_or(self.block.raw().into(), Cow::Owned),
            _ => self.block.raw().into(),
        }
    }
}
