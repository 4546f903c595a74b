//! `freeboard count`.

use crate::support::{Home, orders, tokens};

#[test]
fn count_prints_one_number() {
    let home = Home::new();
    let text = orders(50).to_string() + "日本語 <|endoftext|>";
    home.write("text", &text);
    assert_eq!(home.run(&["count", "text"], "").stdout, format!("{}\n", tokens(&text)));
    assert_eq!(
        home.run(&["count", "--tokenizer", "cl100k"], &text).stdout,
        format!("{}\n", tiktoken_rs::cl100k_base_singleton().count_ordinary(&text))
    );
    assert_eq!(home.run(&["count", "--tokenizer", "chars", "-"], "né").stdout, "2\n");
    home.run(&["count", "absent"], "").assert_usage_error(&["cannot read absent"]);
}
