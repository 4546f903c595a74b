//! The library's `Fitter` and `Capper` together, as the packages for other languages use them.

use freeboard::cap::{Capper, Query};
use freeboard::fit::{FitError, Fitted, Fitter, ResponseState, Source};
use freeboard::{Store, Tokenizer, ToolPolicy};
use serde_json::{Value, json};

use super::{items, overflow_error};
use crate::support::{Home, chat_request, dialogue_request, numbered_lines};

fn store_and_capper(home: &Home) -> (Store, Capper) {
    let store = Store::new(home.path("store"));
    (store.clone(), Capper::with_store(store).jq_program(env!("CARGO_BIN_EXE_freeboard")))
}

fn body_of(fitted: &Fitted) -> Value {
    serde_json::from_slice(fitted.body()).unwrap()
}

#[test]
fn a_capped_result_is_queried_by_its_handle_and_tools_have_rules() {
    let home = Home::new();
    let capper = store_and_capper(&home).1;
    let capper = capper
        .tool("raw", ToolPolicy::default().exempt(true))
        .tool("vault", ToolPolicy::default().stored(false));
    let rows = Value::from_iter(0..30_000).to_string();
    let capped = capper.cap_result("list", rows.as_bytes()).unwrap();
    let handle = capped.handle().unwrap();
    assert_eq!(capper.query(handle, &Query::default().jq("add")).unwrap(), ["449985000"]);
    assert_eq!(capper.read_raw(handle).unwrap(), rows.as_bytes());
    assert!(
        capper
            .query(handle, &Query::default().lines(0..=3))
            .unwrap_err()
            .to_string()
            .contains("counted from 1")
    );
    assert_eq!(capper.cap_result("raw", rows.as_bytes()), None);
    assert_eq!(capper.cap_result("vault", rows.as_bytes()).unwrap().handle(), None);
}

#[test]
fn the_jq_child_refuses_a_protocol_that_it_does_not_know() {
    assert_eq!(Home::new().run(&["__jq", "2"], "").status, Some(12));
}

#[test]
fn the_cut_by_position_gives_the_same_messages_as_the_body() {
    let home = Home::new();
    let mut with_parts = chat_request("gpt-4o", 30);
    with_parts["messages"][60]["content"] =
        json!([{"type": "text", "text": numbered_lines(9000)}, {"type": "text", "text": "End."}]);
    for request in [chat_request("gpt-4o", 200), dialogue_request(40), with_parts] {
        let bytes = request.to_string();
        let fitted = Fitter::new(home.path("store")).window(8000).fit(bytes.as_bytes()).unwrap();
        let text_of = |source: &Source| match source {
            Source::Message { index, edits, .. } => match &edits[..] {
                [] => request["messages"][index]["content"].as_str().unwrap_or_default().to_owned(),
                [only] if only.path.is_empty() => only.text.clone().unwrap(),
                [first, second] if first.path == [0] && second.path == [1] && second.text.is_none() => {
                    first.text.clone().unwrap()
                }
                _ => panic!("{edits:?}"),
            },
            Source::Notice { text, .. } => text.clone(),
            _ => panic!("{source:?}"),
        };
        let applied = fitted
            .messages()
            .iter()
            .map(|sent| Vec::from_iter(sent.sources.iter().map(text_of)).join("\n\n"));
        let body = body_of(&fitted);
        let sent = items(&body["messages"]).iter().map(|message| {
            message["content"].as_str().or(message["content"][0]["text"].as_str()).unwrap_or_default()
        });
        assert!(fitted.is_changed() && applied.eq(sent));
    }
}

#[test]
fn an_unknown_window_is_learnt_from_a_retry_that_is_answered_and_for_that_host_alone() {
    let home = Home::new();
    let fitter = Fitter::new(home.path("store")).strict(false);
    let request = chat_request("house-model", 30).to_string();
    let fit = |host: &str| {
        fitter.fit_for_url(&format!("http://me:key@{host}/v1/chat/completions"), request.as_bytes()).unwrap()
    };
    let mut first = fit("small");
    let error = overflow_error(20_000, 8000);
    assert!(!first.is_changed() && first.read_response(400, error.as_bytes()) == ResponseState::Overflow);
    assert!(fitter.retry(&first, 429, b"Too many requests").is_none());
    let second = fitter.retry(&first, 400, error.as_bytes()).unwrap();
    assert_eq!((second.report().window, fit("small").report().window), (Some(8000), None));
    fitter.record_usage(&second, None);
    assert_eq!([fit("small"), fit("large")].map(|fitted| fitted.report().window), [Some(8000), None]);
    let listed = home.run(&["store", "limits"], "").stdout;
    assert!(listed.contains("house-model") && !listed.contains("key@"), "{listed}");
}

#[test]
fn the_providers_count_corrects_the_estimate_and_a_refusal_has_its_numbers() {
    let home = Home::new();
    let fitter = Fitter::new(home.path("store")).window(100_000).tokenizer(Tokenizer::Cl100k);
    let request = chat_request("house-model", 10).to_string();
    let first = fitter.fit(request.as_bytes()).unwrap();
    fitter.record_usage(&first, Some(2 * first.report().tokens));
    let corrected = fitter.fit(request.as_bytes()).unwrap().report().tokens;
    assert_eq!(corrected * 100 / first.report().tokens, 202, "with a margin of 1%");

    let huge = json!({"model": "gpt-4o", "messages": [{"role": "system", "content": numbered_lines(9000)}]})
        .to_string();
    let refused = Fitter::new(home.path("store")).window(8000).reserve(1000).fit(huge.as_bytes());
    assert!(matches!(refused, Err(FitError::TooLarge { tokens: 30_000.., budget: Some(7000), .. })));
}

#[test]
fn the_read_tool_is_offered_and_answered_for_an_application_that_does_not_know_it() {
    let home = Home::new();
    let (store, capper) = store_and_capper(&home);
    let fitter = Fitter::with_store(store).cap_results(&capper).offer_read_tool(&capper);
    let fit = |request: &Value| body_of(&fitter.fit(request.to_string().as_bytes()).unwrap());
    let mut request = chat_request("gpt-4o", 2);
    request["messages"][2]["content"] = Value::from_iter(0..30_000).to_string().into();
    let sent = fit(&request);
    assert_eq!(sent["tools"][1]["function"]["name"], "freeboard_read");
    let handle =
        &sent["messages"][2]["content"].as_str().unwrap().split_once(r#""handle":""#).unwrap().1[..20];
    let arguments = json!({"handle": handle, "jq": "add"}).to_string();
    request["messages"][3]["tool_calls"][0]["function"] =
        json!({"name": "freeboard_read", "arguments": arguments});
    request["messages"][4]["content"] = "No such tool.".into();
    assert_eq!(fit(&request)["messages"][4]["content"], "449985000");
    assert_eq!(fit(&dialogue_request(1)), dialogue_request(1));
}
