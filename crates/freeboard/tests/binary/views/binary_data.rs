//! Views of binary data and base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::support::{Home, StdioProxy, assert_contains};

#[test]
fn base64_and_binary_are_described_and_not_shown() {
    let file = [
        &b"%PDF-1.7\n"[..],
        &(0..60_000u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 13) as u8).collect::<Vec<_>>(),
    ]
    .concat();
    let base64 = STANDARD.encode(&file);
    let wrapped =
        base64.as_bytes().chunks(76).map(|line| str::from_utf8(line).unwrap()).collect::<Vec<_>>().join("\n");
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for text in [
        base64.clone(),
        format!("Attached:\n{wrapped}\nRegards\n"),
        format!("url=data:application/pdf;base64,{base64} ends here"),
        json!({"name": "a.pdf", "content": wrapped}).to_string(),
        json!(wrapped.split_inclusive('\n').collect::<Vec<_>>()).to_string(),
        json!([{"data": base64}, {"data": base64}]).to_string(),
        format!("<mail><part>{base64}</part></mail>"),
    ] {
        let notice = proxy
            .call_returning_text(&text)
            .assert_capped()
            .assert_says(&["base64", "of a PDF document"])
            .notice;
        assert!(!notice.contains(&base64[..24]) && notice.len() < 1500, "{notice}");
    }
    let shown = Home::new().run(&["cap"], &file).assert_success().stdout;
    assert_contains(&shown, &["60,009 bytes", "It is a PDF document"]);
    assert!(!shown.contains('\u{fffd}'));
}
