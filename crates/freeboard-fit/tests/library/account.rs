//! What the model is told of the work that went, and what is stored of it.

use crate::support::*;

const TOOLS: &[(&str, usize)] = &[("shell", 10), ("freeboard_read", 10)];

/// A Chat request with a turn for each tool, its arguments and its result.
fn run(calls: &[(&str, Value, String)], said: usize) -> Value {
    let mut history = turns(calls.len(), said, 0);
    for (turn, (_, _, result)) in history.iter_mut().zip(calls) {
        turn.results[0] = result.clone();
    }
    let mut body = request(Api::Chat, &history, TOOLS);
    for (number, (name, arguments, _)) in calls.iter().enumerate() {
        body["messages"][2 + 2 * number]["tool_calls"][0]["function"] =
            json!({"name": name, "arguments": arguments.to_string()});
    }
    body
}

fn filler(count: usize, size: usize) -> impl Iterator<Item = (&'static str, Value, String)> {
    (0..count).map(move |n| ("lookup", json!({"page": n}), words(&format!("Page {n}:"), size)))
}

fn searched_handle(sent: &Value) -> String {
    let whole = texts(sent).concat();
    let [_, after] = Vec::from_iter(whole.split("Search all that was removed"))[..] else {
        panic!("not one search")
    };
    after.split(r#""handle":""#).nth(1).unwrap()[..20].into()
}

#[test]
fn one_handle_leads_to_all_that_every_cut_removed_and_the_store_stays_linear() {
    for api in APIS {
        let fixture = Fixture::new(6000);
        let history = turns(120, 150, 400);
        let sent = (1..=120).map(|len| fixture.fit(&request(api, &history[..len], TOOLS))).last().unwrap();
        let transcript = String::from_utf8(fixture.archive.read(&searched_handle(&sent))).unwrap();
        for text in history.iter().flat_map(|turn| [&turn.assistant_text, &turn.results[0]]) {
            assert!(has(&sent, text) != transcript.contains(text), "{text:.20}");
        }
        let stored: usize = fixture.archive.content.lock().unwrap().values().map(Vec::len).sum();
        assert!(stored < request(api, &history, TOOLS).to_string().len() * 6 / 5);
    }
}

#[test]
fn a_result_whose_output_is_under_an_unknown_key_is_stored_whole() {
    let fixture = Fixture::new(6000);
    let history = turns(40, 150, 400);
    let body = request(Api::Gemini, &history, TOOLS).to_string().replace(r#""response":"#, r#""reply":"#);
    let sent = fixture.fit(&serde_json::from_str(&body).unwrap());
    let transcript = String::from_utf8(fixture.archive.read(&searched_handle(&sent))).unwrap();
    assert!(!has(&sent, "Result 0:") && transcript.contains(&json!(history[0].results[0]).to_string()));
}

#[test]
fn a_transcript_is_stored_again_once_it_has_been_evicted() {
    let fixture = Fixture::new(6000);
    let history = turns(40, 150, 400);
    let sent = (1..=40).map(|len| fixture.fit(&request(Api::Chat, &history[..len], TOOLS))).last().unwrap();
    fixture.archive.content.lock().unwrap().clear();
    assert_eq!(fixture.fit(&request(Api::Chat, &history, TOOLS)), sent);
    let transcript = String::from_utf8(fixture.archive.read(&searched_handle(&sent))).unwrap();
    assert!(history.iter().all(|turn| has(&sent, &turn.results[0]) || transcript.contains(&turn.results[0])));
}

#[test]
fn a_stub_says_what_it_held() {
    let log = |ending: &str| String::from_iter((0..300).map(|n| format!("test case_{n} ... ok\n"))) + ending;
    let rows = Value::from_iter((0..200).map(|id| json!({"id": id, "city": "Oslo"})));
    let results = [
        log("test result: ok. 300 passed; 0 failed\n"),
        log("error[E0308]: mismatched types\n"),
        rows.to_string(),
    ];
    let calls =
        Vec::from_iter(results.into_iter().map(|result| ("shell", json!({}), result)).chain(filler(9, 600)));
    let sent = Fixture::new(6000).fit(&run(&calls, 4));
    for (at, held) in [(3, "300 passed"), (5, "mismatched types"), (7, "200")] {
        let stub = sent["messages"][at]["content"].as_str().unwrap();
        assert!(
            stub.starts_with("[freeboard] Removed") && stub.contains(held) && stub.lines().count() == 1,
            "{stub}"
        );
    }
}

#[test]
fn the_index_lists_files_commands_and_names_as_our_account_in_a_tenth_of_the_budget() {
    let work = [
        ("Read", json!({"file_path": "src/ledger.rs"}), "fn close_books() {}".into()),
        ("Edit", json!({"file_path": "src/tax.rs", "new_string": "round_half_even(x)"}), "Done.".into()),
        ("Bash", json!({"command": "cargo test"}), "test result: FAILED. 3 passed; 1 failed".into()),
    ];
    let fixture = Fixture::new(12_000);
    let sent = fixture.fit(&run(&Vec::from_iter(work.into_iter().chain(filler(60, 4))), 300));
    let notice = texts(&sent).into_iter().find(|text| text.contains("index of the removed work")).unwrap();
    let index = &notice[notice.find("freeboard's index").unwrap()..];
    for expected in [
        "not the user's words",
        "Files changed: src/tax.rs",
        "Files read: src/ledger.rs",
        "$ cargo test → «test result: FAILED",
        "round_half_even",
        "close_books",
    ] {
        assert!(index.contains(expected), "{expected}: {index}");
    }

    let many = Vec::from_iter(
        (0..400).map(|n| ("Read", json!({"path": format!("src/part_{n}/mod.rs")}), format!("fn step_{n}()"))),
    );
    let sent = fixture.fit(&run(&many, 60));
    let notice = texts(&sent).into_iter().find(|text| text.contains("index of the removed work")).unwrap();
    assert!((600..1200).contains(&min_tokens(&json!(notice[notice.find("freeboard's index").unwrap()..]))));
}

#[test]
fn a_result_that_a_later_one_supersedes_goes_before_an_older_one() {
    let file = |version| ("Read", json!({"file_path": "a.rs"}), words(&format!("Version {version}:"), 2400));
    let calls = Vec::from_iter(filler(1, 1500).chain((0..5).map(file)));
    let sent = Fixture::new(12_000).fit(&run(&calls, 4));
    assert!(has(&sent, &calls[0].2) && has(&sent, &calls[5].2) && !has(&sent, &calls[1].2));
}

#[test]
fn the_arguments_of_a_tool_that_may_not_be_stored_are_not_stored() {
    let mut fixture = Fixture::new(6000);
    let private = freeboard_engine::Policy { is_stored: false, ..freeboard_tokens::Budget::default().into() };
    fixture.fitter.settings.policies.tools.insert("vault".into(), private);
    let secret = [("vault", json!({"command": "get hunter_two.key"}), words("swordfish_key", 500))];
    let sent = fixture.fit(&run(&Vec::from_iter(secret.into_iter().chain(filler(60, 4))), 300));
    let (content, records) =
        (fixture.archive.content.lock().unwrap(), fixture.archive.records.lock().unwrap());
    let stored = String::from_iter(
        content.values().chain(records.values()).map(|bytes| String::from_utf8_lossy(bytes)),
    );
    assert!(!has(&sent, "hunter_two") && !stored.contains("hunter_two") && !stored.contains("swordfish"));
}

#[test]
fn a_stub_looks_through_an_agents_wrapper_and_takes_no_quoted_run_for_a_verdict() {
    let noise = words("Compiling", 500);
    let blocks =
        json!([{"type": "text", "text": Value::from_iter((0..300).map(|id| json!({"id": id}))).to_string()}]);
    let cases = [
        (
            format!(
                "<returncode>1</returncode>\n<output>\n{noise}\nTraceback (most recent call last):\n  File \"a.py\", line 1\nBad: zone\n</output>"
            ),
            "exit status 1",
            "Bad: zone",
        ),
        (
            json!({"stdout": noise, "stderr": "out of memory", "exit_code": 137}).to_string(),
            "exit status 137",
            "out of memory",
        ),
        (format!("Chunk ID: a\nProcess exited with code 0\nOutput:\n{noise}"), "exit status 0", "Compiling"),
        (blocks.to_string(), "300 items", "id"),
        (
            format!("id,name\n{}... [9000 lines truncated] ...\n", "1,tide and wind\n".repeat(200)),
            "a fragment",
            "id,name",
        ),
    ];
    let readme =
        ("Read", json!({"path": "README.md"}), format!("{noise}\n===== 2 failed, 3 passed in 0.1s =====\n"));
    let calls = cases.iter().map(|(result, ..)| ("shell", json!({}), result.clone()));
    let sent = Fixture::new(6000).fit(&run(&Vec::from_iter(calls.chain([readme]).chain(filler(9, 600))), 4));
    let stub = |at: usize| sent["messages"][3 + 2 * at]["content"].as_str().unwrap().lines().next().unwrap();
    for (at, (_, first, second)) in cases.iter().enumerate() {
        assert!(stub(at).contains(first) && stub(at).contains(second), "{}", stub(at));
    }
    assert!(stub(5).starts_with("[freeboard]") && !stub(5).contains("failed"), "{}", stub(5));
}

#[test]
fn the_index_lists_only_what_happened() {
    let patch = "*** Begin Patch\n*** Update File: src/tax.rs\n*** End Patch";
    let work = [
        ("Edit", json!({"file_path": "never"}), "<tool_use_error>No match.</tool_use_error>".into()),
        ("shell", json!({"command": ["apply_patch", patch]}), "Done.".into()),
        ("shell", json!({"command": format!("cd /{} && make check", "long/".repeat(30))}), "ok".into()),
    ];
    let sent = Fixture::new(12_000).fit(&run(&Vec::from_iter(work.into_iter().chain(filler(60, 4))), 300));
    assert!(has(&sent, "Files changed: src/tax.rs\n") && has(&sent, "$ make check →"));
}

#[test]
fn the_newest_search_also_reaches_what_a_later_view_has_left_out() {
    let fixture = Fixture::new(12_000);
    let mut history = turns(15, 4, 1000);
    history[14].results[0] = format!("{}needle_name{}", words("Large", 9000), words("", 9000));
    let before = fixture.fit(&request(Api::Chat, &history[..14], TOOLS));
    let sent = fixture.fit(&request(Api::Chat, &history, TOOLS));
    let transcript =
        String::from_utf8(fixture.archive.read(&searched_handle(items(&sent).last().unwrap()))).unwrap();
    assert!(
        items(&sent).starts_with(items(&before))
            && transcript.contains("needle_name")
            && transcript.contains("Result 0:")
    );
}
