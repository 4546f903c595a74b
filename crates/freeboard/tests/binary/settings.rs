//! Flags, the environment and the TOML file.

use crate::support::*;

fn limit(ran: &Ran) -> &str {
    ran.stdout.split_once("the limit is ").unwrap().1.split(' ').next().unwrap()
}

#[cfg(unix)]
#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let home = Home::new();
    let cap = |flags: &[&str], variables: &[(&str, &str)]| {
        Ran::of(
            home.program(FREEBOARD).arg("cap").args(flags).envs(variables.iter().copied()),
            numbered_lines(9000).as_bytes(),
        )
    };
    for planted in ["freeboard.toml", "config.toml", "freeboard/config.toml"] {
        home.write(planted, "max_tokens = 999");
    }
    assert_eq!(
        limit(&cap(&[], &[("XDG_CONFIG_HOME", ".")])),
        "10,000",
        "nothing is read from the current folder"
    );
    home.write(".config/freeboard/config.toml", "max_tokens = 3000");
    assert_eq!(limit(&cap(&[], &[])), "3,000");
    home.write("other.toml", "\u{feff}max-tokens = \"4k\"\r\n");
    assert_eq!(limit(&cap(&["--config", "other.toml"], &[])), "4,000");
    assert_eq!(limit(&cap(&[], &[("FREEBOARD_MAX_TOKENS", "2,000")])), "2,000");
    assert_eq!(limit(&cap(&["--max-tokens", "1_000"], &[("FREEBOARD_MAX_TOKENS", "2000")])), "1,000");
}

#[test]
fn single_tools_have_settings_of_their_own() {
    let home = Home::new();
    let toml = "[tools.terse]\nmax_tokens = 300\n[tools.export]\nexempt = true\n[tools.\"vault.get\"]\nstore = false\n";
    home.write(
        "c.toml",
        toml.encode_utf16().fold(vec![0xff, 0xfe], |bytes, unit| [bytes, unit.to_le_bytes().into()].concat()),
    );
    let mut proxy = Proxy::start(&home, &["--config", "c.toml"]);
    let large = text_result(&numbered_lines(9000));
    assert_eq!(proxy.call_tool("export", &large).value, large);
    let unstored =
        proxy.call_tool("vault.get", &large).capped().says(&["not kept: this tool is set not to be stored"]);
    assert!(unstored.advice().is_empty() && !home.path("store").exists());
    proxy.call_tool("terse", &large).within(300, 40_000).handle();
}

#[test]
fn sizes_are_read_as_people_write_them() {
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
        assert_has(&store(written).stdout, &[&format!("of {shown}\n")]);
    }
    for wrong in ["ten", "-5", "0", "0MB", "", "1,5 GB", "1.5", "5 XB", "1e3", "99999999999 TB"] {
        store(wrong).refused(&["--store-max-size"]);
    }
}

#[test]
fn a_wrong_setting_is_refused_with_its_place() {
    let home = Home::new();
    home.run(&["cap", "--max-tokens", "199"], "x").refused(&["199 tokens", "200"]);
    home.run(&["cap", "--max-chars", "799"], "x").refused(&["799 characters", "800"]);
    home.run(&["cap", "--tokenizer", "gpt2"], "x").refused(&["o200k, cl100k"]);
    home.run(&["cap", "--store-max-age", "5"], "x").refused(&["with its unit"]);
    home.run(&["cap", "--config", "absent.toml"], "x").refused(&["absent.toml"]);
    Ran::of(home.program(FREEBOARD).arg("cap").env("FREEBOARD_MAX_CHARS", "lots"), b"x")
        .refused(&["FREEBOARD_MAX_CHARS"]);
    for (toml, said) in [
        ("max_token = 500", "Did you mean max_tokens?"),
        ("max_tokens = [500]", "plain value"),
        ("max_tokens = ", "line 1"),
        ("[tools.a]\nexemt = true", "Did you mean exempt?"),
        ("[[output]]\ndir = \"out\"", "needs max_size"),
    ] {
        home.write("c.toml", toml);
        home.run(&["cap", "--config", "c.toml"], "x").refused(&["c.toml", said]);
    }
}

#[test]
fn the_help_says_which_flags_may_be_repeated() {
    let help = Home::new().run(&["prune", "--help"], "").succeeded().stdout;
    let help = Vec::from_iter(help.split_whitespace()).join(" ");
    assert_has(&help, &["a running log. May be repeated"]);
    assert_eq!(help.matches("May be repeated").count(), 1);
}
