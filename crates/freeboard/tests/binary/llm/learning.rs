//! What `freeboard llm` takes for a limit, when it keeps one, and how a user sees and clears them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{overflow_error, prompt_tokens, provider_with_window};
use crate::support::http::{CHAT_PATH, HttpProxy, MockProvider, respond, respond_ok, serve, start_stream};
use crate::support::{FREEBOARD, Home, assert_contains, chat_request, eventually};

const NOTHING_LEARNT: &str = "No limits have been learned.\n";
const KEY: &str = "sk-aaaabbbbccccddddeeeeffff0000";

fn limits(home: &Home) -> String {
    home.run(&["store", "limits"], "").assert_success().stdout
}

fn with_task(task: &str) -> Value {
    let mut body = chat_request("house-model", 30);
    body["messages"][0]["content"] = task.into();
    body
}

fn is_cut(gateway: &HttpProxy, path: &str, body: &Value) -> bool {
    let response = gateway.post(path, "k", body);
    assert_eq!(response.status(), "200", "{}", response.text());
    response.header("freeboard-cut").is_some()
}

#[test]
fn an_overflow_is_retried_whatever_its_status_and_a_rate_limit_never() {
    let cases = [
        (404, "Input has 20000 tokens, which is more than the 9000 that are allowed", 2),
        (424, "The conversation is too long", 2),
        (503, "Sequence length 20000 surpasses the limit of 9000", 2),
        (400, "Input tokens exceed your limit of 9000 per day", 1),
        (429, "Too many tokens", 1),
    ];
    for (status, message, tries) in cases {
        let provider = MockProvider::start(&[], move |request, stream| match prompt_tokens(request) {
            ..=9000 => respond_ok(request, stream),
            _ => respond(stream, status, "", json!({"detail": message}).to_string()),
        });
        let home = Home::new();
        let response =
            HttpProxy::start_llm(&home, &provider.url, &[]).post(CHAT_PATH, "k", &with_task("Go."));
        assert_eq!(
            (provider.take_requests().len(), response.status() == "200"),
            (tries, tries == 2),
            "{message}"
        );
    }
}

#[test]
fn a_limit_that_an_error_quotes_from_the_request_causes_no_retry() {
    let provider = MockProvider::start(&[], |request, stream| {
        let message = format!("Not allowed here: {}", request.json()["messages"][2]["content"]);
        respond(stream, 400, "", json!({"error": {"message": message}}).to_string());
    });
    let mut body = with_task("Go.");
    body["messages"][2]["content"] = "prompt is too long: 9000 tokens > 4000 maximum".into();
    let home = Home::new();
    assert_eq!(HttpProxy::start_llm(&home, &provider.url, &[]).post(CHAT_PATH, "k", &body).status(), "400");
    assert_eq!((provider.take_requests().len(), &*limits(&home)), (1, NOTHING_LEARNT));
}

#[test]
fn a_limit_that_no_retry_confirms_is_not_kept() {
    static IS_BROKEN: AtomicBool = AtomicBool::new(true);
    let provider = MockProvider::start(&[], |request, stream| match IS_BROKEN.load(Ordering::SeqCst) {
        true => respond(stream, 400, "", overflow_error(50_000, 4000)),
        false => respond_ok(request, stream),
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "32k"]);
    assert_eq!(gateway.post(CHAT_PATH, "k", &with_task("One.")).status(), "400");
    IS_BROKEN.store(false, Ordering::SeqCst);
    assert_eq!(["One.", "Two."].map(|task| is_cut(&gateway, CHAT_PATH, &with_task(task))), [false; 2]);
    assert_eq!(limits(&home), NOTHING_LEARNT);
}

#[test]
fn a_late_rejection_holds_for_its_own_conversation_until_the_next_request_confirms_it() {
    let provider = MockProvider::start(&[], |request, stream| {
        start_stream(stream, ": wait\n\n");
        std::thread::sleep(std::time::Duration::from_millis(400));
        let used = prompt_tokens(request);
        write!(stream, "data: {}\n\n", if used > 9000 { overflow_error(used, 9000) } else { "{}".into() })
            .ok();
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    assert!(!is_cut(&gateway, CHAT_PATH, &with_task("One.")));
    eventually(|| limits(&home).contains("for one conversation, not confirmed yet"));
    assert!(is_cut(&gateway, CHAT_PATH, &with_task("One.")));
    eventually(|| {
        limits(&home).ends_with("9,000 tokens in the context window\n") && limits(&home).lines().count() == 1
    });
}

#[test]
fn limits_are_kept_by_deployment_and_can_be_listed_and_cleared() {
    let provider = provider_with_window(9000, 1);
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &format!("{}/{KEY}", provider.url), &[]);
    let tries = |deployment: &str, task: &str| {
        gateway.post(&format!("/openai/deployments/{deployment}/chat/completions"), "k", &with_task(task));
        provider.take_requests().len()
    };
    assert_eq!([tries("east", "One."), tries("east", "Two."), tries("west", "Three.")], [2, 1, 2]);
    eventually(|| limits(&home).lines().count() == 2);
    assert_contains(
        &limits(&home),
        &["/***  house-model deployment east  9,000 tokens in the context window\n"],
    );
    assert_eq!(home.run(&["store", "limits", "--clear"], "").stdout, "Forgot 2 learned limits.\n");
    assert_eq!((&*limits(&home), tries("east", "Four.")), (NOTHING_LEARNT, 2));
}

#[test]
fn usage_that_sums_the_servers_tool_calls_cuts_nothing() {
    let provider = MockProvider::start(&[], |request, stream| {
        let usage = json!({"prompt_tokens": 3 * prompt_tokens(request)});
        let reply =
            json!({"choices": [{"message": {"executed_tools": [{"type": "python"}]}}], "usage": usage});
        respond(stream, 200, "", reply.to_string());
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "32k"]);
    assert_eq!(
        [30, 31, 32].map(|turns| is_cut(&gateway, CHAT_PATH, &chat_request("gpt-4o", turns))),
        [false; 3]
    );
}

#[test]
fn a_server_that_copies_ollamas_routes_keeps_its_own_window_or_the_tables() {
    let version = ("/api/version", json!({"version": "1"}));
    let loaded = ("/api/ps", json!({"models": [{"name": "other"}]}));
    let props = ("/props", json!({"default_generation_settings": {"n_ctx": 8000}}));
    let servers =
        [(vec![version.clone(), loaded.clone(), props], "house-model"), (vec![version, loaded], "gpt-4")];
    for (pages, model) in servers {
        let provider = MockProvider::start(&pages, respond_ok);
        let home = Home::new();
        assert!(is_cut(
            &HttpProxy::start_llm(&home, &provider.url, &[]),
            CHAT_PATH,
            &chat_request(model, 30)
        ));
        assert_eq!(provider.take_requests().len(), 1);
    }
}

#[test]
fn one_failed_probe_does_not_settle_whether_it_is_ollama() {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let url = serve(|request, mut stream| match request.path() {
        "/api/version" if !HAS_FAILED.swap(true, Ordering::SeqCst) => respond(&mut stream, 500, "", ""),
        "/api/version" => respond(&mut stream, 200, "", r#"{"version":"1"}"#),
        "/api/ps" => respond(&mut stream, 200, "", r#"{"models":[{"name":"m","context_length":8000}]}"#),
        CHAT_PATH => respond_ok(&request, &mut stream),
        _ => respond(&mut stream, 404, "", ""),
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &url, &[]);
    assert_eq!([(); 2].map(|()| is_cut(&gateway, CHAT_PATH, &chat_request("m", 30))), [false, true]);
}

#[test]
fn a_key_in_the_upstreams_path_reaches_neither_the_log_nor_an_error() {
    let echoing =
        serve(|request, mut stream| respond(&mut stream, 404, "", format!("No {}", request.path())));
    let closed =
        format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for (url, status) in [(echoing, "404"), (closed, "502")] {
        let home = Home::new();
        let gateway = HttpProxy::start_llm(&home, &format!("{url}/{KEY}/v1"), &[]);
        let response = gateway.post("/v1/other", "k", &chat_request("m", 60));
        eventually(|| gateway.log().contains("/***/v1/other"));
        assert_eq!(response.status(), status);
        assert_contains(&response.text(), &["***/v1"]);
        assert!(!(response.text() + &gateway.log()).contains(KEY));
    }
}

#[test]
fn a_key_in_the_upstreams_path_is_in_neither_the_first_line_of_the_log_nor_the_last() {
    let home = Home::new();
    let upstream = format!("{}/{KEY}/v1", MockProvider::start(&[], respond_ok).url);
    let last = home.run(&["llm", "--upstream", &upstream, "--", FREEBOARD, "--version"], "").stderr;
    let mut command = home.command(FREEBOARD);
    command.args(["llm", "--listen", "0", "--upstream", &upstream]).stderr(Stdio::piped());
    let mut proxy = command.spawn().unwrap();
    let first = BufReader::new(proxy.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    proxy.kill().unwrap();
    proxy.wait().unwrap();
    assert!(
        [&first, &last].iter().all(|line| line.contains("/***/v1") && !line.contains(KEY)),
        "{first}\n{last}"
    );
}
