//! The limits on results, queries, the store and sweeps, each tried on both sides.

use serde_json::{Value, json};

use super::capped::*;
use crate::support::*;

#[test]
fn the_least_budget_is_taken_and_one_less_is_refused() {
    let home = Home::new();
    for (flags, least) in [
        (&["--max-tokens"][..], 200),
        (&["--tokenizer", "chars", "--max-tokens"], 800),
        (&["--max-chars"], 800),
        (&["--max-bytes"], 2000),
        (&["--max-lines"], 200),
    ] {
        let cap = |most: usize| run(&home, &[&["cap"], flags, &[most.to_string().as_str()]].concat(), "hi");
        assert_eq!(cap(least).succeeded().stdout, "hi");
        cap(least - 1).refused(&[&format!("the least is {least}")]);
    }
}

#[test]
fn a_result_at_its_budget_passes_and_one_unit_more_gets_a_view() {
    let home = Home::new();
    for (flags, at, more, limit) in [
        (&[][..], of_tokens(10_000), " a", "(10,001 tokens); the limit is 10,000 tokens"),
        (&[], " ".repeat(40_000), " ", "40,001 characters"),
        (&["--max-bytes", "2000"], "é".repeat(1000), "a", "2,000 bytes"),
        (&["--max-lines", "200"], "a\n".repeat(199) + "a", "\na", "the limit is 200 lines"),
        // A client that splits at line breaks finds one more line after the last.
        (&["--max-lines", "200"], "a\n".repeat(199) + "a", "\n", "the limit is 200 lines"),
    ] {
        let cap = |text: &str| run(&home, &[&["cap"], flags].concat(), text).succeeded();
        assert_eq!(cap(&at).stdout, at);
        assert_has(&cap(&(at + more)).stdout, &["[freeboard]", limit]);
    }
}

#[test]
fn tokens_are_counted_exactly_up_to_64_kib() {
    let lines = numbered_lines(5000);
    assert_eq!(tokens(&lines[..65_536]), 24_917);
    said_up_to(65_536, "(24,917 tokens)", |len| lines[..len].into());
}

#[test]
fn an_image_at_its_limits_passes_and_one_pixel_or_byte_more_is_scaled() {
    let home = Home::new();
    let mut proxy = start_proxy(&home);
    for (at, over, words) in [
        (png(2000, 1, 0), png(2001, 1, 0), "scaled down to 2000×1"),
        (png(1, 2000, 0), png(1, 2001, 0), "scaled down to 1×2000"),
        (png(9, 9, 3_500_000), png(9, 9, 3_500_001), "3,500,001 bytes, was scaled down"),
    ] {
        let at = image_result(&at);
        assert!(proxy.call(&at).value == at, "changed below {words:?}");
        let scaled = proxy.call(&image_result(&over)).says(&[words]);
        assert!(scaled.value["content"][1]["data"].as_str().unwrap().len() < 10_000);
    }
}

#[test]
fn links_stay_blocks_up_to_a_fifth_of_the_budget() {
    let home = Home::new();
    let mut proxy = start_proxy(&home);
    for (len, stays) in [(8000, true), (8001, false)] {
        let link = filled(r#"{"type":"resource_link","name":"a","uri":"file:///"#, "_", r#""}"#, len);
        let link: Value = serde_json::from_str(&link).unwrap();
        let view = proxy.call(&json!({"content": [text_block(&numbered_lines(3000)), link]})).capped();
        assert_eq!(view.value["content"].as_array().unwrap().contains(&link), stays, "{len}");
    }
}

#[test]
fn a_sum_is_given_up_to_four_decimals() {
    let others = String::from_iter((1..3000).map(|id| format!(r#",{{"id":{id},"amount":{}}}"#, id % 100)));
    let rows = |decimals: usize| format!(r#"[{{"id":0,"amount":0.{:0decimals$}}}{others}]"#, 1);
    said_up_to(4, ", sum ", rows);
    assert_has(&run(&Home::new(), &["cap"], rows(4)).stdout, &["sum 148,500.0001 "]);
}

#[test]
fn the_context_of_a_match_narrows_after_three_matches_and_ends_after_twelve() {
    let home = Home::new();
    for (matches, context) in [(3, 3), (4, 1), (12, 1), (13, 0)] {
        let text = ("straw\n".repeat(50) + "needle\n").repeat(matches) + &"straw\n".repeat(9000);
        let view = run(&home, &["cap"], text);
        let found = run(&home, &["read", view.handle(), "--grep", "needle"], "").succeeded().stdout;
        assert_eq!(found.matches("- straw").count(), matches * context * 2, "{found}");
    }
}

#[test]
fn a_filter_may_give_16_mib_and_twice_its_input() {
    let (home, input) = (Home::new(), Value::from_iter(0..20_000).to_string());
    let (view, limit) = (run(&home, &["cap"], &input), (16 << 20) + 2 * input.len());
    let give = |len: usize| run(&home, &["read", view.handle(), "--jq", &format!(r#""x" * {len}"#)], "");
    assert_has(&give(limit - 10).succeeded().stdout, &["xxxx"]);
    give(limit + 1).refused(&["16 MiB of output"]);
}

#[cfg(unix)]
#[test]
fn a_result_is_kept_if_it_fits_beside_the_stores_own_files() {
    // Those take 36 KiB of this store, give or take what the file system spends on a folder.
    for (kib, is_kept) in [(360, true), (369, false)] {
        let (home, text) = (Home::new(), filled("", "a line of words\n", "", kib << 10));
        let view = run(&home, &["cap", "--store-max-size", "400KiB"], &text).succeeded();
        assert_eq!(view.stdout.contains("larger than the store"), !is_kept, "{kib}");
        assert!(home.store_bytes() <= 400 << 10);
        assert!(!is_kept || home.raw(view.handle()) == text.as_bytes());
    }
}

/// The report on a server whose one tool returns `text`.
fn sweep(home: &Home, flags: &[&str], text: String) -> String {
    sweep_of(home, flags, text_result(&text))
}

fn sweep_of(home: &Home, flags: &[&str], result: Value) -> String {
    let server = Server::start(vec![log_tool()], move |_, _| result.clone());
    run(home, &[&["sweep", "--format", "json"], flags, &server.command()].concat(), "").stdout
}

#[test]
fn a_sweep_names_three_fields_which_are_the_structured_contents_if_that_is_over_twice_the_text() {
    let field = of_tokens(50);
    let text = json!({"a": field, "b": field, "c": field, "d": field}).to_string();
    for (len, paths) in [(2 * text.len(), &[".a", ".b", ".c"][..]), (2 * text.len() + 1, &[".data"])] {
        let result = json!({"content": [text_block(&text)], "structuredContent": structured(len)});
        let report: Value = serde_json::from_str(&sweep_of(&Home::new(), &[], result)).unwrap();
        let heaviest = report["tools"][0]["heaviest"].as_array().unwrap();
        assert_eq!(Vec::from_iter(heaviest.iter().map(|field| field["path"].as_str().unwrap())), paths);
    }
}

#[test]
fn a_sweep_finds_what_is_just_over_each_threshold_and_nothing_at_it() {
    let home = Home::new();
    home.write("then.json", sweep(&home, &[], of_tokens(1000)));
    home.write("tokens.toml", "[[call]]\ntool = 'log'\nmax_tokens = 6000");
    home.write("chars.toml", "[[call]]\ntool = 'log'\nmax_chars = 50000");
    let torn = |remarks: usize| "A remark.\n".repeat(remarks) + r#"{"rows": [{"id": 1}, {"name": "pe"#;
    let (wide, dense) = (filled("a", " ", "", 48_000), of_tokens(20_000) + &"1a".repeat(2500));
    for (flags, clean, found, kind) in [
        (&["--baseline", "then.json"][..], of_tokens(1110), of_tokens(1111), "grew"),
        (&[], torn(4), torn(3), "invalid_json"),
        (&["--plan", "tokens.toml"], wide.clone(), wide + " ", "over_budget"),
        (&["--plan", "chars.toml"], dense.clone(), dense + "1", "over_budget"),
    ] {
        let findings = |text: String| {
            let mut report: Value = serde_json::from_str(&sweep(&home, flags, text)).unwrap();
            report["tools"][0]["findings"].take()
        };
        assert_eq!(findings(clean), json!([]), "{flags:?}");
        assert_eq!(findings(found)[0]["kind"], kind, "{flags:?}");
    }
}

#[test]
fn structured_content_grew_if_it_is_over_a_tenth_and_ten_tokens_larger_and_over_twice_the_text() {
    let home = Home::new();
    let result = |text: usize, whole: usize| {
        // The object around the string takes four tokens.
        let object = json!({"data": of_tokens(whole - 4)});
        json!({"content": [text_block(&of_tokens(text))], "structuredContent": object})
    };
    home.write("then.json", sweep_of(&home, &[], result(600, 1000)));
    for (text, most) in [(10, 1110), (600, 1200)] {
        let findings = |whole: usize| {
            let report = sweep_of(&home, &["--baseline", "then.json"], result(text, whole));
            serde_json::from_str::<Value>(&report).unwrap()["tools"][0]["findings"].take()
        };
        let detail = format!("the structured content, from 1000 to {} tokens", most + 1);
        assert_eq!(findings(most), json!([]));
        assert_eq!(findings(most + 1), json!([{"kind": "grew", "detail": detail}]));
    }
}
