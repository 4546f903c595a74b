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
