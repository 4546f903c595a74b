use freeboard_tokens::{Budget, Tokenizer};
use freeboard_view::{Part, Query, StorageStatus};

use crate::support::{assert_has, first_view, lines, part, view_of};

/// A text of each shape, with what its first view calls it.
fn samples() -> Vec<(String, &'static str)> {
    let record = |id: usize| format!(r#"{{"id":{id},"name":"item {id}"}}"#);
    let hunk = |id: usize| format!("--- a/f{id}.txt\n+++ b/f{id}.txt\n@@ -1 +1 @@\n-old\n+new");
    vec![
        (format!("[{}]", Vec::from_iter((0..3000).map(record)).join(",")), "array of 3,000 objects"),
        (lines(3000, record), "JSON Lines: jq sees an array of 3,000 records"),
        ("id,amount\n".to_owned() + &lines(9000, |id| format!("{id},{}", id % 7)), "table of 9,000 rows"),
        (lines(3000, |id| format!("- id: {id}\n  name: item")), "It is YAML"),
        (
            format!("<all>\n{}</all>", lines(3000, |id| format!("<item id=\"{id}\"/>"))),
            "XML with 3,001 elements",
        ),
        (format!("<html>{}", lines(3000, |id| format!("<h2>Part {id}</h2><p>Text</p>"))), "It is HTML"),
        (lines(3000, |id| format!("## Part {id}\n\nSome words.\n")), "Markdown with 3,000 headings"),
        (lines(3000, |id| format!("fn f{id}() {{\n    run();\n}}")), "source code, with 3,000 definitions"),
        (lines(900, hunk), "diff of 900 files"),
        ("Some words, and then some more. ".repeat(3000), "its start and its end"),
    ]
}

#[test]
fn each_shape_is_told_from_its_content() {
    for (text, shape) in samples() {
        assert_has(&first_view(text), &[shape, "freeboard_read {\"handle\":\"HANDLE\""]);
    }
}

#[test]
fn a_first_view_fits_any_budget_stored_or_not() {
    for (text, shape) in samples() {
        for max_tokens in [200, 450, 3000] {
            let budget = Budget::new(max_tokens, max_tokens * 4, Tokenizer::default()).unwrap();
            let unstored =
                Part { storage: StorageStatus::NotStored("no disk".into()), ..part(text.as_bytes()) };
            for part in [part(text.as_bytes()), unstored] {
                let view = view_of(&part, &Query::default(), &budget).unwrap();
                let texts = Vec::from_iter(view.texts());
                assert!(budget.holds(&texts), "{shape} in {max_tokens} tokens");
                assert_eq!(texts[0].contains("HANDLE"), part.storage.handle().is_some(), "{}", texts[0]);
            }
        }
    }
}

#[test]
fn utf16_is_shown_as_utf8() {
    let text = lines(3000, |id| format!("## Café {id}\n\nSome words.\n"));
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_has(&first_view(utf16), &["## Café 0", "stored as UTF-16"]);
}

#[test]
fn output_in_an_agents_frame_gets_no_figure_that_the_frame_makes_false() {
    let file = |number| {
        format!(
            "diff --git a/f{number} b/f{number}\n--- a/f{number}\n+++ b/f{number}\n@@ -0,0 +1,3000 @@\n{}",
            lines(3000, |line| format!("+line {line}"))
        )
    };
    let diff = String::from_iter((0..3).map(file));
    assert_has(&first_view(&diff), &["diff of 3 files"]);
    let tail = &diff[diff.len() / 2..];
    let truncated = [
        format!("...output truncated...\n\nFull output saved to: /tmp/a\n\n{tail}"),
        format!(
            "Output too large. Showing first 8,000 and last 32,000 characters. For full output see: /tmp/a\n{tail}"
        ),
        format!(
            "Chunk ID: 1\nWall time: 0 seconds\nOutput:\nWarning: truncated output (original token count: 9)\n{tail}"
        ),
    ];
    for text in truncated {
        let view = first_view(text);
        assert!(view.contains("this is a fragment") && !view.contains("diff of"), "{view}");
    }
    assert!(
        !first_view(format!("<untrusted_context>\nOutput: {diff}</untrusted_context>")).contains("It is")
    );

    let numbered = lines(3000, |line| format!("{line}: 12:00:00 INFO served <a> in 3 ms"));
    let view = first_view(format!("<path>/a.log</path>\n<type>file</type>\n<content>\n{numbered}</content>"));
    assert!(view.contains("verbatim") && !view.contains("XML"), "{view}");
}
