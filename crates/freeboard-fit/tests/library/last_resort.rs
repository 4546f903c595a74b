//! What outlasts the other results, and what is given up before a request is refused.

use freeboard_engine::Policy;
use freeboard_tokens::Budget;

use crate::support::*;

const TOOLS: &[(&str, usize)] = &[("shell", 10), ("freeboard_read", 10)];

/// A long run whose first result came from `tool`.
fn opening_with(tool: &str, result: &str) -> Value {
    let mut history = turns(80, 200, 300);
    history[0].results[0] = result.into();
    let mut body = request(Api::Chat, &history, TOOLS);
    body["messages"][2]["tool_calls"][0]["function"]["name"] = tool.into();
    body
}

fn exempting(rule: &str, window: usize) -> Fixture {
    let mut fixture = Fixture::new(window);
    fixture
        .fitter
        .settings
        .policies
        .tools
        .insert(rule.into(), Policy { is_exempt: true, ..Budget::default().into() });
    fixture
}

#[test]
fn the_users_answers_and_a_skills_instructions_stay() {
    let answer = words("Use the staging database:", 400);
    for tool in [
        "AskUserQuestion",
        "question",
        "ask_user",
        "request_user_input",
        "mcp__ide__ask_followup_question",
        "Skill",
        "activate_skill",
    ] {
        let sent = Fixture::new(8000).fit(&opening_with(tool, &answer));
        assert_valid(&sent);
        assert!(has(&sent, &answer) && !has(&sent, "Step 1:"), "{tool}");
    }
    for opening in [
        "Permission for this tool use was denied. The user said:",
        "ok\nThe user sent a new message while you were working:",
    ] {
        assert!(has(
            &Fixture::new(8000).fit(&opening_with("Bash", &format!("{opening}\n{answer}"))),
            &answer
        ));
    }
    for tool in ["task", "search_question", "list_skills"] {
        assert!(!has(&Fixture::new(8000).fit(&opening_with(tool, &answer)), &answer), "{tool}");
    }
}

#[test]
fn a_rule_matches_the_end_of_a_name_unless_it_starts_with_an_equals_sign() {
    let plan = words("The plan:", 400);
    for (rule, tool, stays) in
        [("file", "read_file", true), ("=file", "read_file", false), ("=file", "file", true)]
    {
        assert_eq!(
            has(&exempting(rule, 8000).fit(&opening_with(tool, &plan)), &plan),
            stays,
            "{rule} {tool}"
        );
    }
}

#[test]
fn exempt_results_go_when_nothing_else_can() {
    let sent = exempting("shell", 8000).fit(&request(Api::Chat, &turns(40, 4, 600), TOOLS));
    assert!(!has(&sent, &turns(1, 4, 600)[0].results[0]) && has(&sent, &turns(40, 4, 600)[39].results[0]));
}

#[test]
fn the_default_reserve_gives_way_but_not_one_that_was_chosen() {
    let mut body = request(Api::Chat, &turns(1, 7000, 4), TOOLS);
    body["max_tokens"] = 2000.into();
    let mut fixture = Fixture::new(8000);
    fixture.fitter.settings.reserve = None;
    let sent = fixture.fit(&body);
    assert_eq!(sent["messages"], body["messages"]);
    assert_eq!(sent["max_tokens"], 8000 - fixture.count(&body));
    fixture.fitter.settings.reserve = Some(2000);
    assert!(fixture.try_fit(&body, None).1.overflow.is_some());
}

#[test]
fn an_oversized_task_or_latest_message_keeps_the_words_at_both_ends() {
    let message = format!("Why does this fail?\n{}\nAnswer in French.", words("", 30_000));
    for api in APIS {
        let mut history = turns(3, 4, 4);
        history[2].reply = Some(message.clone());
        let as_latest = request(api, &history, TOOLS);
        let as_task = request(api, &turns(3, 4, 4), TOOLS)
            .to_string()
            .replace(&json!(TASK).to_string(), &json!(message).to_string());
        for body in [as_latest, serde_json::from_str(&as_task).unwrap()] {
            let fixture = Fixture::new(8000);
            let sent = fixture.fit(&body);
            assert!(
                has(&sent, "Why does this fail?") && has(&sent, "Answer in French.") && has(&sent, "Step 0:")
            );
            assert!(fixture.archive.leads_to(&sent.to_string(), &message));
        }
    }
}

#[test]
fn a_refusal_names_the_part_that_is_large() {
    let advice = |body: &Value| Fixture::new(8000).try_fit(body, None).1.overflow.unwrap().message;
    let mut body = request(Api::Chat, &turns(2, 4, 4), TOOLS);
    body["messages"][4]["tool_calls"][0]["function"]["arguments"] = words("", 20_000).into();
    assert!(advice(&body).contains("call") && !advice(&body).contains("fewer tools"), "{}", advice(&body));
    body = request(Api::Chat, &turns(2, 4, 4), TOOLS);
    body["messages"][0]["content"] = words("", 20_000).into();
    assert!(advice(&body).contains("system prompt"), "{}", advice(&body));
}

#[test]
fn a_working_budget_starts_cuts_early_and_refuses_or_squeezes_nothing() {
    let mut fixture = Fixture::new(100_000);
    fixture.fitter.settings.compact_at = Some(8000);
    let history = turns(40, 4, 600);
    let sizes = Vec::from_iter(
        (1..=40).map(|len| fixture.count(&fixture.fit(&request(Api::Chat, &history[..len], TOOLS)))),
    );
    assert!(sizes.iter().all(|&size| size <= 8000) && sizes.iter().any(|&size| size > 7300), "{sizes:?}");
    let large = request(Api::Chat, &turns(1, 9000, 9000), TOOLS);
    assert_eq!(fixture.fit(&large), large);
}

#[test]
fn large_plans_go_before_the_users_short_messages_and_the_notice_counts_their_answers() {
    let mut history = turns(8, 4, 4);
    for (number, turn) in history.iter_mut().enumerate() {
        turn.reply = Some(format!("Rule {number}."));
    }
    for large in [2, 4, 6] {
        history[large].assistant_text = words("The plan:", 2200);
    }
    let body = request(Api::Anthropic, &history, TOOLS)
        .to_string()
        .replace(r#""name":"shell""#, r#""name":"ExitPlanMode""#);
    let sent = Fixture::new(8000).fit(&serde_json::from_str(&body).unwrap());
    assert!(
        (0..8).all(|number| has(&sent, &format!("Rule {number}."))) && has(&sent, &history[0].results[0])
    );
    assert!(has(&sent, "Also removed: 2 answers of the user's."), "{:?}", texts(&sent["messages"][0]));
}

#[test]
fn a_task_of_many_parts_or_with_a_text_document_keeps_its_ends() {
    let parts =
        Value::from_iter((0..40).map(|n| json!({"type": "text", "text": words(&format!("Part {n}:"), 380)})));
    let text = format!("{}{}", words("Part 0:", 20_000), words("Part 39:", 380));
    let document =
        json!([{"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}]);
    for content in [parts, document] {
        let mut body = request(Api::Anthropic, &[], TOOLS);
        body["messages"][0]["content"] = content;
        let sent = Fixture::new(8000).fit(&body);
        assert!(has(&sent, "Part 0: tide") && has(&sent, &words("Part 39:", 380)));
    }
}

#[test]
fn a_finished_turn_that_is_too_large_goes_once_the_user_has_written_again() {
    let mut history = turns(3, 4, 4);
    history[2] = Turn {
        assistant_text: words("An essay:", 20_000),
        reply: Some("Shorter.".into()),
        ..Turn::default()
    };
    for api in [Api::Anthropic, Api::Responses, Api::Gemini] {
        let fixture = Fixture::new(8000);
        let sent = fixture.fit(&request(api, &history, TOOLS));
        assert_valid(&sent);
        assert!(has(&sent, "Shorter.") && has(&sent, "Step 0:") && !has(&sent, "An essay:"));
        let next = fixture.fit(&request(api, &[history.clone(), turns(1, 4, 4)].concat(), TOOLS));
        assert!(items(&next).starts_with(items(&sent)));
    }
}
