//! What the first release stored opens in every later one. Never rewrite the fixture: add another.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::Home;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/first-release");
const STORED_HANDLE: &str = "jxj6wgjytmtnk5pba6r2";
const EVICTED_HANDLE: &str = "ttfd7cgrn3gjhazyqxrs";

fn copy_dir(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_dir(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// A home directory with a copy of the fixture.
fn home_with_fixture() -> Home {
    let home = Home::new();
    copy_dir(Path::new(FIXTURE), &home.path(""));
    home
}

#[test]
fn stored_content_keeps_its_bytes_and_its_handle() {
    let home = home_with_fixture();
    let numbers: String = (1..=300).map(|number| format!("{number}\n")).collect();
    assert_eq!(home.stored_bytes(STORED_HANDLE), numbers.as_bytes());
    assert_eq!(home.run(&["cap", "--max-chars", "800"], &numbers).assert_success().handle(), STORED_HANDLE);
    home.run(&["read", EVICTED_HANDLE], "").assert_usage_error(&["was evicted", "cap of standard input"]);
}

#[test]
fn a_recorded_cut_is_replayed_byte_for_byte() {
    let home = home_with_fixture();
    let sent = home.run(&["fit", "--window", "100000", "request.json"], "").assert_success().stdout_bytes;
    assert_eq!(sent, fs::read(home.path("fitted.json")).unwrap());
}

#[test]
fn usage_stats_are_read() {
    let stats = home_with_fixture().run(&["stats", "--format", "json"], "").assert_success().json();
    assert_eq!((&stats["tools"][0]["server"], &stats["tools"][0]["reads"]), (&json!("desk"), &json!(1)));
}
