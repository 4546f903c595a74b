//! Names a shell command by its program, so that its runs add up and none of its arguments gets into a report.

/// Commands that only prepare for the one that matters.
const PREPARATIONS: [&str; 8] = ["cd", "pushd", "export", "source", ".", "set", "unset", "sleep"];
/// Words that stand before a program.
const PREFIXES: [&str; 7] = ["sudo", "env", "time", "timeout", "exec", "nohup", "command"];
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
/// Programs whose next word says what they do.
const WITH_SUBCOMMANDS: [&str; 19] = [
    "apt",
    "apt-get",
    "bun",
    "cargo",
    "docker",
    "dotnet",
    "gh",
    "git",
    "go",
    "kubectl",
    "make",
    "mvn",
    "npm",
    "npx",
    "pip",
    "pnpm",
    "terraform",
    "uv",
    "yarn",
];

/// The first program of `script` that does some work, such as `cargo test` for `cd app && cargo test -q | tail`.
pub(super) fn of_script(script: &str) -> Option<String> {
    let mut commands =
        script.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(commands_in);
    commands.find_map(|words| of_words(&words))
}

/// The same for a program with its arguments.
pub(super) fn of_words(words: &[String]) -> Option<String> {
    let is_prefix = |word: &str| {
        word.contains('=')
            || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            || PREFIXES.contains(&word)
    };
    let (path, arguments) = words[words.iter().position(|word| !is_prefix(word))?..].split_first()?;
    let program =
        path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty() && !PREPARATIONS.contains(name))?;
    let is_name = |word: &str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
    };
    Some(match arguments {
        // A script in a script needs ever more quotes, so this ends soon.
        [flag, script, ..] if SHELLS.contains(&program) && flag.starts_with('-') && flag.ends_with('c') => {
            of_script(script).unwrap_or_else(|| program.into())
        }
        [flag, module, ..] if program.starts_with("python") && flag == "-m" => {
            format!("{program} -m {module}")
        }
        [next, ..] if WITH_SUBCOMMANDS.contains(&program) && is_name(next) => format!("{program} {next}"),
        _ => program.into(),
    })
}

/// The words of each command in `line`. A quote may be left open, since a line can be the first of many.
fn commands_in(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut is_escaped = false;
    for letter in line.chars().map(Some).chain([None]) {
        match letter {
            Some(letter) if std::mem::take(&mut is_escaped) => word.push(letter),
            Some('\\') if quote != Some('\'') => is_escaped = true,
            Some(_) if letter == quote => quote = None,
            Some('\'' | '"') if quote.is_none() => quote = letter,
            Some(letter) if quote.is_some() || !(letter.is_whitespace() || ";&|()".contains(letter)) => {
                word.push(letter)
            }
            _ => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                if !letter.is_some_and(char::is_whitespace) {
                    commands.push(std::mem::take(&mut words));
                }
            }
        }
    }
    commands
}
