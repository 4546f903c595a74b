//! The steps of a cut, and its record.

use freeboard_engine::Policy;
use freeboard_tokens::{Budget, Tokenizer};

use crate::support::*;

const TOOLS: &[(&str, usize)] = &[("shell", 10), ("fb_freeboard_read", 10)];

fn unstored() -> Policy {
    Policy { is_stored: false, ..Budget::default().into() }
}

#[test]
fn old_results_go_first_and_only_down_to_the_low_water_mark() {
    for api in APIS {
        let fixture = Fixture::new(12_000);
        let (sent, fitted) = fixture.try_fit(&request(api, &turns(14, 4, 1000), TOOLS), None);
        assert!(
            !has(&sent, &words("Result 0:", 1000))
                && has(&sent, &words("Result 12:", 1000))
                && has(&sent, "Step 0:")
        );
        assert!(
            (5000..7200).contains(&fitted.report.tokens) && fitted.report.turns == 0,
            "{}",
            fitted.report
        );
    }
}

#[test]
fn one_huge_result_does_not_wipe_the_history() {
    let mut history = turns(8, 4, 1000);
    history[7].results[0] = words("Giant:", 90_000);
    let (sent, fitted) = Fixture::new(12_000).try_fit(&request(Api::Chat, &history, TOOLS), None);
    assert!(has(&sent, "Result 0:") && has(&sent, "[freeboard] shell returned"));
    assert_eq!((fitted.report.views, fitted.report.stubs), (1, 0));
}

#[test]
fn a_rule_from_the_user_outlives_two_hundred_turns() {
    for api in APIS {
        let mut history = turns(200, 200, 10);
        history[2].reply = Some("Never touch billing/.".into());
        history[190].reply = Some("Go on.".into());
        let sent = Fixture::new(6000).fit(&request(api, &history, TOOLS));
        assert_valid(&sent);
        assert!(has(&sent, "Never touch billing/.") && !has(&sent, "Step 2:"));
    }
}

#[test]
fn a_cut_is_repeated_however_the_client_respells_its_history() {
    let fixture = Fixture::new(6000);
    let mut first = request(Api::Anthropic, &turns(8, 4, 700), TOOLS);
    first["messages"][0]["content"] =
        json!([{"type": "text", "text": TASK, "cache_control": {"type": "ephemeral"}}]);
    let stubs = |sent: &Value| {
        Vec::from_iter(texts(sent).into_iter().filter(|text| text.starts_with("[free")).map(String::from))
    };
    let cut = stubs(&fixture.fit(&first));
    fixture.archive.content.lock().unwrap().clear();

    let mut next = request(Api::Anthropic, &turns(9, 4, 700), TOOLS);
    next["system"] = "Be exact. It is noon.".into();
    next["messages"][2]["content"][0]["cache_control"] = json!({"type": "ephemeral", "ttl": "1h"});
    let respelt = serde_json::to_string_pretty(&next).unwrap().replace("Step", "\\u0053tep");
    let context = FitContext { archive: &fixture.archive, summarizer: None };
    let fitted = fixture.fitter.fit(respelt.as_bytes(), &Target::default(), None, context).unwrap();
    let sent: Value = serde_json::from_slice(&fitted.body.unwrap()).unwrap();
    assert!(!fitted.report.is_new && stubs(&sent) == cut);
    assert_eq!(sent["messages"][2]["content"][0]["cache_control"]["ttl"], "1h");
    assert!(
        fixture.archive.leads_to(&cut[0], &turns(1, 4, 700)[0].results[0]),
        "what was evicted is stored again"
    );
}

#[test]
fn a_branch_and_a_rewind_each_get_the_cut_of_their_own_history() {
    let fixture = Fixture::new(6000);
    let history = turns(30, 4, 700);
    let sent = Vec::from_iter((1..=30).map(|len| fixture.fit(&request(Api::Chat, &history[..len], TOOLS))));
    for len in [3, 12, 21] {
        assert_eq!(fixture.fit(&request(Api::Chat, &history[..len], TOOLS)), sent[len - 1]);
        let mut branch = history[..len].to_vec();
        branch.push(Turn {
            assistant_text: "Another way.".into(),
            reply: Some("Yes.".into()),
            ..Turn::default()
        });
        assert!(items(&fixture.fit(&request(Api::Chat, &branch, TOOLS))).starts_with(items(&sent[len - 1])));
    }
}

#[test]
fn a_view_or_a_page_of_ours_gets_no_handle_of_its_own() {
    let fixture = Fixture::new(3000);
    let handle = fixture.archive.store(b"the whole", "").handle().unwrap().to_owned();
    let mut history = turns(6, 4, 600);
    history[0].results[0] = format!("{}\nNext: freeboard_read {handle}\n", words("[freeboard] A map.", 600));
    history[2].results[0] = format!("{}and what the shell printed next", history[0].results[0]);
    let mut body = request(Api::Chat, &history, TOOLS);
    body["messages"][4]["tool_calls"][0]["function"] =
        json!({"name": "fb_freeboard_read", "arguments": json!({"handle": handle}).to_string()});
    let sent = fixture.fit(&body);
    assert!(fixture.archive.leads_to(&sent.to_string(), &history[2].results[0]));
    for (at, turn) in [(3, 0), (5, 1)] {
        assert!(
            sent["messages"][at]["content"]
                .as_str()
                .unwrap()
                .ends_with(&format!(r#"{{"handle":"{handle}"}}"#))
        );
        let content = fixture.archive.content.lock().unwrap();
        assert!(content.values().all(|stored| stored != history[turn].results[0].as_bytes()));
    }
}

#[test]
fn results_can_be_capped_from_their_first_send_and_kept_off_the_disk() {
    let mut fixture = Fixture::new(100_000);
    fixture.fitter.settings.caps_results = true;
    let body = request(Api::Responses, &turns(1, 4, 20_000), &[("shell", 10)]);
    let view = fixture.fit(&body)["input"][4]["output"].as_str().unwrap().to_owned();
    assert!(view.contains("narrower call") && (9000..=10_000).contains(&min_tokens(&json!(view))));

    let mut fixture = Fixture::new(3000);
    fixture.fitter.settings.policies.tools.insert("shell".into(), unstored());
    assert!(
        fixture
            .fit(&request(Api::Chat, &turns(40, 100, 300), TOOLS))
            .to_string()
            .contains("not to be stored")
    );
    assert!(
        fixture
            .archive
            .content
            .lock()
            .unwrap()
            .values()
            .all(|content| !String::from_utf8_lossy(content).contains("Result "))
    );
}

#[test]
fn a_result_that_passed_is_capped_once_its_policy_is_stricter_unless_it_is_exempt() {
    let mut fixture = Fixture::new(100_000);
    fixture.fitter.settings.caps_results = true;
    let mut body = request(Api::Chat, &turns(1, 4, 3000), TOOLS);
    body["messages"][2]["tool_calls"][0]["function"]["name"] = "mcp__box__shell".into();
    for _ in 0..2 {
        assert_eq!(fixture.fit(&body), body);
    }

    let strict = Policy::from(Budget::new(500, 4000, Tokenizer::O200k).unwrap());
    fixture
        .fitter
        .settings
        .policies
        .tools
        .insert("shell".into(), Policy { is_exempt: true, ..strict.clone() });
    assert_eq!(fixture.fit(&body), body);
    fixture.fitter.settings.policies.tools.insert("shell".into(), strict);
    assert!(has(&fixture.fit(&body), "[freeboard] mcp__box__shell returned"));
}

#[test]
fn deferred_tools_bring_on_the_first_two_steps_only() {
    let mut body = request(Api::Anthropic, &turns(4, 4, 1000), &[("shell", 10), ("manual", 4000)]);
    body["tools"][1]["defer_loading"] = true.into();
    let (sent, fitted) = Fixture::new(7000).try_fit(&body, None);
    assert!(fitted.overflow.is_none() && !has(&sent, "Result 2:") && has(&sent, "Result 3:"));
    assert_eq!(Fixture::new(5000).try_fit(&body, None).1.report.turns, 0, "no cut could make room for them");
    let mut fixture = Fixture::new(7000);
    fixture.fitter.settings.counts_only_loaded = true;
    assert_eq!(fixture.fit(&body), body);
}

#[test]
fn what_cannot_fit_is_refused_with_its_parts_and_not_recorded() {
    let fixture = Fixture::new(8000);
    let overflow = fixture
        .try_fit(&request(Api::Chat, &turns(9, 50, 50), &[("manual", 17_000)]), None)
        .1
        .overflow
        .unwrap();
    assert!(
        overflow.message.contains("the limit is 8,000") && overflow.message.contains("tools 17,0"),
        "{}",
        overflow.message
    );
    assert!(overflow.error_body.unwrap().contains("context_length_exceeded"));
    assert!(fixture.archive.records.lock().unwrap().is_empty());
    let estimated = fixture.try_fit(&request(Api::Anthropic, &[], &[("manual", 17_000)]), None).1;
    assert!(estimated.overflow.unwrap().error_body.is_none(), "only the provider can be sure");
}

#[test]
fn the_replys_limit_is_lowered_where_it_counts_up_front() {
    let mut fixture = Fixture::new(10_000);
    fixture.fitter.settings.reserve = None;
    for (model, is_lowered) in [("house-model", true), ("gpt-4o", true), ("gpt-5", false)] {
        let mut body = request(Api::Chat, &turns(3, 4, 1900), &[]);
        body["model"] = model.into();
        body["max_tokens"] = 6000.into();
        let sent = fixture.fit(&body);
        assert_eq!(sent["messages"], body["messages"]);
        assert_eq!(sent["max_tokens"], if is_lowered { 10_000 - fixture.count(&body) } else { 6000 });
    }
}

#[test]
fn a_long_chat_keeps_its_task_after_a_greeting_and_is_not_cut_on_most_turns() {
    let turn = |n| Turn {
        assistant_text: words("Answer", 600),
        reply: Some(words(&format!("Question {n}"), 400)),
        ..Turn::default()
    };
    let fixture = Fixture::new(16_000);
    let history = Vec::from_iter((0..150).map(turn));
    let fits = Vec::from_iter((1..=150).map(|len| {
        let mut body = request(Api::Chat, &history[..len], &[]);
        body["messages"].as_array_mut().unwrap().remove(1);
        fixture.try_fit(&body, None)
    }));
    assert!(has(&fits[149].0, "Question 0 ") && !has(&fits[149].0, "Question 1 "));
    let cuts = fits.iter().filter(|(_, fitted)| fitted.report.is_new).count();
    assert!(cuts < 75, "{cuts}");
}

#[test]
fn the_images_of_a_tool_that_may_not_be_stored_are_not_stored_either() {
    let mut fixture = Fixture::new(8000);
    let mut body = request(Api::Anthropic, &turns(40, 100, 4), TOOLS);
    fixture.fitter.settings.policies.tools.insert("shell".into(), unstored());
    let image = json!({"type": "image", "source": {"type": "url", "url": "https://example.test/private"}});
    let messages = body["messages"].as_array_mut().unwrap().iter_mut();
    for result in messages.filter_map(|message| message.pointer_mut("/content/0/content")) {
        result.as_array_mut().unwrap().push(image.clone());
    }
    let report = fixture.try_fit(&body, None).1.report;
    assert!(report.stubs > 0 && report.turns > 0, "{report}");
    let stored = fixture.archive.content.lock().unwrap();
    assert!(stored.values().all(|content| !String::from_utf8_lossy(content).contains("private")));
}
