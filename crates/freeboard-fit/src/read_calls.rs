//! Offers the read tool and answers its calls, for an application that knows nothing of it.

use freeboard_engine::read_tool;
use freeboard_json::{Json, Kind, Splice};
use freeboard_view::READ_TOOL;

use crate::conversation::{Conversation, HistoryMode, PieceKind};
use crate::providers::Provider;

/// The request with the tool, and with what `answer` gives in the place of whatever the application said to its calls.
pub(crate) fn offer_and_answer(
    provider: &dyn Provider,
    conversation: &Conversation,
    answer: &dyn Fn(&[u8]) -> String,
) -> Option<Vec<u8>> {
    // An application without tools has no loop in which the model could call one.
    let tools = conversation.root.field("tools").filter(|tools| tools.items().next().is_some())?;
    // With the history on the server, a result comes without the call that it would have to answer.
    if conversation.read_tool().is_some() || conversation.history_mode == HistoryMode::NewItemsOnly {
        return None;
    }
    let definition = read_tool::definition();
    let definition = Json::parse(definition.as_bytes()).ok()?;
    let [description, schema] =
        ["description", "inputSchema"].map(|key| str::from_utf8(definition.root().get(key)?.raw()).ok());
    let mut splice = Splice::new(conversation.root);
    splice.push(
        tools,
        provider
            .tool_definition(&format!(r#""name":"{READ_TOOL}","description":{}"#, description?), schema?)?,
    );
    for (_, piece) in conversation.all_pieces() {
        let PieceKind::Result(result) = &piece.kind else { continue };
        let Some((&(first, output), rest)) =
            result.texts.split_first().filter(|_| result.call.tool_name() == READ_TOOL)
        else {
            continue;
        };
        splice.replace(output, provider.tool_output(output, &answer(&result.call.arguments())));
        if let Some(list) = result.list.filter(|list| !rest.is_empty() && list.kind() == Kind::Array) {
            splice.retain(list, |block| block.span() == first.span());
        }
        if let Some(is_error) = piece.block.get("is_error") {
            splice.replace(is_error, "false");
        }
    }
    Some(splice.finish())
}
