//! A plan to start from.

use std::fmt::Write;

use serde_json::Value;

use crate::sweep::arguments::{self, Suggested};

/// A plan for `tools`, to fill in. It can be run as it is: what is not safe or not complete is commented out.
pub(crate) fn template(tools: &[Value]) -> String {
    let mut plan = String::from(
        "# A plan for `freeboard sweep --plan FILE`. A call can also have:\n\
         #   expect = [\"text that the result must hold\"]\n\
         #   allow = [\"over_budget\"], or skip = true\n\
         #   max_tokens = 20000, max_chars = 80000 and timeout = \"90s\"\n\
         # An argument can come from an earlier result: id = { from = \"search\", jq = \".items[0].id\" }\n",
    );
    for tool in tools {
        let Suggested { arguments, missing } = arguments::from_schema(&tool["inputSchema"]);
        let unsafe_to_call =
            (tool["annotations"]["readOnlyHint"] != true).then(|| "It is not marked read-only.".to_owned());
        let incomplete = (!missing.is_empty())
            .then(|| format!("Fill in {}.", missing.join(", ").replace(char::is_control, " ")));
        let remarks = Vec::from_iter(unsafe_to_call.into_iter().chain(incomplete)).join(" ");
        let (remarks, mark) =
            if remarks.is_empty() { (remarks, "") } else { (format!("# {remarks}\n"), "# ") };
        let name = to_toml(&tool["name"]);
        write!(
            plan,
            "\n{remarks}{mark}[[call]]\n{mark}tool = {name}\n{mark}arguments = {}\n",
            to_toml(&arguments)
        )
        .ok();
    }
    plan
}

/// On one line. TOML has no null, so a member that is null is left out.
fn to_toml(value: &Value) -> String {
    let is_present = |value: &&Value| !value.is_null();
    match value {
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().filter(is_present).map(to_toml)).join(", "))
        }
        Value::Object(members) if members.is_empty() => "{}".into(),
        Value::Object(members) => {
            let is_bare = |key: &str| {
                !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            let written = |key: &str| if is_bare(key) { key.into() } else { to_toml(&key.into()) };
            let members = members
                .iter()
                .filter(|(_, member)| is_present(member))
                .map(|(key, member)| format!("{} = {}", written(key), to_toml(member)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string().replace('\u{7f}', "\\u007f"),
    }
}
