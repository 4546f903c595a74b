//! One model of a conversation, whatever the provider. It only points into the request's bytes.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;

use freeboard_json::Value;
use freeboard_util::format::truncate;
use freeboard_view::from_base64;

use crate::json::number;

/// A request, as a provider's module has read it.
pub(crate) struct Conversation<'a> {
    pub(crate) root: Value<'a>,
    /// The array of the items.
    pub(crate) list: Value<'a>,
    pub(crate) items: Vec<Item<'a>>,
    /// The system prompt, if it stands apart from the items, and the schema of the reply.
    pub(crate) preamble: Vec<Piece<'a>>,
    pub(crate) tools: Vec<ToolDefinition<'a>>,
    /// The names of the deferred tools that the history has loaded.
    pub(crate) loaded_tools: HashSet<Cow<'a, str>>,
    pub(crate) reply_limit: Option<Value<'a>>,
    pub(crate) history_mode: HistoryMode,
    /// The provider ignores the items before this one, which holds their summary.
    pub(crate) compacted_until: usize,
    pub(crate) turns: Vec<Turn>,
    /// The first item in which the user wrote something.
    pub(crate) first_user_item: Option<usize>,
    /// The last such item.
    pub(crate) last_user_item: Option<usize>,
}

/// How the request relates to what the model reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HistoryMode {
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

/// The smallest unit that a cut keeps, replaces or drops: a block of text, a call, a result or an image.
pub(crate) struct Piece<'a> {
    pub(crate) kind: PieceKind<'a>,
    pub(crate) block: Value<'a>,
    /// The tool result that it is, or is inside.
    pub(crate) result: Option<Value<'a>>,
    /// The name of the tool that gave that result.
    pub(crate) tool: Option<Value<'a>>,
    /// It takes no room in the window, as what goes to a script does not. Nothing stands in for it.
    pub(crate) is_hidden: bool,
    /// The id of an earlier call that it cannot be sent without, such as that of the script that made it.
    pub(crate) depends_on: Option<Value<'a>>,
    /// It is a call whose result may come many turns later.
    pub(crate) may_run_on: bool,
    /// Whether the first release knew its kind.
    pub(crate) first_release: KnownAs,
    /// The estimate of its tokens, once that is made.
    pub(crate) tokens: OnceCell<usize>,
    /// Why it must outlast the others, once that is known.
    pub(crate) pin: OnceCell<Pin>,
}

/// What the first release took a piece for. Its cuts are repeated by that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KnownAs {
    Same,
    UnknownBlock,
    UnknownItem,
}

/// Why something is not cut with the rest. When nothing else can go, the lower reasons give way first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pin {
    None,
    /// It has a block that we do not know.
    UnknownKind,
    /// It is the result of an exempt tool, or a skill's instructions.
    Exempt,
    /// It is the user's answer to a question.
    UsersWords,
    /// Later turns cannot be sent without it. This never gives way.
    Required,
}

pub(crate) enum PieceKind<'a> {
    Text(Value<'a>),
    Call(Call<'a>),
    /// The text of a tool result. Its images and other blocks are pieces of their own.
    Result(ResultText<'a>),
    Media(Media<'a>),
    Thinking,
    /// Known, and goes with its turn, such as the result of the provider's own search for the call of this id.
    Hosted(Option<Value<'a>>),
    /// Never removed, since later turns depend on it.
    Fixed,
    /// Not known to us. It goes only with its turn, and only when little else can.
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) id: Option<Value<'a>>,
    pub(crate) name: Option<Value<'a>>,
    pub(crate) arguments: Option<Value<'a>>,
}

pub(crate) struct ResultText<'a> {
    /// What is known of the call that it answers.
    pub(crate) call: Call<'a>,
    /// Its array of blocks, if it has one.
    pub(crate) list: Option<Value<'a>>,
    /// Each block of text with its string. In some APIs that can be any JSON.
    pub(crate) texts: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> ResultText<'a> {
    /// Its texts, with a line break between them.
    pub(crate) fn content(&self) -> Cow<'a, [u8]> {
        match self.texts[..] {
            [(_, only)] => written(only),
            _ => Vec::from_iter(self.texts.iter().map(|&(_, text)| written(text))).join(&b'\n').into(),
        }
    }
}

/// What a string says, or any other value's JSON.
fn written(value: Value<'_>) -> Cow<'_, [u8]> {
    value.bytes().unwrap_or(value.raw().into())
}

#[derive(Clone, Copy)]
pub(crate) struct Media<'a> {
    pub(crate) kind: MediaKind,
    /// Base64, a `data:` URL, another URL, or a document's text. None if it is known only by a file's id.
    pub(crate) source: Option<Value<'a>>,
    pub(crate) detail: Option<Value<'a>>,
    /// Text cannot stand in its place.
    pub(crate) is_required: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MediaKind {
    Image,
    Pdf,
    /// Sound or video.
    Recording,
    /// A document that is given as text.
    Text,
}

pub(crate) struct ToolDefinition<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) definition: Value<'a>,
    pub(crate) is_deferred: bool,
}

/// An assistant message with its results, and all else before the next one.
pub(crate) struct Turn {
    pub(crate) items: Range<usize>,
    /// The strongest reason for any of its blocks to stay, which they cannot do without the rest.
    pub(crate) pin: Pin,
}

/// An item's index, and that of a piece within it.
pub(crate) type Position = (usize, usize);

impl<'a> Conversation<'a> {
    pub(crate) fn new(root: Value<'a>, list: Value<'a>) -> Self {
        Self {
            root,
            list,
            items: Vec::new(),
            preamble: Vec::new(),
            tools: Vec::new(),
            loaded_tools: HashSet::new(),
            reply_limit: None,
            history_mode: HistoryMode::Whole,
            compacted_until: 0,
            turns: Vec::new(),
            first_user_item: None,
            last_user_item: None,
        }
    }

    pub(crate) fn pieces(&self, items: Range<usize>) -> impl Iterator<Item = (Position, &Piece<'a>)> {
        items.flat_map(|item| {
            self.items[item].pieces.iter().enumerate().map(move |(index, piece)| ((item, index), piece))
        })
    }

    pub(crate) fn all_pieces(&self) -> impl Iterator<Item = (Position, &Piece<'a>)> {
        self.pieces(0..self.items.len())
    }

    pub(crate) fn piece(&self, (item, piece): Position) -> Option<&Piece<'a>> {
        self.items.get(item)?.pieces.get(piece)
    }

    /// All that the user wrote before this item is the task.
    pub(crate) fn task_end(&self) -> usize {
        self.turns.first().map_or(self.items.len(), |turn| turn.items.start)
    }

    /// From this item on, nothing is old.
    pub(crate) fn newest_start(&self) -> usize {
        self.turns
            .last()
            .filter(|_| self.history_mode != HistoryMode::NewItemsOnly)
            .map_or(0, |turn| turn.items.start)
    }

    /// The number of the turn that has `item`, from 1. It is 0 before the first.
    pub(crate) fn turn_number(&self, item: usize) -> usize {
        self.turns.partition_point(|turn| turn.items.start <= item)
    }

    pub(crate) fn is_from_user(&self, item: usize, piece: &Piece) -> bool {
        self.items[item].role == Role::User
            && piece.result.is_none()
            && matches!(piece.kind, PieceKind::Text(_) | PieceKind::Media(_))
    }

    /// Whether something may stand in for the piece.
    pub(crate) fn is_replaceable(&self, item: usize, piece: &Piece) -> bool {
        let is_protected = piece.result.is_none()
            && (item < self.task_end() || [self.first_user_item, self.last_user_item].contains(&Some(item)));
        self.items[item].role == Role::User
            && !is_protected
            && !piece.is_hidden
            && match &piece.kind {
                PieceKind::Result(result) => !result.texts.is_empty(),
                PieceKind::Media(media) => !media.is_required,
                kind => matches!(kind, PieceKind::Text(_)),
            }
    }

    pub(crate) fn reply_limit(&self) -> Option<usize> {
        number(self.reply_limit?).filter(|&limit| limit > 0)
    }

    /// Whether one of its tools runs shell commands, to judge by its name or else its type.
    pub(crate) fn has_shell(&self) -> bool {
        self.tools.iter().any(|tool| {
            let kind = || tool.definition.get("type").and_then(Value::text).unwrap_or_default();
            let name = if tool.name.is_empty() { kind() } else { tool.name.clone() }.to_lowercase();
            ["shell", "bash", "terminal"].iter().any(|word| name.contains(word))
                || ["exec", "exec_command", "execute", "execute_command", "run_command", "sh"]
                    .contains(&&*name)
        })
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

impl Item<'_> {
    /// Whether it is a part of the history by which recorded cuts are found. That never changes for a kind.
    pub(crate) fn is_history(&self) -> bool {
        matches!(self.role, Role::User | Role::Assistant) && !self.was_unknown()
    }

    pub(crate) fn was_unknown(&self) -> bool {
        self.pieces.first().is_some_and(|piece| piece.first_release == KnownAs::UnknownItem)
    }

    /// Whether the whole item is the model's reasoning, and not a message that has some.
    pub(crate) fn is_reasoning(&self) -> bool {
        self.content.is_none() && self.pieces.iter().any(|piece| matches!(piece.kind, PieceKind::Thinking))
    }
}

impl<'a> Call<'a> {
    pub(crate) fn tool_name(&self) -> Cow<'a, str> {
        self.name.and_then(Value::text).unwrap_or_default()
    }

    /// Its arguments as JSON, though some APIs have that in a string. A custom tool's are any text.
    pub(crate) fn arguments(&self) -> Cow<'a, [u8]> {
        self.arguments.map_or(Cow::Borrowed(b""), |value| value.bytes().unwrap_or(value.raw().into()))
    }
}

impl Media<'_> {
    /// Its first `max_len` bytes or so, if it is in the request.
    pub(crate) fn decoded(&self, max_len: usize) -> Option<Vec<u8>> {
        match self.kind {
            MediaKind::Text => self.source?.bytes().map(Vec::from),
            _ => from_base64(self.source?.escaped()?, max_len),
        }
    }

    /// Its width and height. A JPEG can have much before them.
    pub(crate) fn pixels(&self) -> Option<(usize, usize)> {
        let size =
            [4 << 10, 1 << 20].into_iter().find_map(|len| imagesize::blob_size(&self.decoded(len)?).ok())?;
        Some((size.width.clamp(1, 1 << 20), size.height.clamp(1, 1 << 20)))
    }

    /// Whether its cost is no more than a guess: the request only points to it, or it is not an image.
    pub(crate) fn has_unknown_cost(&self) -> bool {
        match self.kind {
            MediaKind::Image => self.source.is_none_or(|source| source.raw().starts_with(b"\"http")),
            MediaKind::Pdf | MediaKind::Recording => true,
            MediaKind::Text => false,
        }
    }
}

impl<'a> Piece<'a> {
    pub(crate) fn new(kind: PieceKind<'a>, block: Value<'a>) -> Self {
        Self {
            kind,
            block,
            result: None,
            tool: None,
            is_hidden: false,
            depends_on: None,
            may_run_on: false,
            first_release: KnownAs::Same,
            tokens: OnceCell::new(),
            pin: OnceCell::new(),
        }
    }

    /// The entry of its item's content that it is, or is inside.
    pub(crate) fn entry(&self) -> Value<'a> {
        self.result.unwrap_or(self.block)
    }

    /// The bytes that it takes in the request.
    pub(crate) fn len(&self) -> usize {
        match &self.kind {
            PieceKind::Result(result) => result.texts.iter().map(|(_, text)| text.raw().len()).sum(),
            PieceKind::Text(text) => text.raw().len(),
            _ => self.block.raw().len(),
        }
    }

    /// Where it came from, in a few words.
    pub(crate) fn source(&self) -> String {
        match &self.kind {
            PieceKind::Result(_) => {
                truncate(&self.tool_name().unwrap_or("a tool".into()), 80).replace(char::is_control, " ")
            }
            PieceKind::Media(media) if media.kind == MediaKind::Image => "an image".into(),
            PieceKind::Media(media) if media.kind == MediaKind::Recording => "a recording".into(),
            PieceKind::Media(_) => "a document".into(),
            _ => "a message from the user".into(),
        }
    }

    /// The name of the tool whose result it is, or is inside.
    pub(crate) fn tool_name(&self) -> Option<Cow<'a, str>> {
        self.tool?.text()
    }

    /// What is stored of it.
    pub(crate) fn content(&self) -> Cow<'a, [u8]> {
        match &self.kind {
            PieceKind::Text(text) => written(*text),
            PieceKind::Result(result) => result.content(),
            PieceKind::Media(media) => media.decoded(usize::MAX).map_or(self.block.raw().into(), Cow::Owned),
            _ => self.block.raw().into(),
        }
    }
}
