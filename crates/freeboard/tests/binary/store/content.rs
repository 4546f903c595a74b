//! Storing results: handles, eviction, expiry and corruption.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{
    Home, StdioProxy, ToolResult, assert_contains, eventually, numbered_lines, order, orders, text_block,
    text_result, tokens,
};

/// About 100 KB, and different for each `number`.
fn result_text(number: usize) -> String {
    format!("result {number}\n{}", numbered_lines(5600))
}

#[test]
fn handles_outlive_their_process_and_equal_results_are_stored_once() {
    let home = Home::new();
    let elsewhere = Home::new();
    let handle = StdioProxy::start(&home, &[]).call_returning_text(result_text(1)).handle();
    assert_eq!(home.run(&["cap"], result_text(1)).handle(), handle);
    assert_eq!(home.files("store/v1/content"), [handle.as_str()]);
    assert_eq!(StdioProxy::start(&home, &[]).read(&handle, json!({"lines": "1"})).data, "result 1\n");
    assert_ne!(
        elsewhere.run(&["cap"], result_text(1)).handle(),
        handle,
        "a handle depends on the store's secret"
    );
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_access_the_store() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    home.run(&["cap"], result_text(1));
    for name in home.files("store").into_iter().chain(["", "v1", "v1/content"].map(String::from)) {
        assert_eq!(
            home.path("store").join(&name).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{name}"
        );
    }
}

#[cfg(unix)]
#[test]
fn the_least_recently_read_is_evicted_first_and_the_budget_always_holds() {
    let home = Home::new();
    let mut proxies = [0, 1].map(|_| StdioProxy::start(&home, &["--store-max-size", "1MiB"]));
    let mut handles = Vec::new();
    for number in 0..40 {
        handles.push(proxies[number % 2].call_returning_text(result_text(number)).handle());
        proxies[0].read(&handles[0], json!({"lines": "1"})).assert_success();
        assert!(home.store_disk_usage() <= 1 << 20);
    }
    let mut expected = [&handles[..1], &handles[32..]].concat();
    expected.sort();
    assert_eq!(home.files("store/v1/content"), expected);
    proxies[1].read(&handles[31], json!({})).assert_error(&["was evicted", r#"fetch {"region":"north"}"#]);
}

#[test]
fn files_deleted_externally_free_their_space() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--store-max-size", "1MiB"]);
    let handles: Vec<_> =
        (0..9).map(|number| proxy.call_returning_text(result_text(number)).handle()).collect();
    for handle in &handles[..3] {
        fs::remove_file(home.path("store/v1/content").join(handle)).unwrap();
    }
    for number in 9..12 {
        proxy.call_returning_text(result_text(number));
    }
    assert_eq!(home.files("store/v1/content").len(), 9);
    fs::remove_dir_all(home.path("store")).unwrap();
    assert_eq!(
        home.stored_bytes(&proxy.call_returning_text(result_text(1)).handle()),
        result_text(1).as_bytes()
    );
}

#[test]
fn a_result_larger_than_the_store_evicts_nothing_and_its_view_fills_the_budget() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--store-max-size", "200KB"]);
    let kept = proxy.call_returning_text(result_text(1)).handle();
    let text = proxy
        .call_returning_text(numbered_lines(90_000))
        .assert_capped()
        .assert_says(&["not kept: it is larger than the store", "line 90000"]);
    let json = proxy.call_returning_text(orders(9000)).assert_capped().assert_says(&[
        "not kept",
        "entries of .page.orders follow",
        "after_9",
    ]);
    assert_eq!(json.json()[100], order(100));
    for view in [text, json] {
        assert!(view.suggestions().is_empty() && tokens(&view.text()) > 9000);
    }
    assert_eq!(home.files("store/v1/content"), [kept]);
}

#[test]
fn one_part_of_a_result_does_not_evict_the_other() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--store-max-size", "200KB"]);
    let view = proxy
        .call_returning(&json!({"content": [text_block(&result_text(1))], "structuredContent": orders(1200)}))
        .assert_says(&["not kept"]);
    assert_eq!(
        view.handles().iter().map(|handle| home.stored_bytes(handle)).collect::<Vec<_>>(),
        [result_text(1).as_bytes()]
    );
}

#[test]
fn an_unwritable_store_does_not_fail_the_call() {
    let home = Home::new();
    home.write("file", "");
    let view = StdioProxy::start(&home, &["--store", "file/store"])
        .call_returning_text(result_text(1))
        .assert_capped()
        .assert_says(&["not kept: the store cannot be written"]);
    assert!(view.suggestions().is_empty());
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_halfway_leaves_nothing_behind() {
    let home = Home::new();
    home.write("result", result_text(1));
    let view = home.shell("ulimit -f 40; freeboard cap result").assert_success();
    assert_contains(&view.stdout, &["not kept", "this is line 5600"]);
    assert_eq!(home.files("store"), ["v1/books", "v1/secret"]);
}

#[test]
fn a_corrupt_file_is_never_served_and_is_repaired_by_storing_again() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let other =
        fs::read(home.path("store/v1/content").join(proxy.call_returning_text(result_text(2)).handle()))
            .unwrap();
    type Damage<'a> = &'a dyn Fn(&mut Vec<u8>);
    let damages: [Damage; 5] = [
        &|file| file[50_000] ^= 1,
        &|file| file[110] ^= 1,
        &|file| file.truncate(50_000),
        &Vec::clear,
        &|file| file.clone_from(&other),
    ];
    for damage in damages {
        let handle = proxy.call_returning_text(result_text(1)).handle();
        let path = home.path("store/v1/content").join(&handle);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, &bytes).unwrap();
        proxy.read(&handle, json!({"lines": "1"})).assert_error(&["damaged"]);
        fs::write(&path, &bytes).unwrap();
        assert_eq!(
            home.stored_bytes(&proxy.call_returning_text(result_text(1)).handle()),
            result_text(1).as_bytes()
        );
    }
}

#[test]
fn results_expire_while_the_proxy_is_idle() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--store-max-age", "300ms"]);
    let handle = proxy.call_returning_text(result_text(1)).handle();
    eventually(|| home.files("store/v1/content").is_empty() && home.path("store/v1/removed").exists());
    let gone = proxy.read(&handle, json!({})).assert_error(&["expired", "fetch"]);
    assert!(!gone.notice.contains("north"), "the arguments go with it");
}

#[test]
fn an_expired_result_is_not_served() {
    let home = Home::new();
    let view = home.run(&["cap"], result_text(1));
    home.run(&["read", view.handle(), "--store-max-age", "1h"], "").assert_success();
    home.run(&["read", view.handle(), "--store-max-age", "1ns"], "").assert_usage_error(&["expired"]);
    assert!(home.files("store/v1/content").is_empty());
}

#[test]
fn the_store_command_shows_lists_and_clears() {
    let home = Home::new();
    assert_contains(
        &home.run(&["store"], "").stdout,
        &[home.path("store").to_str().unwrap(), "results   0", "0 B of 1.0 GiB"],
    );
    let handle = StdioProxy::start(&home, &[]).call_returning_text(result_text(1)).handle();
    home.write("store/notes", "not ours");
    assert_contains(
        &home.run(&["store", "list"], "").stdout,
        &[&handle, "97.4 KiB", r#"fetch {"region":"north"}"#],
    );
    assert_contains(
        &home.run(&["store", "clear", "--store", "store"], "").stdout,
        &["Removed 1 stored result"],
    );
    assert_eq!(home.files("store"), ["notes", "v1/books", "v1/secret"]);
    home.run(&["read", &handle], "").assert_usage_error(&["Nothing is stored"]);
}

#[test]
fn with_a_max_age_call_arguments_do_not_outlive_an_eviction() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--store-max-size", "300kB", "--store-max-age", "1h"]);
    let call = json!({"name": "t", "arguments": {"token": "DUMMY-SECRET"}});
    let handle =
        ToolResult::new(proxy.exchange("tools/call", call, &text_result(&numbered_lines(9000)))).handle();
    proxy.call_returning_text(numbered_lines(9001));
    assert!(proxy.read(&handle, json!({})).text().contains("evicted"));
    assert!(!std::fs::read_to_string(home.path("store/v1/removed")).unwrap().contains("DUMMY"));
}

#[cfg(unix)]
#[test]
fn a_lower_budget_is_applied_when_stored_content_is_stored_again() {
    let home = Home::new();
    let cap = |lines: usize, size: &str| {
        home.run(&["cap", "--store-max-size", size], numbered_lines(lines)).assert_success()
    };
    cap(90_000, "1GB");
    cap(9000, "1GB");
    cap(9000, "400kB");
    assert!(home.store_disk_usage() <= 400_000);
}

#[test]
fn a_result_expires_only_when_older_than_a_configured_max_age() {
    let home = Home::new();
    let view = home.run(&["cap"], numbered_lines(5000));
    let read_after = |minutes: u64, flags: &[&str]| {
        let path = home.path("store/v1/content").join(view.handle());
        let then = SystemTime::now() - Duration::from_secs(minutes * 60);
        std::fs::File::options().write(true).open(path).unwrap().set_modified(then).unwrap();
        home.run(&[&["cap"], flags].concat(), numbered_lines(6000)).assert_success();
        home.run(&[&["read", view.handle(), "--lines", "7"], flags].concat(), "")
    };
    assert_eq!(read_after(365 * 24 * 60, &[]).assert_success().stdout, "this is line 7\n");
    assert_eq!(read_after(59, &["--store-max-age", "1h"]).assert_success().stdout, "this is line 7\n");
    read_after(61, &["--store-max-age", "1h"]).assert_usage_error(&["expired"]);
}
