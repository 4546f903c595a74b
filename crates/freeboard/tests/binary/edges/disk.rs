//! The limits of output folders and of the ledger, each tried on both sides.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::capped::*;
use crate::support::*;

const LEDGER: &str = "store/v1/ledger";

fn start(home: &Home, flags: &[&str]) -> Proxy {
    Proxy::start_by(confined(home, MEMORY_MIB).arg("mcp").args(flags).args(["--", PUPPET]))
}

fn counts(home: &Home) -> Value {
    let stats = run(home, &["stats", "--format", "json"], "").succeeded().stdout;
    serde_json::from_str::<Value>(&stats).unwrap()["tools"][0].take()
}

/// The ledger, after one more call has been counted in it.
fn pluralize(home: &Home, store_size: &str) -> String {
    let mut proxy = start(home, &["--store-max-size", store_size]);
    proxy.text("fine");
    proxy.leave();
    std::fs::read_to_string(home.path(LEDGER)).unwrap()
}

#[test]
fn a_task_that_is_complete_is_in_flight_for_three_more_calls() {
    // File times come from a clock that ticks every few milliseconds.
    let (home, tick) = (Home::new(), || sleep(Duration::from_millis(30)));
    let mut proxy = start(&home, &["--output-dir", "out", "--output-max-size", "1GB"]);
    proxy.exchange("tools/call", json!({"name": "render"}), &json!({"task": {"taskId": "t"}}));
    tick();
    home.write("out/frame", [0; 1000]);
    proxy.exchange("tasks/get", json!({"taskId": "t"}), &json!({"taskId": "t", "status": "completed"}));
    let is_kept = || {
        run(&home, &["prune", "out", "--max-size", "1", "--store", "another"], "").succeeded();
        home.path("out/frame").exists()
    };
    // It ends within the fourth, so it overlaps the latest call until there is a fifth.
    for call in 1..=5 {
        assert!(is_kept(), "before call {call}");
        tick();
        proxy.text("Done.");
    }
    eventually(|| !is_kept());
}

#[test]
fn the_ledger_takes_a_128th_of_the_store_in_whole_blocks_up_to_1_mib() {
    for (store_size, most) in [("100kB", 4096), ("1MiB", 8192), ("1048704", 12_288), ("1GiB", 1 << 20)] {
        let home = Home::new();
        let line = pluralize(&home, store_size);
        let [at, over] = [most, most + 1].map(|len| {
            home.write(LEDGER, filled("", &line, "", len - line.len()));
            pluralize(&home, store_size).len()
        });
        assert!(at == most && over < 200, "{at} and {over} bytes of {store_size}");
    }
}

#[test]
fn a_full_ledger_is_summed_by_the_hour_then_by_the_day_and_then_loses_its_oldest_days() {
    let midnight = 20_000 * 86_400;
    for (step, lines, calls) in [(60, 4..=4, 60), (3600, 10..=10, 24), (86_400, 40..=44, 1)] {
        let (home, line) = (Home::new(), |at: u64, calls: u64| {
            format!("\nfbledger1\t{}\ttool\ts\told\t{calls}\t0\t0\t0\t0\t0\t.", midnight + at * step)
        });
        home.write(LEDGER, String::from_iter((0..240).map(|at| line(at, 1))));
        let stats = pluralize(&home, "100kB");
        assert!(lines.contains(&stats.matches("\told\t").count()), "{stats}");
        assert_has(&stats, &[&line(239, calls)]);
    }
}

#[test]
fn the_structured_content_is_counted_if_it_has_over_twice_the_characters() {
    for (len, chars) in [(200, 100), (201, 201)] {
        let home = Home::new();
        let mut proxy = start(&home, &[]);
        proxy.call(&json!({"content": [text_block(&of_tokens(50))], "structuredContent": structured(len)}));
        proxy.leave();
        assert_eq!(counts(&home)["chars_in"], chars);
    }
}

#[test]
fn a_process_that_is_killed_has_written_all_but_its_last_moment() {
    let home = Home::new();
    let mut proxy = start(&home, &[]);
    proxy.text("fine");
    // A quarter of a second, and a margin for a busy machine.
    sleep(Duration::from_millis(250 + 2000));
    proxy.process.kill().unwrap();
    assert_eq!(counts(&home)["calls"], 1);
}

#[cfg(unix)]
#[test]
fn records_take_an_eighth_of_the_store_or_half_of_it_up_to_8_mib() {
    let (old, body) = ("store/v1/records/content/aaaaaaaaaaaaaaaaaaaa", chat("gpt-4o", 8).to_string());
    for (store_size, share) in [("4MiB", 2_usize << 20), ("32MiB", 8 << 20), ("80MiB", 10 << 20)] {
        // Their own files and the new cut take a 64th of the share and 32 KiB, give or take a folder.
        for (kib_left, is_kept) in [(48, true), (16, false)] {
            let home = Home::new();
            home.write(old, vec![b'x'; share - share / 64 - kib_left * 1024]);
            run(&home, &["fit", "--window", "4000", "--store-max-size", store_size], &body).succeeded();
            assert_eq!(home.path(old).exists(), is_kept, "{kib_left} KiB left of {store_size}");
            assert_eq!(home.files("store/v1/records/content").len(), 1 + usize::from(is_kept));
        }
    }
}
