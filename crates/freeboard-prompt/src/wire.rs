//! A rendered prompt in each provider's JSON.

use serde_json::{Value, json};

use crate::breaks::is_space;
use crate::{Message, Part, Rendered, Role, Tool};

/// Anthropic refuses a request with more.
const MAX_BREAKPOINTS: usize = 4;

impl Rendered {
    /// The body of a Chat Completions request, with the tools and the reply's limit. OpenAI caches by itself, so
    /// breakpoints are left out.
    pub fn to_openai(&self, model: &str) -> Value {
        let messages = Vec::from_iter(self.messages.iter().map(openai_message));
        self.request(json!({"model": model, "messages": messages}), "max_completion_tokens", openai_tool)
    }

    /// The body of a Messages request, with the tools and the reply's limit. System messages go into `system`,
    /// neighbours of one role become one message, and the last four breakpoints are kept.
    pub fn to_anthropic(&self, model: &str) -> Value {
        let breakpoints = self.messages.iter().flat_map(|message| &message.parts);
        let mut breakpoints_left = breakpoints.filter(|part| **part == Part::CacheBreakpoint).count();
        let mut system = Vec::new();
        let mut turns = Vec::<(&str, Vec<Value>)>::new();
        for message in &self.messages {
            let (blocks, ends_prefix_before) = anthropic_blocks(message, &mut breakpoints_left);
            let before = turns.last_mut().filter(|_| message.role != Role::System);
            if ends_prefix_before {
                mark_last(before.map_or(&mut system, |(_, blocks)| blocks));
            }
            let role = if message.role == Role::Assistant { "assistant" } else { "user" };
            match turns.last_mut() {
                _ if message.role == Role::System => system.extend(blocks),
                Some((last, earlier)) if *last == role => earlier.extend(blocks),
                _ => turns.push((role, blocks)),
            }
        }
        let messages = turns.into_iter().map(|(role, content)| json!({"role": role, "content": content}));
        let mut body = json!({"model": model, "messages": Vec::from_iter(messages)});
        if !system.is_empty() {
            body["system"] = system.into();
        }
        let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema});
        self.request(body, "max_tokens", tool)
    }

    fn request(&self, mut body: Value, reply_key: &str, tool: fn(&Tool) -> Value) -> Value {
        if self.window.reply > 0 {
            body[reply_key] = self.window.reply.into();
        }
        if !self.window.tools.is_empty() {
            body["tools"] = self.window.tools.iter().map(tool).collect();
        }
        body
    }
}

pub(crate) fn openai_tool(tool: &Tool) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    json!({"type": "function", "function": function})
}

fn openai_message(message: &Message) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::Image(url) => Some(json!({"type": "image_url", "image_url": {"url": url}})),
        Part::Document(base64) => {
            let data = format!("data:application/pdf;base64,{base64}");
            Some(json!({"type": "file", "file": {"filename": "document.pdf", "file_data": data}}))
        }
        Part::Opaque(block) => Some(block.clone()),
        Part::CacheBreakpoint => None,
    };
    let parts = Vec::from_iter(message.parts.iter().filter_map(part));
    // Text on both sides of a breakpoint was counted as two parts, so it is sent as two.
    let content = match (parts.len(), message.parts.iter().find_map(Part::as_text)) {
        (0, _) if !message.tool_calls.is_empty() => Value::Null,
        (0, _) => "".into(),
        (1, Some(text)) => text.into(),
        _ => parts.into(),
    };
    let mut out = json!({"role": message.role.as_str(), "content": content});
    for (key, value) in [("name", &message.speaker), ("tool_call_id", &message.tool_call_id)] {
        if let Some(value) = value {
            out[key] = value.as_str().into();
        }
    }
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().map(|call| {
            json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
        });
        out["tool_calls"] = calls.collect();
    }
    out
}

/// A message's blocks, and whether a breakpoint comes before the first. `breakpoints_left` counts down the breakpoints.
fn anthropic_blocks(message: &Message, breakpoints_left: &mut usize) -> (Vec<Value>, bool) {
    let mut blocks = Vec::new();
    let mut marked_after = Vec::new();
    for part in &message.parts {
        match part {
            // Anthropic refuses a block of white space.
            Part::Text(text) if text.chars().all(is_space) => {}
            Part::Text(text) => blocks.push(json!({"type": "text", "text": text})),
            Part::Image(url) => blocks.push(json!({"type": "image", "source": anthropic_source(url)})),
            Part::Document(base64) => {
                let source = json!({"type": "base64", "media_type": "application/pdf", "data": base64});
                blocks.push(json!({"type": "document", "source": source}));
            }
            Part::Opaque(block) => blocks.push(block.clone()),
            Part::CacheBreakpoint => {
                *breakpoints_left -= 1;
                if *breakpoints_left < MAX_BREAKPOINTS {
                    marked_after.push(blocks.len());
                }
            }
        }
    }
    if let Some(id) = &message.tool_call_id {
        // Only a whole result can be marked.
        let mut result = vec![json!({"type": "tool_result", "tool_use_id": id, "content": blocks})];
        if !marked_after.is_empty() {
            mark_last(&mut result);
        }
        return (result, false);
    }
    let content_len = blocks.len();
    blocks.extend(message.tool_calls.iter().map(|call| {
        let parsed = serde_json::from_str(&call.arguments).ok().filter(Value::is_object);
        let as_text = || {
            if call.arguments.trim().is_empty() { json!({}) } else { json!({"arguments": call.arguments}) }
        };
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": parsed.unwrap_or_else(as_text)})
    }));
    // A breakpoint at the end of a message covers its calls too.
    let ends = Vec::from_iter(
        marked_after.into_iter().map(|end| if end == content_len { blocks.len() } else { end }),
    );
    for &end in &ends {
        mark_last(&mut blocks[..end]);
    }
    (blocks, ends.contains(&0))
}

fn mark_last(blocks: &mut [Value]) {
    if let Some(Value::Object(block)) = blocks.last_mut() {
        block.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}

fn anthropic_source(url: &str) -> Value {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => json!({"type": "base64", "media_type": media_type, "data": data}),
        None => json!({"type": "url", "url": url}),
    }
}
