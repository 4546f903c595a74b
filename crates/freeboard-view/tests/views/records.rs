//! Records in what tools print: Python's `repr`, aligned and drawn tables, matches, paths and commits.

use crate::support::{assert_has, first_view, lines};
use crate::tables::at;

fn hash(number: usize) -> String {
    format!("{:016x}", (number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(3)[..40].into()
}

#[test]
fn the_values_of_a_python_repr_become_json() {
    for (python, json) in [
        ("(None, True, -1e-05, nan, {1}, {2: ()})", r#"[null,true,-1e-05,null,[1],{"2":[]}]"#),
        (r#"['it\'s "so"\n', b'\x41', '\U0001f600']"#, r#"["it's \"so\"\n","A","😀"]"#),
        ("[Decimal('1.50'), UUID('ab'), np.float64(2.0)]", r#"[1.50,"ab",2.0]"#),
        ("[datetime.date(2024, 1, 2), datetime.time(3, 4)]", r#"["2024-01-02","03:04:00"]"#),
        (
            "[datetime.datetime(2024, 1, 2, 3, 4, 5, 6, tzinfo=datetime.timezone.utc)]",
            r#"["2024-01-02T03:04:05.000006Z"]"#,
        ),
        (
            "[datetime.datetime(2024, 1, 2, 0, 0, tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds=68400)))]",
            r#"["2024-01-02T00:00:00-05:00"]"#,
        ),
        ("Row(id=1, kind=<Kind.A: 1>)", r#"{"id":1,"kind":"<Kind.A: 1>"}"#),
        ("<Record id=1 name='x'>", r#"{"id":1,"name":"x"}"#),
        ("RealDictRow([('a', 1), ('b', None)])", r#"{"a":1,"b":null}"#),
        (r#"{"a": NaN, "b": -Infinity}"#, r#"{"a":null,"b":-1.7976931348623157e308}"#),
    ] {
        assert_eq!(at(&format!("Rows: [{}]", [python; 50].join(", ")), ".[49]").1, json);
        assert_eq!(at(&lines(50, |_| python.into()), ".[49]").1, json);
    }
}

#[test]
fn a_torn_repr_and_a_literal_in_source_code_are_text() {
    let rows = lines(3000, |id| format!("    {{'id': {id}}},"));
    assert_has(&first_view(format!("[{rows}]")), &["Python's repr", "3,000 objects"]);
    for text in [format!("[{rows}"), format!("ROWS = [\n{rows}]\n"), "[(".repeat(50_000)] {
        assert!(!first_view(text).contains("Python's repr"));
    }
}

#[test]
fn aligned_columns_show_the_pods_that_are_not_running() {
    let row = |[a, b, c, d, e]: [&str; 5]| format!("{a:<12}{b:<19}{c:<14}{d:<12}{e}");
    let pod = |id: usize| match id {
        200 => row(["web-200", "CrashLoopBackOff", "14 (5m ago)", "", "<none>"]),
        300 | 400 => row([&format!("web-{id}"), "Pending", "0", "", "<none>"]),
        _ => row([&format!("web-{id}"), "Running", "0", "10.0.0.1", "<none>"]),
    };
    let text =
        format!("{}\n{}", row(["NAME", "STATUS", "RESTARTS", "IP", "NOMINATED NODE"]), lines(600, pod));
    let parts =
        ["600 rows and 5 columns", "202 (STATUS CrashLoopBackOff ×1)", "web-300", "web-400", "records[0]"];
    assert_has(&first_view(&text), &parts);
    assert_eq!(
        at(&text, ".[200]").1,
        r#"{"NAME":"web-200","STATUS":"CrashLoopBackOff","RESTARTS":"14 (5m ago)","IP":null,"NOMINATED NODE":"<none>"}"#
    );
}

#[test]
fn a_row_that_a_wide_number_shifts_keeps_its_cells() {
    let size = |id: usize| if id == 7 { 123_456_789_012 } else { id };
    let rows = lines(600, |id| format!("root   {id:>5} {:>6} {:>5} ?    sh -c run  {id}", size(id), id % 9));
    let text = format!("USER     PID    VSZ   RSS TTY  COMMAND\n{rows}");
    assert_eq!(
        at(&text, ".[7]").1,
        r#"{"USER":"root","PID":7,"VSZ":123456789012,"RSS":7,"TTY":"?","COMMAND":"sh -c run  7"}"#
    );
}

#[test]
fn a_data_frame_and_a_long_listing_are_tables() {
    let rows = lines(600, |id| format!("{id:<3}  {:>9}  {id:>10}", ["New York", "Oslo"][id % 2]));
    let frame = format!("          city  unit price\n{rows}\n[600 rows x 2 columns]\n");
    let (notice, row) = at(&frame, ".[4]");
    assert_eq!(row, r#"{"index":4,"city":"New York","unit price":4}"#);
    assert_has(&notice, &["not a row: [600 rows x 2 columns]"]);

    let files = lines(600, |id| format!("-rw-r--r-- 1 ann staff {id:>4} Mar  2 10:00 my file {id}"));
    let listing = format!("total 9\n{files}");
    assert_eq!([at(&listing, ".[5].size").1, at(&listing, ".[5].name").1], ["5", "my file 5"]);
}

#[test]
fn drawn_tables_are_tables() {
    let framed = lines(600, |id| format!("│ {id:>3} │ a b │"));
    let open = lines(600, |id| format!(" {id:>3} │ a b"));
    for text in [
        format!("┌─────┬─────┐\n│ id  │ tag │\n├─────┼─────┤\n{framed}└─────┴─────┘\n"),
        format!("┌─────┬─────┐\n│ id  │ tag │\n│ int │ str │\n├─────┼─────┤\n{framed}└─────┴─────┘\n"),
        format!(" id  │ tag\n─────┼─────\n{open}(600 rows)\n"),
        format!(" id  | tag\n-----+-----\n{}(600 rows)\n", open.replace('│', "|")),
        format!("+-----+-----+\n| id  | tag |\n+-----+-----+\n{}+-----+-----+\n", framed.replace('│', "|")),
    ] {
        assert_has(&first_view(&text), &["600 rows and 2 columns"]);
        assert_eq!(at(&text, ".[-1]").1, r#"{"id":599,"tag":"a b"}"#);
    }
}

#[test]
fn a_page_that_is_mostly_a_table_is_shown_as_one() {
    let pair = |id: usize| {
        format!("<tr><td rowspan=2>g{id}<td>paid\n<tr><td>{}", if id == 70 { "lost" } else { "paid" })
    };
    let view = first_view(format!("<table><tr><th>group<th>state\n{}</table>", lines(500, pair)));
    assert_has(&view, &["1,000 rows and 2 columns", "143 (state lost ×1): g70|lost"]);
}

#[test]
fn matches_are_counted_by_file_and_report_no_errors() {
    let hit = |id: usize| format!("{}:\treturn errors.New(\"error: {id}\")", id + 1);
    let plain = lines(900, |id| format!("./src/f{}.go:{}", id / 300, hit(id)));
    let headed = lines(3, |file| format!("./src/f{file}.go\n{}", lines(300, |id| hit(file * 300 + id))));
    let context =
        lines(900, |id| format!("./src/f{0}.go-{id}-a: b\n./src/f{0}.go:{1}\n--", id / 300, hit(id)));
    for text in [&plain, &headed, &context] {
        let view = first_view(text);
        assert_has(&view, &["900 matching lines in 3 files", "./src/f1.go 300"]);
        assert!(!view.contains("report errors"), "{view}");
        assert_eq!(
            at(text, ".[300]").1,
            r#"{"file":"./src/f1.go","line":301,"text":"\treturn errors.New(\"error: 300\")"}"#
        );
    }
    let denied = format!("grep: ./key: Permission denied\n{plain}");
    assert_has(&first_view(&denied), &["900 matching lines", "Permission denied"]);
    assert_has(&at(&denied, ".[0]").0, &["leave out 1 other line"]);
}

#[test]
fn paths_are_counted_by_folder() {
    let text = lines(3000, |id| format!("./src/part{}/A::b{id}.rs", id / 1000));
    assert_has(&first_view(&text), &["3,000 paths", "./src/part2/ 1,000", ".rs ×3,000"]);
    assert_eq!(
        at(&text, ".[0]").1,
        r#"{"path":"./src/part0/A::b0.rs","folder":"./src/part0","name":"A::b0.rs"}"#
    );
}

#[test]
fn a_git_log_has_a_line_for_each_commit() {
    let patch = "\ndiff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1,2 @@\n-x\n+y\n+error: z\n";
    let stat = "\n a.py | 3 ++-\n 1 file changed, 2 insertions(+), 1 deletion(-)\n";
    for changes in [patch, stat] {
        let heading = "Author: A Dev <a@example.com>\nDate:   Mon Mar 2 10:00:00 2026 +0100";
        let text = lines(20, |id| {
            format!("commit {}\n{heading}\n\n    Change {id}\n\n    Why.\n{changes}", hash(id))
        });
        assert_has(
            &first_view(&text),
            &["20 commits", "[2026-03-02] [A Dev] Change 0", "Change 19 (a.py +2 -1)"],
        );
        let fields = r#""author":"A Dev","email":"a@example.com","date":"2026-03-02T10:00:00+01:00","subject":"Change 0","body":"Why.","files":["a.py"],"added":2,"removed":1,"line":1"#;
        assert_eq!(at(&text, ".[0]").1, format!(r#"{{"hash":"{}",{fields}}}"#, hash(0)));
    }
    let short = lines(2000, |id| format!("{} Change {id}", &hash(id)[..7]));
    assert_has(&first_view(&short), &["2,000 commits", "Change 1999"]);
}

#[test]
fn the_most_repeated_element_of_xml_gives_the_records() {
    let item =
        |id: usize| format!("<item id=\"{id}\"><name>a &amp; b</name><tag>x</tag><tag>y</tag><gone/></item>");
    let text = format!("<all>{}</all>", lines(600, item));
    assert_has(&first_view(&text), &["records gives its 600 <item>"]);
    assert_eq!(at(&text, ".[5]").1, r#"{"id":5,"name":"a & b","tag":["x","y"],"gone":""}"#);
}

#[test]
fn diagnostics_logs_and_code_have_no_records() {
    let forms: [fn(usize) -> String; 9] = [
        |id| format!("src/a.c:{}:5: warning: unused variable", id + 1),
        |id| format!("src/a.py:{}: error: Name is not defined", id + 1),
        |id| format!("src/a.py:{}:1: E302 expected 2 blank lines", id + 1),
        |id| format!("tests/test_a.py::test_{id} PASSED"),
        |id| format!("10:00:{:02}  INFO   {id:>5}  served  ok", id % 60),
        |id| format!("   Compiling crate{id} v1.0.0"),
        |id| format!("#define  FLAG_{id:<6}  {id:>5}"),
        |id| format!("{} (Ann 2026-03-02 {id}) let x = 1;", &hash(id / 9)[..8]),
        |id| format!("{}  file{id}", &hash(id)[..32]),
    ];
    for form in forms {
        let view = first_view(lines(2000, form));
        assert!(!view.contains("records"), "{view}");
    }
}

#[test]
fn a_failure_after_a_list_or_a_table_is_shown() {
    let table = format!("NAME    SIZE\n{}", lines(2000, |id| format!("n{id:<6} {id}")));
    for text in
        [table, lines(2000, |id| format!("./src/f{id}.c")), lines(2000, |id| format!("a/b.c:{}:x", id + 1))]
    {
        assert_has(&first_view(format!("{text}fatal: the disk is full\n")), &["fatal: the disk is full"]);
    }
}
