//! What each provider needs a cut request to keep.

use crate::support::*;

const TOOLS: &[(&str, usize)] = &[("shell", 10)];

fn thinking_in(body: &Value) -> Vec<&str> {
    let blocks = items(body).iter().filter_map(|item| item["content"].as_array()).flatten();
    blocks.filter_map(|block| block["signature"].as_str()).collect()
}

fn with_thinking(model: &str, count: usize) -> Value {
    let mut body = request(Api::Anthropic, &turns(count, 4, 500), TOOLS);
    body["model"] = model.into();
    for number in 0..count {
        let block = json!({"type": "thinking", "thinking": "Hm.", "signature": format!("s{number}")});
        body["messages"][1 + 2 * number]["content"].as_array_mut().unwrap().insert(0, block);
    }
    body
}

#[test]
fn bound_thinking_from_before_a_cut_is_left_out_and_later_thinking_stays() {
    let fixture = Fixture::new(9000);
    let cut = fixture.fit(&with_thinking("claude-fable-5-2", 10));
    assert!(thinking_in(&cut).is_empty() && cut.to_string().contains("10 earlier thinking blocks left out"));
    let next = fixture.fit(&with_thinking("claude-fable-5-2", 12));
    assert!(thinking_in(&next) == ["s10", "s11"] && items(&next).starts_with(items(&cut)));
    assert_valid(&next);

    let unbound = with_thinking("claude-opus-4-5", 14);
    assert_eq!(thinking_in(&fixture.fit(&unbound)), thinking_in(&unbound));
}

#[test]
fn a_view_of_the_newest_result_costs_no_thinking() {
    let mut body = with_thinking("claude-fable-5-2", 3);
    body["messages"][6]["content"][0]["content"] = words("Giant", 50_000).into();
    assert_eq!(thinking_in(&Fixture::new(9000).fit(&body)), ["s0", "s1", "s2"]);
}

#[test]
fn references_running_calls_and_unknown_blocks_keep_their_turns() {
    let mut body = request(Api::Anthropic, &turns(60, 200, 300), &[("shell", 10), ("late", 500)]);
    body["tools"][1]["defer_loading"] = true.into();
    let reference = json!({"type": "tool_reference", "tool_name": "late"});
    body["messages"][2]["content"][0]["content"].as_array_mut().unwrap().push(reference.clone());
    body["messages"][6]["content"][0]["status"] = "running".into();
    body["messages"][9]["content"].as_array_mut().unwrap().push(json!({"type": "novel", "n": 1}));
    let (sent, fitted) = Fixture::new(9000).try_fit(&body, None);
    assert_valid(&sent);
    assert_eq!([1, 3, 5].map(|at| &sent["messages"][at]), [1, 5, 9].map(|at| &body["messages"][at]));
    assert_eq!(sent["messages"][2]["content"][0]["content"][1], reference);
    assert!(
        sent["messages"][4]["content"][0]["status"] == "running" && fitted.report.sizes.deferred_tools == 0
    );
}

#[test]
fn system_messages_stay_between_a_user_message_and_the_assistants() {
    let mut body = request(Api::Anthropic, &turns(40, 300, 4), TOOLS);
    for (at, text) in [(9, "Second."), (1, "First.")] {
        body["messages"].as_array_mut().unwrap().insert(at, json!({"role": "system", "content": text}));
    }
    body["messages"][5]["content"][0]["cache_control"] = json!({"type": "ephemeral"});
    let sent = Fixture::new(6000).fit(&body);
    let roles = Vec::from_iter(items(&sent).iter().map(|item| item["role"].as_str().unwrap()).take(4));
    assert_eq!(
        (roles, texts(&sent["messages"][1])),
        (vec!["user", "system", "assistant", "user"], vec!["First.", "Second."])
    );
    assert_eq!(
        sent["messages"][0]["content"][1]["cache_control"]["type"], "ephemeral",
        "the marker moves to the notice"
    );
}

#[test]
fn codexs_items_survive_and_one_that_is_always_last_does_not_hide_the_record() {
    let with_extras = |count| {
        let mut body = request(Api::Responses, &turns(count, 300, 4), &[]);
        let tools = json!([{"type": "namespace", "name": "n", "tools": [{"name": "freeboard_read", "description": words("It", 900)}]}]);
        body["input"].as_array_mut().unwrap().insert(0, json!({"type": "additional_tools", "tools": tools}));
        push(&mut body, json!({"type": "configuration_update"}));
        body
    };
    let fixture = Fixture::new(6000);
    let (sent, fitted) = fixture.try_fit(&with_extras(30), None);
    assert!(
        sent["input"][0]["type"] == "additional_tools"
            && items(&sent).last().unwrap()["type"] == "configuration_update"
    );
    assert!(fitted.report.sizes.tools > 900 && has(&sent["input"][1], "freeboard_read {"));
    assert!(!fixture.try_fit(&with_extras(31), None).1.report.is_new);
}

#[test]
fn with_history_on_the_server_only_the_new_results_are_cut() {
    let output = json!({"type": "function_call_output", "call_id": "c", "output": words("Log", 30_000)});
    let fixture = Fixture::new(6000);
    let sent = fixture.fit(&json!({"model": "gpt-4o", "previous_response_id": "r", "input": [output]}));
    assert!(
        items(&sent).len() == 1 && sent["input"][0]["output"].as_str().unwrap().starts_with("[freeboard]")
    );
    assert!(fixture.archive.records.lock().unwrap().is_empty());
}

#[test]
fn geminis_response_stays_an_object_and_its_signature_stays() {
    let mut body = request(Api::Gemini, &turns(2, 4, 4), TOOLS);
    body["contents"][1]["parts"][1]["thoughtSignature"] = "c2lnbmVk".into();
    body["contents"][2]["parts"][0]["functionResponse"]["response"] =
        json!({"rows": vec!["a row"; 9000], "more": false});
    let sent = Fixture::new(3000).fit(&body);
    assert_eq!(sent["contents"][1], body["contents"][1]);
    assert!(
        sent["contents"][2]["parts"][0]["functionResponse"]["response"]["output"]
            .as_str()
            .unwrap()
            .starts_with("[free")
    );
}

#[test]
fn all_before_a_compaction_block_is_free() {
    let mut body = request(Api::Anthropic, &turns(30, 4, 500), TOOLS);
    body["messages"][57]["content"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"type": "compaction", "content": "So far."}));
    assert_eq!(Fixture::new(3000).fit(&body), body);
}

#[test]
fn the_last_result_of_a_running_call_does_not_bring_back_the_turns_between() {
    let mut body = request(Api::Anthropic, &turns(41, 300, 100), TOOLS);
    body["messages"][2]["content"][0]["status"] = "running".into();
    let last = json!({"type": "tool_result", "tool_use_id": "c0_0", "content": "done"});
    body["messages"][40]["content"].as_array_mut().unwrap().push(last.clone());
    let sent = Fixture::new(8000).fit(&body);
    assert!(sent["messages"][1] == body["messages"][1] && sent["messages"][4]["content"][1] == last);
}

#[test]
fn results_of_referenced_calls_are_cut_once_and_the_references_stay() {
    let body = |count: usize| {
        let pair = |n: usize| {
            [
                json!({"type": "item_reference", "id": n}),
                json!({"type": "function_call_output", "call_id": n.to_string(), "output": words("R", 600)}),
            ]
        };
        json!({"model": "gpt-4o", "input": Value::from_iter([json!({"role": "user", "content": TASK})].into_iter().chain((0..count).flat_map(pair)))})
    };
    let fixture = Fixture::new(12_000);
    let first = fixture.fit(&body(25));
    let next = fixture.fit(&body(26));
    assert!(
        items(&first).len() == 51
            && items(&next).starts_with(items(&first))
            && first["input"][50] == body(25)["input"][50]
    );
}

#[test]
fn bound_thinking_is_left_out_of_chat_messages_too() {
    let mut body = request(Api::Chat, &turns(14, 4, 500), TOOLS);
    body["model"] = "anthropic/claude-fable-5.2".into();
    body["messages"][28]["thinking_blocks"] = json!([{"type": "thinking", "signature": "s"}]);
    let sent = Fixture::new(9000).fit(&body);
    assert_valid(&sent);
    assert!(!sent.to_string().contains("thinking_blocks") && sent.to_string().contains("Step 13:"));
}

#[test]
fn roles_alternate_after_a_cut_wherever_they_did() {
    let mut body = request(Api::Chat, &[], TOOLS);
    for number in 0..60 {
        let call = json!({"type": "function", "id": number.to_string(), "function": {"name": if number == 9 { "ask_user" } else { "shell" }, "arguments": "{}"}});
        push(&mut body, json!({"role": "assistant", "tool_calls": [call]}));
        push(
            &mut body,
            json!({"role": "tool", "tool_call_id": number.to_string(), "content": words("Result", 100)}),
        );
        if number % 4 == 3 {
            push(&mut body, json!({"role": "assistant", "content": words("Answer", 900)}));
            push(&mut body, json!({"role": "user", "content": format!("Rule {number}.")}));
        }
        let sent = Fixture::new(5000).fit(&body);
        assert_valid(&sent);
        assert!(alternates(&body) && alternates(&sent), "{sent:#}");
        assert!((3..=number).step_by(4).all(|rule| has(&sent, &format!("Rule {rule}."))));
    }
}

#[test]
fn a_search_result_stays_one_and_citations_do_not_outlive_their_sources() {
    let mut body = request(Api::Anthropic, &turns(6, 4, 4), TOOLS);
    let found = json!({"type": "search_result", "source": "notes", "title": "Tides", "content": [{"type": "text", "text": words("Found", 700)}]});
    for turn in 0..6 {
        body["messages"][2 + 2 * turn]["content"][0]["content"] = json!([found, found]);
    }
    body["messages"][3]["content"][0]["citations"] =
        json!([{"type": "search_result_location", "search_result_index": 0, "cited_text": "Found"}]);
    let sent = Fixture::new(9000).fit(&body);
    let blocks = sent["messages"][2]["content"][0]["content"].as_array().unwrap();
    assert!(
        blocks.iter().all(|block| block["type"] == "search_result"
            && texts(&block["content"])[0].starts_with("[freeboard]"))
    );
    assert!(
        sent["messages"][3]["content"][0].get("citations").is_none()
            && has(&sent, "citations of earlier replies are left out")
    );
}

#[test]
fn a_system_message_for_one_turn_does_not_take_the_lasting_ones_with_it() {
    let mut history = turns(40, 300, 4);
    history[1].before =
        vec![json!({"role": "system", "content": "For now.", "clear_at": "next_user_message"})];
    history[3].before = vec![json!({"role": "system", "content": "From now on."})];
    let sent = Fixture::new(6000).fit(&request(Api::Anthropic, &history, TOOLS));
    assert_eq!(
        sent["messages"][1],
        json!({"role": "system", "content": [{"type": "text", "text": "From now on."}]})
    );
}

#[test]
fn what_goes_to_a_script_takes_no_room_and_stays_whole() {
    let mut body = request(Api::Anthropic, &turns(1, 4, 50_000), TOOLS);
    let reply = body["messages"][1]["content"].as_array_mut().unwrap();
    reply[1]["caller"] = json!({"type": "code_execution_20260120", "tool_id": "script"});
    reply
        .insert(1, json!({"type": "server_tool_use", "id": "script", "name": "code_execution", "input": {}}));
    let mut fixture = Fixture::new(6000);
    fixture.fitter.settings.caps_results = true;
    assert_eq!(fixture.fit(&body), body);
}

#[test]
fn videos_and_generated_images_are_not_counted_as_text() {
    let base64 = "QUJD".repeat(250_000);
    let video = json!({"type": "video_url", "video_url": {"url": format!("data:video/mp4;base64,{base64}")}});
    let image = json!({"type": "image_generation_call", "id": "g", "result": base64});
    for body in [
        json!({"model": "qwen3-vl", "messages": [{"role": "user", "content": [video]}]}),
        json!({"model": "gpt-5", "input": [image]}),
    ] {
        assert!((500..6000).contains(&Fixture::new(0).count(&body)), "{}", Fixture::new(0).count(&body));
    }
}

#[test]
fn converse_never_gets_the_users_words_beside_a_result() {
    let said = |role: &str, text: String| json!({"role": role, "content": [{"text": text}]});
    let mut messages = vec![
        said("user", TASK.into()),
        json!({"role": "assistant", "content": [{"toolUse": {"toolUseId": "q", "name": "ask_user", "input": {}}}]}),
        json!({"role": "user", "content": [{"toolResult": {"toolUseId": "q", "content": [{"text": "Yes."}]}}]}),
    ];
    messages.extend(
        (0..20).flat_map(|n| [said("assistant", words("Answer", 600)), said("user", format!("Rule {n}."))]),
    );
    let sent = Fixture::new(6000).fit(&json!({"messages": messages, "inferenceConfig": {}}));
    assert!(alternates(&sent) && sent["messages"][2] == messages[2] && has(&sent["messages"][4], "Rule 0."));
    assert!(sent["messages"][3]["content"][0]["text"].is_string());
}
