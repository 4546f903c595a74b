//! What can be told from a shell command without running it. A wrong guess changes only which view is shown.

use std::path::Path;

use freeboard_store::Handle;

/// Programs that print files as they are, or a range of their lines.
const FILE_PRINTERS: [&str; 7] = ["cat", "head", "tail", "sed", "nl", "bat", "Get-Content"];
/// Programs that have found no match or a difference, and not failed, if their exit status is 1.
const STATUS_1_IS_AN_ANSWER: [&str; 8] = ["grep", "egrep", "fgrep", "rg", "find", "diff", "test", "["];

/// The words of each simple command. Quoted text is taken to hold no command.
fn simple_commands(command: &str) -> Vec<Vec<String>> {
    let mut quote = None;
    let mut previous = ' ';
    let is_separator = |character: char| {
        let before = std::mem::replace(&mut previous, character);
        match (quote, character) {
            (None | Some('"'), _) if before == '\\' => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '&') => return before != '>',
            (None, '|' | ';' | '\n') => return true,
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        false
    };
    let words =
        command.split(is_separator).map(|part| shlex::split(part).unwrap_or_else(|| vec![part.into()]));
    words.filter(|words| !words.is_empty()).collect()
}

/// Whether `command` is the model's way to read files.
pub(super) fn only_prints_files(command: &str) -> bool {
    let commands = simple_commands(command);
    let mut programs = commands
        .iter()
        .map(|words| words[0].as_str())
        .filter(|name| !matches!(*name, "cd" | "echo"))
        .peekable();
    programs.peek().is_some() && programs.all(|name| FILE_PRINTERS.contains(&name))
}

/// The handle that `command` reads, if it is one `freeboard read` and no more.
pub(super) fn read_handle(command: &str) -> Option<String> {
    let [words] = &simple_commands(command)[..] else { return None };
    let [program, read, handle, ..] = &words[..] else { return None };
    let is_ours = Path::new(program).file_stem()? == "freeboard" && read == "read";
    (is_ours && Handle::parse(handle).is_some()).then(|| handle.clone())
}

/// Whether exit status 1 is an ordinary answer from the last program in `command`.
pub(super) fn answers_with_status_1(command: &str) -> bool {
    simple_commands(command).last().is_some_and(|words| match words[0].as_str() {
        "git" => words.iter().any(|word| word == "diff" || word == "grep"),
        program => STATUS_1_IS_AN_ANSWER.contains(&program),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_of_files_is_told_from_other_commands() {
        for read in [
            "cat a.rs",
            "cd src && sed -n '1,900p;' a.rs",
            "cat 'a | b' 2>&1 | head -n 900",
            "nl -ba a; echo; cat b",
        ] {
            assert!(only_prints_files(read), "{read}");
        }
        for other in ["", "cd src", "make | tail -n 9000", "cat a | sh", "cat 'open"] {
            assert!(!only_prints_files(other), "{other}");
        }
    }

    #[test]
    fn only_the_last_program_decides_what_status_1_means() {
        assert!(
            answers_with_status_1("make 2>&1 | grep 'a|b'")
                && answers_with_status_1("git -C x diff --exit-code")
        );
        assert!(!answers_with_status_1("grep a b; make") && !answers_with_status_1("git push"));
    }
}
