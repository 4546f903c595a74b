//! `freeboard prune`, and the directories that it refuses to touch.

use crate::support::{FREEBOARD, Home, Output, assert_contains, numbered_lines};

fn prune(home: &Home, max_size: &str, flags: &[&str]) -> Output {
    home.run(&[&["prune", "out", "--max-size", max_size], flags].concat(), "")
}

#[test]
fn the_oldest_files_are_removed_at_any_depth_until_the_budget_is_met() {
    let home = Home::new();
    for (name, days) in [("a/b/oldest", 9), ("old", 8), ("c/middle", 7), ("c/new", 6), ("newest", 5)] {
        home.write_aged(&format!("out/{name}"), 1000, days);
    }
    std::fs::create_dir(home.path("out/was-empty")).unwrap();
    let dry = prune(&home, "2999", &["--dry-run"]).assert_success();
    assert_contains(&dry.stdout, &["oldest (1000 B)", "would remove 3 files (2.9 KiB), leaving 2 files"]);
    assert_eq!(home.files("out").len(), 5);

    assert_eq!(
        prune(&home, "2999", &[]).assert_success().stdout,
        dry.stdout.replace("would remove", "removed")
    );
    assert_eq!(home.files("out"), ["c/new", "newest"]);
    assert!(!home.path("out/a").exists() && home.path("out/was-empty").exists());
    assert_contains(&prune(&home, "2000", &[]).stdout, &["removed 0 files"]);
}

#[test]
fn pinned_files_count_toward_the_budget_and_are_kept() {
    let home = Home::new();
    for name in ["deep/run.log", "keep/a/b", "top.md", "deep/top.md", "exact/one", "exact/two/three", "other"]
    {
        home.write_aged(&format!("out/{name}"), 1000, 9);
    }
    let absolute = home.path("out/top.md");
    let output = prune(
        &home,
        "1",
        &["--pin", "*.log", "--pin", "keep/", "--pin", absolute.to_str().unwrap(), "--pin", "exact/o*"],
    )
    .assert_success();
    assert_eq!(home.files("out"), ["deep/run.log", "exact/one", "keep/a/b", "top.md"]);
    assert_contains(&output.stderr, &["stays over its budget"]);
    prune(&home, "1", &["--pin", "a[b"]).assert_usage_error(&["pin is invalid"]);
}

#[cfg(unix)]
#[test]
fn symlinks_are_not_followed() {
    let home = Home::new();
    home.write_aged("outside/precious", 9000, 30);
    home.write_aged("out/file", 1000, 1);
    home.shell("ln -s ../outside out/folder-link; ln -s ../outside/precious out/file-link; mkfifo out/pipe")
        .assert_success();
    prune(&home, "1", &[]).assert_success();
    assert_eq!(
        (home.files("out"), home.files("outside")),
        (["file-link", "folder-link", "pipe"].map(String::from).into(), vec!["precious".into()])
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_cannot_be_removed_does_not_stop_pruning() {
    let home = Home::new();
    // Not even root can remove a file by a path of over 4,096 bytes.
    let dir = format!("out/{}", vec!["d".repeat(200); 19].join("/"));
    home.shell(&format!(
        "mkdir -p {dir} && cd {dir} && mkdir {0} && cd {0} && echo x > {0}",
        "e".repeat(200)
    ))
    .assert_success();
    home.write("out/newer", "x");
    let output = prune(&home, "1", &[]);
    assert_eq!(output.status, Some(1));
    assert_contains(&output.stderr, &["cannot free disk space at"]);
    assert!(!home.path("out/newer").exists());
}

#[test]
fn a_store_inside_the_directory_is_not_pruned() {
    let home = Home::new();
    home.run(&["cap", "--store", "out/store"], numbered_lines(9000));
    let before = home.files("out");
    prune(&home, "1", &["--store", "out/store"]).assert_success();
    assert_eq!(home.files("out"), before);
}

#[cfg(unix)]
#[test]
fn unsafe_directories_are_rejected_with_the_reason() {
    let home = Home::new();
    for name in ["users/me/notes", "repo/.git/HEAD", "work/tree/.git", "work/notes"] {
        home.write_aged(name, 1000, 9);
    }
    home.shell("ln -s users/me link").assert_success();
    let before = home.files("");
    for (dir, reason) in [
        ("users/me", "is a home folder"),
        ("link", "is a home folder"),
        ("users", "contains a home folder"),
        ("repo", "holds .git"),
        ("repo/.git", "part of a .git folder"),
        ("work", "holds tree/.git"),
    ] {
        for arguments in
            [&["prune", dir, "--max-size", "1"][..], &["mcp", "--output-dir", dir, "--output-max-size", "1"]]
        {
            let mut command = home.command(FREEBOARD);
            Output::run(
                command.env("HOME", home.path("users/me")).args(arguments).args(["--state-dir", "state"]),
                b"",
            )
            .assert_usage_error(&[reason]);
        }
    }
    assert!(before.iter().all(|name| home.path(name).exists()));
    home.run(&["prune", "/", "--max-size", "1000000TB", "--dry-run"], "")
        .assert_usage_error(&["is the root"]);
    home.run(&["prune", "absent", "--max-size", "1"], "").assert_usage_error(&["cannot use the folder"]);
}
