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
