//! Flags, environment variables and the TOML file.

use crate::support::{FREEBOARD, Home, Output, StdioProxy, assert_contains, numbered_lines, text_result};

fn reported_limit(output: &Output) -> &str {
    output.stdout.split_once("the limit is ").unwrap().1.split(' ').next().unwrap()
}

#[cfg(unix)]
#[test]
fn a_flag_overrides_the_environment_which_overrides_the_file() {
    let home = Home::new();
    let cap = |flags: &[&str], variables: &[(&str, &str)]| {
        Output::run(
            home.command(FREEBOARD).arg("cap").args(flags).envs(variables.iter().copied()),
            numbered_lines(9000).as_bytes(),
        )
    };
    for planted in ["freeboard.toml", "config.toml", "freeboard/config.toml"] {
        home.write(planted, "max_tokens = 999");
    }
    assert_eq!(
        reported_limit(&cap(&[], &[("XDG_CONFIG_HOME", ".")])),
        "10,000",
        "nothing is read from the current directory"
    );
    home.write(".config/freeboard/config.toml", "max_tokens = 3000");
    assert_eq!(reported_limit(&cap(&[], &[])), "3,000");
    home.write("other.toml", "\u{feff}max-tokens = \"4k\"\r\n");
    assert_eq!(reported_limit(&cap(&["--config", "other.toml"], &[])), "4,000");
    assert_eq!(reported_limit(&cap(&[], &[("FREEBOARD_MAX_TOKENS", "2,000")])), "2,000");
    assert_eq!(
        reported_limit(&cap(&["--max-tokens", "1_000"], &[("FREEBOARD_MAX_TOKENS", "2000")])),
        "1,000"
    );
}

#[test]
fn tools_can_have_their_own_settings() {
    let home = Home::new();
    let toml = "[tools.terse]\nmax_tokens = 300\n[tools.export]\nexempt = true\n[tools.\"vault.get\"]\nstore = false\n";
    home.write(
        "c.toml",
        toml.encode_utf16().fold(vec![0xff, 0xfe], |bytes, unit| [bytes, unit.to_le_bytes().into()].concat()),
    );
    let mut proxy = StdioProxy::start(&home, &["--config", "c.toml"]);
    let large = text_result(&numbered_lines(9000));
    assert_eq!(proxy.call_tool_returning("export", &large).value, large);
    let unstored = proxy
        .call_tool_returning("vault.get", &large)
        .assert_capped()
        .assert_says(&["not kept: this tool is set not to be stored"]);
    assert!(unstored.suggestions().is_empty() && home.files("store/v1/content").is_empty());
    proxy.call_tool_returning("terse", &large).assert_within(300, 40_000).handle();
}

#[test]
fn human_readable_sizes_are_parsed() {
    let home = Home::new();
    let store = |size: &str| home.run(&["store", "--store-max-size", size], "");
    for (written, shown) in [
        ("512", "512 B"),
        ("2 kb", "2.0 KiB"),
        ("10MB", "9.5 MiB"),
        ("1.5 GiB", "1.5 GiB"),
        ("1,048,576", "1.0 MiB"),
        ("1g", "953.7 MiB"),
    ] {
        assert_contains(&store(written).stdout, &[&format!("of {shown}\n")]);
    }
    for wrong in ["ten", "-5", "0", "0MB", "", "1,5 GB", "1.5", "5 XB", "1e3", "99999999999 TB"] {
        store(wrong).assert_usage_error(&["--store-max-size"]);
    }
}

#[test]
fn an_invalid_setting_is_rejected_with_its_source() {
    let home = Home::new();
    home.run(&["cap", "--max-tokens", "199"], "x").assert_usage_error(&["199 tokens", "200"]);
    home.run(&["cap", "--max-chars", "799"], "x").assert_usage_error(&["799 characters", "800"]);
    home.run(&["cap", "--tokenizer", "gpt2"], "x").assert_usage_error(&["o200k, cl100k"]);
    home.run(&["cap", "--store-max-age", "5"], "x").assert_usage_error(&["with its unit"]);
    home.run(&["cap", "--config", "absent.toml"], "x").assert_usage_error(&["absent.toml"]);
    Output::run(home.command(FREEBOARD).arg("cap").env("FREEBOARD_MAX_CHARS", "lots"), b"x")
        .assert_usage_error(&["FREEBOARD_MAX_CHARS"]);
    for (toml, message) in [
        ("max_token = 500", "Did you mean max_tokens?"),
        ("max_tokens = [500]", "plain value"),
        ("max_tokens = ", "line 1"),
        ("[tools.a]\nexemt = true", "Did you mean exempt?"),
        ("[[output]]\ndir = \"out\"", "needs max_size"),
    ] {
        home.write("c.toml", toml);
        home.run(&["cap", "--config", "c.toml"], "x").assert_usage_error(&["c.toml", message]);
    }
}

#[test]
fn the_help_says_which_flags_may_be_repeated() {
    let help = Home::new().run(&["prune", "--help"], "").assert_success().stdout;
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(&help, &["a running log. May be repeated"]);
    assert_eq!(help.matches("May be repeated").count(), 1);
}
