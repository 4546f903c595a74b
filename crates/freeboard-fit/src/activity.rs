//! What a tool call did, as far as its name and arguments tell in the common agents.

use std::collections::HashSet;

use freeboard_json::{Json, Value};
use freeboard_util::text::decode_lossy;
use memchr::memmem::find;

use crate::conversation::{Call, Conversation, Piece, PieceKind, Pin, Position, ResultText};
use crate::json::is_true;

/// The ends of the names of tools that ask the user, in lower case and without marks.
const QUESTION_TOOLS: [&str; 14] = [
    "askuser",
    "askuserquestion",
    "askquestion",
    "askquestions",
    "askfollowupquestion",
    "askhuman",
    "promptuser",
    "userinput",
    "humaninput",
    "humanassistance",
    "exitplanmode",
    "planmoderespond",
    "attemptcompletion",
    "userconfirmation",
];
/// These are too common as the end of a name.
const SHORT_QUESTION_TOOLS: [&str; 4] = ["question", "ask", "clarify", "human"];
const SKILL_TOOLS: [&str; 6] =
    ["activateskill", "useskill", "loadskill", "readskill", "getskill", "skillview"];
/// How Claude Code, OpenCode and Cline pass on what the user wrote when they refused a call.
const REFUSALS: [&str; 4] = [
    "The user doesn't want to proceed with this tool use",
    "Permission for this tool use was denied",
    "The user rejected permission to use this specific tool call",
    "The user denied this operation",
];
/// Claude Code adds these words, and the message, to a result.
const MESSAGE_WHILE_WORKING: &[u8] = b"The user sent a new message while you were working";
/// How agents open the result of a call that did nothing.
const FAILURES: [&str; 5] =
    ["<tool_use_error>", "Error", "error:", "[Operation Cancelled]", "File not found"];
const PATH_KEYS: [&str; 7] =
    ["file_path", "filePath", "absolute_path", "notebook_path", "target_file", "filename", "path"];
const CHANGING_WORDS: [&str; 7] = ["write", "edit", "create", "patch", "replace", "insert", "delete"];
const READING_WORDS: [&str; 3] = ["read", "view", "open"];

pub(crate) enum Activity {
    Read(String),
    Change(Vec<String>),
    Command(String),
    Other,
}

impl Activity {
    pub(crate) fn of(call: &Call) -> Self {
        let arguments = call.arguments();
        let json = Json::parse(&arguments).ok();
        let field = |key: &str| json.as_ref()?.root().field(key);
        let text = |key: &str| field(key).and_then(Value::text);
        // Of `["bash", "-lc", SCRIPT]`, the script says it all.
        let command = field("command").or(field("cmd")).and_then(|command| {
            match Vec::from_iter(command.items().filter_map(Value::text)).as_slice() {
                [] => command.text().map(String::from),
                [_, flag, script] if flag.starts_with('-') && flag.ends_with('c') => Some(script.to_string()),
                words => Some(words.join(" ")),
            }
        });
        let patch =
            text("input").or(text("patch")).or(text("patchText")).or(command.as_deref().map(Into::into));
        let patch = patch.unwrap_or_else(|| decode_lossy(&arguments));
        let patched =
            patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1.into()));
        let patched = Vec::from_iter(patched);
        if !patched.is_empty() {
            return Self::Change(patched);
        }
        if let Some(path) = PATH_KEYS.iter().find_map(|key| text(key)) {
            // An editor tool has its action among its arguments.
            let action = text("command").unwrap_or(call.tool_name()).to_lowercase();
            let has = |words: &[&str]| words.iter().any(|word| action.contains(word));
            return match (has(&CHANGING_WORDS), has(&READING_WORDS)) {
                (true, _) => Self::Change(vec![path.into()]),
                (false, true) => Self::Read(path.into()),
                (false, false) => Self::Other,
            };
        }
        command.map_or(Self::Other, Self::Command)
    }
}

/// Why the result that has `piece` must outlast the others, if it holds the user's words or a skill's instructions.
pub(crate) fn pin(piece: &Piece) -> Pin {
    *piece.pin.get_or_init(|| find_pin(piece))
}

fn find_pin(piece: &Piece) -> Pin {
    let Some(tool) = piece.tool_name() else { return Pin::None };
    let own_name = tool.rsplit("__").next().unwrap_or_default().rsplit(['.', '/']).next().unwrap_or_default();
    let name = own_name.replace(['_', '-'], "").to_lowercase();
    let (has_users_words, reads_skill) = match &piece.kind {
        PieceKind::Result(result) => (
            is_refusal(result)
                || result.texts.iter().any(|(_, text)| find(text.raw(), MESSAGE_WHILE_WORKING).is_some()),
            result.call.arguments.is_some_and(|arguments| {
                let has = |name: &[u8]| find(arguments.raw(), name).is_some();
                arguments.raw().len() < 1000 && (has(b"/SKILL.md") || has(br"\SKILL.md"))
            }),
        ),
        _ => (false, false),
    };
    if has_users_words
        || SHORT_QUESTION_TOOLS.contains(&&*name)
        || QUESTION_TOOLS.iter().any(|end| name.ends_with(end))
    {
        Pin::UsersWords
    } else if reads_skill || name == "skill" || SKILL_TOOLS.iter().any(|end| name.ends_with(end)) {
        Pin::Exempt
    } else {
        Pin::None
    }
}

fn opening<'a>(result: &ResultText<'a>) -> &'a [u8] {
    let text = result.texts.first().and_then(|(_, text)| text.escaped()).unwrap_or_default();
    &text[..text.len().min(120)]
}

fn is_refusal(result: &ResultText) -> bool {
    REFUSALS.iter().any(|refusal| find(opening(result), refusal.as_bytes()).is_some())
}

/// Whether the call that `piece` is the result of did not read or change what it named.
pub(crate) fn has_failed(piece: &Piece) -> bool {
    let PieceKind::Result(result) = &piece.kind else { return false };
    is_refusal(result)
        || is_true(piece.block, "is_error")
        || FAILURES.iter().any(|start| opening(result).starts_with(start.as_bytes()))
        || result.texts.iter().any(|(_, output)| output.field("error").is_some())
}

/// `command` without the change of folder that agents put before each.
pub(crate) fn without_cd(command: &str) -> &str {
    let rest = command.trim().strip_prefix("cd ").and_then(|rest| rest.split_once(" && "));
    rest.map_or(command, |(_, rest)| rest).trim()
}

/// The results that a later one repeats or supersedes: by the same text, the same call, or a change to the file.
pub(crate) fn superseded(conversation: &Conversation) -> HashSet<Position> {
    let mut superseded = HashSet::new();
    let mut texts = HashSet::new();
    let mut calls = HashSet::new();
    let mut changed_files = HashSet::new();
    for (position, piece) in Vec::from_iter(conversation.all_pieces()).into_iter().rev() {
        let PieceKind::Result(result) = &piece.kind else { continue };
        let is_repeated = !texts.insert(Vec::from_iter(result.texts.iter().map(|(_, text)| text.raw())));
        // A call without arguments, such as for the next page, may give something new each time.
        let call = result.call.arguments.map(|arguments| (result.call.tool_name(), arguments.raw()));
        let is_called_again = call.is_some_and(|call| call.1.len() > br#""{}""#.len() && !calls.insert(call));
        let is_outdated = match Activity::of(&result.call) {
            Activity::Read(path) => changed_files.contains(&path),
            Activity::Change(paths) if !has_failed(piece) => {
                changed_files.extend(paths);
                false
            }
            _ => false,
        };
        if is_repeated || is_called_again || is_outdated {
            superseded.insert(position);
        }
    }
    superseded
}
