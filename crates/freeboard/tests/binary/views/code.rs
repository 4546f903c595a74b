//! Views of source code and diffs.

use super::checked_view;
use crate::support::{Home, StdioProxy};

#[test]
fn source_code_lists_its_definitions_with_their_lines() {
    let languages = [
        (
            "class A#:\n    def go(self):\n        x = f(1)\n        return x\n\n",
            "6-9: class A1:",
            "7-9:   def go(self):",
        ),
        ("impl A# {\n    pub fn go() {\n        f();\n    }\n}\n", "6-10: impl A1", "7-9:   pub fn go()"),
        ("static int\ngo#(int a)\n{\n    if (a) {\n    }\n}\n", "8-12: go1(int a)", "2-6: go0(int a)"),
        (
            "export const go# = async (a) => {\n  run(a, () => {\n  });\n};\n",
            "5-8: export const go1",
            "1-4: export",
        ),
    ];
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for (unit, outer, inner) in languages {
        let source: String = (0..1500).map(|index| unit.replace('#', &index.to_string())).collect();
        checked_view(&mut proxy, &source, &["source code", outer]);
        let long = source[..source.match_indices('\n').nth(59).unwrap().0 + 1].to_owned();
        checked_view(&mut proxy, &(long + &"// the same remark;\n".repeat(3000)), &[outer, inner]);
    }
}

#[test]
fn a_diff_lists_its_files() {
    let hunk = format!(
        "@@ -1,902 +1,901 @@\n{}--- a removed comment\n-b\n+++ an added one\n",
        " the same as before\n".repeat(900)
    );
    let changed =
        |name: &str| format!("diff --git a/{name} b/{name}\nindex 1..2\n--- a/{name}\n+++ b/{name}\n{hunk}");
    let others = "diff --git a/old b/new name\nrename from old\nrename to new name\ndiff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n";
    let diff =
        format!("commit 1\n{}{}{}{others}", changed("a.sql"), changed("src/b c.sql"), changed("c.sql"));
    let parts = [
        "5 files: 3 lines added, 7 removed",
        "910-1817: src/b c.sql +1 -2",
        "new name +0 -0, renamed from old",
        "gone +0 -1, deleted",
    ];
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    checked_view(&mut proxy, &diff, &parts);
}

#[test]
fn comments_are_not_headings_and_code_with_line_numbers_is_code() {
    let unit = |index: usize| {
        format!(
            "# Does a thing,\n# and another.\ndef go{index}(a):\n    \"\"\"Words\n\n    and more words\n    \"\"\"\n    return a\n\n"
        )
    };
    let python: String = (0..900).map(unit).collect();
    let numbered: String =
        python.lines().zip(1..).map(|(line, number)| format!("{number:6}\t{line}\n")).collect();
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for text in [&python, &numbered] {
        checked_view(&mut proxy, text, &["900 definitions", "12-17: def go1(a):"]);
    }
}
