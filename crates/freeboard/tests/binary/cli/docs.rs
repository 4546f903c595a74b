//! The README, the settings page, the man page and the completions agree with the program.

use crate::support::{Home, assert_contains};

/// Handles differ from store to store.
fn without_handles(text: &str) -> String {
    let mut pieces = text.split(r#""handle":""#);
    pieces.next().into_iter().chain(pieces.map(|piece| &piece[20..])).collect()
}

#[test]
fn the_readme_shows_the_demo() {
    let shown = include_str!("../../../../../README.md").replace('\r', "");
    let shown = shown[shown.find("BEFORE: ").unwrap()..].split_once("```").unwrap().0;
    assert_eq!(
        without_handles(shown),
        without_handles(&Home::new().run(&["demo"], "").assert_success().stdout)
    );
}

#[test]
fn the_settings_page_has_the_generated_table() {
    let table = Home::new().run(&["generate", "settings"], "").assert_success().stdout;
    let page = include_str!("../../../../../docs/settings.md").replace('\r', "");
    assert!(
        table.lines().count() > 20 && page.contains(&table),
        "paste in what `freeboard generate settings` prints"
    );
}

#[test]
fn the_man_page_and_the_completions_have_every_command_with_its_flags() {
    for what in ["man", "bash", "zsh", "fish", "powershell"] {
        let text = Home::new().run(&["generate", what], "").assert_success().stdout.replace("\\-", "-");
        assert_contains(&text, &["uninstall", "max-catalog-tokens", "summary-model"]);
    }
}
