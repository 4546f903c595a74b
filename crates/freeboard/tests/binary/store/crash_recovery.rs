//! Four processes write to one small store and are killed at random points.

#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::{FREEBOARD, Home, Output};

const PROCESSES: usize = 4;
const KILLS: usize = 500;
const BUDGET: u64 = 6 << 20;
const CAP: [&str; 5] = ["cap", "--store-max-size", "6MiB", "--tokenizer", "chars"];

/// Long lines make the view quick, so that more of the kills hit the store.
fn content(process: usize, round: usize) -> String {
    format!("{process} {round}\n") + &("word ".repeat(200) + "\n").repeat(300 + round % 7 * 120)
}

/// Returns how many kills left the eviction index dirty, which means that they hit a write or an eviction.
fn write_and_kill(home: &Home, process: usize) -> usize {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[process as u8; 32]);
    let mut kills = 0;
    let mut mid_write_kills = 0;
    let mut run_time = Duration::ZERO;
    for round in 0.. {
        let input = home.write(&format!("input-{process}"), content(process, round));
        let started = Instant::now();
        if round % 3 == 0 {
            let view = Output::run(home.command(FREEBOARD).args(CAP).arg(&input), b"").assert_success();
            run_time = started.elapsed();
            let read = home.run(&["read", view.handle(), "--raw"], "");
            assert!(
                read.stdout == content(process, round)
                    || read.stderr.contains("evicted")
                    || read.stderr.contains("Nothing is stored"),
                "{}",
                read.stderr
            );
            continue;
        }
        let mut child = home.command(FREEBOARD).args(CAP).arg(&input).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(run_time.mul_f64(random.random()));
        child.kill().unwrap();
        if child.wait().unwrap().signal().is_some() {
            kills += 1;
        }

        let index = File::open(home.path("store/v1/books")).unwrap();
        index.lock().unwrap();
        if !fs::read(home.path("store/v1/books")).unwrap().starts_with(b"fbbooks1") {
            mid_write_kills += 1;
        }
        assert!(home.store_disk_usage() <= BUDGET);
        // How many kills hit a write varies with the machine.
        if kills * PROCESSES >= KILLS && (mid_write_kills >= 3 || kills >= 2 * KILLS) {
            break;
        }
    }
    mid_write_kills
}

#[test]
fn killed_writers_corrupt_no_entry_and_leave_no_garbage() {
    let home = &Home::new();
    let mid_write_kills: usize = thread::scope(|scope| {
        let writers: Vec<_> =
            (0..PROCESSES).map(|process| scope.spawn(move || write_and_kill(home, process))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    assert!(mid_write_kills >= 10, "only {mid_write_kills} kills hit a write");

    home.run(&CAP, content(9, 9)).assert_success();
    let (handles, others): (Vec<_>, Vec<_>) =
        home.files("store/v1").into_iter().partition(|name| name.starts_with("content/"));
    // Only a writer that is slow lives to write its count of evictions.
    assert_eq!(
        Vec::from_iter(others.iter().filter(|name| *name != "ledger")),
        ["books", "removed", "secret"]
    );
    assert!(home.store_disk_usage() > BUDGET * 3 / 4, "space that killed writers reserved is reclaimed");
    for handle in handles {
        let text = String::from_utf8(home.stored_bytes(&handle["content/".len()..])).unwrap();
        let (process, round) = text.lines().next().unwrap().split_once(' ').unwrap();
        assert!(text == content(process.parse().unwrap(), round.parse().unwrap()));
    }
}
