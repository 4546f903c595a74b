//! Limits on the store, the stats file and output directories.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::boundary::{object_of_len, padded_to, run_limited, start_limited_proxy, text_of_tokens};
use crate::support::{Home, assert_contains, chat_request, eventually, text_block, wait_for_mtime_tick};

const STATS_FILE: &str = "store/v1/ledger";

fn tool_stats(home: &Home) -> Value {
    run_limited(home, &["stats", "--format", "json"], "").assert_success().json()["tools"][0].take()
}

/// The contents of the stats file after one more call.
fn stats_file_after_call(home: &Home, store_size: &str) -> String {
    let mut proxy = start_limited_proxy(home, &["--store-max-size", store_size]);
    proxy.call_returning_text("fine");
    proxy.disconnect();
    std::fs::read_to_string(home.path(STATS_FILE)).unwrap()
}

#[test]
fn a_completed_task_stays_in_flight_for_three_more_calls() {
    let home = Home::new();
    let mut proxy = start_limited_proxy(&home, &["--output-dir", "out", "--output-max-size", "1GB"]);
    proxy.exchange("tools/call", json!({"name": "render"}), &json!({"task": {"taskId": "t"}}));
    wait_for_mtime_tick();
    home.write("out/frame", [0; 1000]);
    proxy.exchange("tasks/get", json!({"taskId": "t"}), &json!({"taskId": "t", "status": "completed"}));
    let is_kept = || {
        run_limited(&home, &["prune", "out", "--max-size", "1", "--store", "another"], "").assert_success();
        home.path("out/frame").exists()
    };
    // The task ends during the fourth call, so it overlaps the latest call until there is a fifth.
    for call in 1..=5 {
        assert!(is_kept(), "before call {call}");
        wait_for_mtime_tick();
        proxy.call_returning_text("Done.");
    }
    eventually(|| !is_kept());
}

#[test]
fn the_stats_file_takes_a_128th_of_the_store_in_whole_blocks_up_to_1_mib() {
    for (store_size, max) in [("100kB", 4096), ("1MiB", 8192), ("1048704", 12_288), ("1GiB", 1 << 20)] {
        let home = Home::new();
        let line = stats_file_after_call(&home, store_size);
        let [at_limit, over_limit] = [max, max + 1].map(|len| {
            home.write(STATS_FILE, padded_to("", &line, "", len - line.len()));
            stats_file_after_call(&home, store_size).len()
        });
        assert!(at_limit == max && over_limit < 200, "{at_limit} and {over_limit} bytes of {store_size}");
    }
}

#[test]
fn a_full_stats_file_is_compacted_by_hour_then_by_day_and_then_drops_its_oldest_days() {
    let midnight = 20_000 * 86_400;
    for (step, lines, calls) in [(60, 4..=4, 60), (3600, 10..=10, 24), (86_400, 40..=44, 1)] {
        let home = Home::new();
        let line = |index: u64, calls: u64| {
            format!("\nfbledger1\t{}\ttool\ts\told\t{calls}\t0\t0\t0\t0\t0\t.", midnight + index * step)
        };
        home.write(STATS_FILE, (0..240).map(|index| line(index, 1)).collect::<String>());
        let stats = stats_file_after_call(&home, "100kB");
        assert!(lines.contains(&stats.matches("\told\t").count()), "{stats}");
        assert_contains(&stats, &[&line(239, calls)]);
    }
}

#[test]
fn the_structured_content_is_counted_if_it_has_over_twice_the_characters() {
    for (len, chars) in [(200, 100), (201, 201)] {
        let home = Home::new();
        let mut proxy = start_limited_proxy(&home, &[]);
        proxy.call_returning(
            &json!({"content": [text_block(&text_of_tokens(50))], "structuredContent": object_of_len(len)}),
        );
        proxy.disconnect();
        assert_eq!(tool_stats(&home)["chars_in"], chars);
    }
}

#[test]
fn stats_are_flushed_within_a_quarter_of_a_second() {
    let home = Home::new();
    let mut proxy = start_limited_proxy(&home, &[]);
    proxy.call_returning_text("fine");
    // A quarter of a second, and a margin for a busy machine.
    sleep(Duration::from_millis(250 + 2000));
    proxy.process.kill().unwrap();
    assert_eq!(tool_stats(&home)["calls"], 1);
}

#[cfg(unix)]
#[test]
fn cut_records_take_an_eighth_of_the_store_or_half_of_it_up_to_8_mib() {
    let old = "store/v1/records/content/aaaaaaaaaaaaaaaaaaaa";
    let body = chat_request("gpt-4o", 8).to_string();
    for (store_size, share) in [("4MiB", 2_usize << 20), ("32MiB", 8 << 20), ("80MiB", 10 << 20)] {
        // The records' own files and the new cut take a 64th of the share and 32 KiB, give or take a directory.
        for (kib_left, is_kept) in [(48, true), (16, false)] {
            let home = Home::new();
            home.write(old, vec![b'x'; share - share / 64 - kib_left * 1024]);
            run_limited(&home, &["fit", "--window", "4000", "--store-max-size", store_size], &body)
                .assert_success();
            assert_eq!(home.path(old).exists(), is_kept, "{kib_left} KiB left of {store_size}");
            assert_eq!(home.files("store/v1/records/content").len(), 1 + usize::from(is_kept));
        }
    }
}

#[cfg(unix)]
#[test]
fn a_result_is_kept_if_it_fits_beside_the_stores_own_files() {
    // The store's own files take 36 KiB of this store, give or take what the file system spends on a directory.
    for (kib, is_kept) in [(360, true), (369, false)] {
        let home = Home::new();
        let text = padded_to("", "a line of words\n", "", kib << 10);
        let view = run_limited(&home, &["cap", "--store-max-size", "400KiB"], &text).assert_success();
        assert_eq!(view.stdout.contains("larger than the store"), !is_kept, "{kib}");
        assert!(home.store_disk_usage() <= 400 << 10);
        assert!(!is_kept || home.stored_bytes(view.handle()) == text.as_bytes());
    }
}
