//! A store that the library shares with the program.

use std::fs;

use freeboard::cap::Capper;
use freeboard::fit::Fitter;

use crate::support::{Home, chat_request, numbered_lines};

/// Adds a stored result that claims `mib` MiB, and has the next writer count it. Returns whether it is still there.
fn add_large_result(home: &Home, letter: &str, mib: u64) -> impl Fn() -> bool + use<> {
    let path = home.write(&format!("store/v1/content/{}", letter.repeat(20)), "");
    fs::File::options().write(true).open(&path).unwrap().set_len(mib << 20).unwrap();
    fs::remove_file(home.path("store/v1/books")).ok();
    move || path.exists()
}

fn write_with_both(home: &Home, turns: usize) {
    let request = chat_request("gpt-4o", turns).to_string();
    let fitted = Fitter::new(home.path("store")).window(8000).fit(request.as_bytes()).unwrap();
    assert!(fitted.body().len() < request.len());
    assert!(Capper::new(home.path("store")).cap("t", &numbered_lines(9000 + turns))[0].contains("handle"));
}

#[test]
fn the_library_keeps_to_the_larger_budget_of_the_program() {
    let home = Home::new();
    home.run(&["cap", "--store-max-size", "3GiB"], numbered_lines(9000)).assert_success();
    let is_kept = add_large_result(&home, "a", 2500);
    write_with_both(&home, 30);
    assert!(is_kept());
    let is_second_kept = add_large_result(&home, "b", 1000);
    write_with_both(&home, 31);
    assert!(!is_kept() && is_second_kept(), "that budget is still a limit");

    let request = chat_request("gpt-4o", 40).to_string();
    Fitter::new(home.path("store")).store_max_size(100 << 20).window(8000).fit(request.as_bytes()).unwrap();
    assert!(!is_second_kept() && !home.path("store/v1/budget").exists());
}

#[test]
fn a_large_store_with_no_recorded_budget_is_not_shrunk() {
    let home = Home::new();
    let is_kept = add_large_result(&home, "a", 1500);
    write_with_both(&home, 30);
    assert!(is_kept());
}

/// Counts the threads of a process of its own, since other tests start theirs at any time.
#[cfg(target_os = "linux")]
#[test]
fn large_reads_share_one_thread() {
    const IS_CHILD: &str = "COUNTS_THREADS";
    let home = Home::new();
    if std::env::var_os(IS_CHILD).is_none() {
        let mut child = home.command(std::env::current_exe().unwrap().to_str().unwrap());
        child.env(IS_CHILD, "1").args(["--exact", "store::library::large_reads_share_one_thread"]);
        let output = crate::support::Output::run(&mut child, b"");
        assert!(output.stdout.contains("1 passed"), "{}", output.stdout);
        return;
    }
    let capper = Capper::new(home.path("store"));
    let view = capper.cap("t", &numbered_lines(30_000)).remove(0);
    let handle = &view.split_once(r#""handle":""#).unwrap().1[..20];
    let arguments = format!(r#"{{"handle":"{handle}","lines":"7"}}"#);
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    for _ in 0..20 {
        capper.read(&arguments).unwrap();
        Capper::new(home.path("store")).read(&arguments).unwrap();
    }
    assert!(threads() <= before + 1, "{} threads after {before}", threads());
}
