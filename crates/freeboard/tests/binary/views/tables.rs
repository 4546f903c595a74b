//! Views of CSV, TSV and Markdown tables.

use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, ToolResult, assert_contains};

const ROWS: usize = 3000;

fn row(id: usize) -> [String; 5] {
    let city = ["Oslo", "São Paulo", "Paris, Texas"][id % 3];
    let note = if id.is_multiple_of(7) { "says \"hi\"\nand leaves" } else { "" };
    [id.to_string(), format!("{:03}", id % 1000), city.into(), format!("{}.{}5", id, id % 10), note.into()]
}

/// The table as delimited text, with each row passed through `change`.
fn delimited(header: &[&str], delimiter: char, change: impl Fn([String; 5]) -> [String; 5]) -> String {
    let quoted = |cell: &str| {
        if cell.contains([delimiter, '"', '\n']) {
            format!("\"{}\"", cell.replace('"', "\"\""))
        } else {
            cell.into()
        }
    };
    let line = |cells: &[&str]| {
        cells.iter().map(|cell| quoted(cell)).collect::<Vec<_>>().join(&delimiter.to_string()) + "\n"
    };
    let rows = (0..ROWS).map(|id| line(&change(row(id)).each_ref().map(String::as_str)));
    (!header.is_empty()).then(|| line(header)).into_iter().chain(rows).collect()
}

const HEADER: [&str; 5] = ["id", "code", "city", "price", "note"];

fn plain_csv() -> String {
    delimited(&HEADER, ',', |row| row)
}

/// A sample of rows and a sum, which must not depend on how the table was written.
fn sample(proxy: &mut StdioProxy, view: &ToolResult) -> Value {
    proxy
        .read(&view.handle(), json!({"jq": "[length, .[7], .[2999], (map(.price * 100 | round) | add)]"}))
        .assert_success()
        .json()
}

#[test]
fn every_way_to_save_a_table_gives_the_same_answers() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let expected = json!([
        ROWS,
        {"id": 7, "code": "007", "city": "São Paulo", "price": 7.75, "note": "says \"hi\"\nand leaves"},
        {"id": 2999, "code": "999", "city": "Paris, Texas", "price": 2999.95, "note": null},
        (0..ROWS).map(|id| id * 100 + id % 10 * 10 + 5).sum::<usize>(),
    ]);
    let priced = |write: fn(&str) -> String| {
        move |mut row: [String; 5]| {
            row[3] = write(&row[3]);
            row
        }
    };
    let grouped: fn(&str) -> String = |price| match price.len() {
        7 => format!("{},{}", &price[..1], &price[1..]),
        _ => price.into(),
    };
    let forms = [
        (plain_csv(), "commas"),
        (delimited(&HEADER, '\t', |row| row), "tabs"),
        (
            delimited(&HEADER, ';', priced(|price| price.replace('.', ","))),
            "comma was read as the decimal mark",
        ),
        (
            delimited(&HEADER, ',', priced(|price| price.replace('.', ","))),
            "comma was read as the decimal mark",
        ),
        (delimited(&HEADER, ',', priced(grouped)), "commas"),
        (format!("\u{feff}{}", plain_csv().replace(",\n", ",\r\n")), "line 1 is the header"),
        (format!("Sales, by city\n\n{}\n,,,,\n", plain_csv()), "Above it, not a row: Sales, by city"),
        (format!("Sales,,,,\n,,,,\n{}Total,,,99,\n", plain_csv()), "Below it, not a row: Total"),
        (format!("Here you are:\n```csv\n{}```\n", plain_csv()), "line 3 is the header"),
        (plain_csv().replace("\n50,", "\n\n,,,,\nid,code,city,price,note\n50,"), "header comes 1 time more"),
    ];
    for (text, reading) in forms {
        let view = proxy.call_returning_text(text).assert_capped().assert_says(&[
            "3,000 rows and 5 columns",
            reading,
            ".price: number, 0.05 to 2999.95",
        ]);
        assert_eq!(sample(&mut proxy, &view), expected, "{reading}");
    }
}

#[test]
fn other_encodings_are_read_and_named() {
    let home = Home::new();
    let utf16 =
        [0xfeff].into_iter().chain(plain_csv().encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let latin: Vec<_> = plain_csv().chars().map(|character| character as u8).collect();
    for (bytes, name) in [(utf16, "UTF-16"), (latin, "Windows-1252")] {
        let view = home.run(&["cap"], &bytes).assert_success();
        assert_contains(&view.stdout, &["3,000 rows", name]);
        assert_contains(&home.run(&["read", view.handle(), "--jq", ".[1].city"], "").stdout, &["São Paulo"]);
        assert_eq!(home.stored_bytes(view.handle()), bytes);
    }
}

#[test]
fn unnamed_and_duplicate_columns_get_names() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for (header, remark, names) in [
        (&[][..], "no header", json!(["column_1", "column_2", "column_3", "column_4", "column_5"])),
        (&["", "a", "a", "a_2", "b c"], "got a number", json!(["column_1", "a", "a_3", "a_2", "b c"])),
    ] {
        let view =
            proxy.call_returning_text(delimited(header, ',', |row| row)).assert_says(&["3,000 rows", remark]);
        assert_eq!(proxy.read(&view.handle(), json!({"jq": ".[0] | keys_unsorted"})).json(), names);
    }
}

#[test]
fn a_column_has_one_type_whatever_its_first_rows_show() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let rows: String = (0..6000).map(|id| format!("{};1,{:03};{id}\n", 10_000 + id, id % 1000)).collect();
    let view = proxy.call_returning_text(format!("zip;weight;n\n{rows}00501;2,5;NA\n5\n6;1;2;3\n"));
    let view =
        view.assert_says(&["Digits stay text", "NA and similar", "1 row with too few cells", "line 6,004"]);
    let read = proxy.read(&view.handle(), json!({"jq": "[.[1], .[-3], .[-1].extra_4]"})).json();
    assert_eq!(
        read,
        json!([{"zip": "10001", "weight": 1.001, "n": 1}, {"zip": "00501", "weight": 2.5, "n": null}, "3"])
    );
}

#[test]
fn a_markdown_table_is_a_table() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let rows: String = (0..4000).map(|id| format!("| {id} | team\\|{} |\n", id % 3)).collect();
    let view = proxy
        .call_returning_text(format!("| id | team |\n|---:|---|\n{rows}"))
        .assert_says(&["4,000 rows and 2 columns"]);
    assert_eq!(proxy.read(&view.handle(), json!({"jq": ".[5]"})).json(), json!({"id": 5, "team": "team|2"}));
}

#[test]
fn what_only_resembles_a_table_is_not_one() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let lines = |line: fn(usize) -> String| (0..4000).map(line).collect::<String>();
    for text in [
        lines(|index| {
            format!("2026-01-02 10:00:{:02},{:03} INFO served request {index}\n", index % 60, index % 1000)
        }),
        lines(|index| format!("Dear reader, this is sentence {index}\n")),
        lines(|index| format!("{index:6}\tlet value = compute({index});\n")),
        lines(|index| format!("10:00:{:02} | WARNING | {index} | served\n", index % 60)),
        format!("|a|b|\n{0}\n## More\n\n|a|b|\n{0}", lines(|index| format!("|{index}|x|\n"))),
        format!("id,name\n{0}\nsize,colour\n{0}", lines(|index| format!("{index},a\n"))),
    ] {
        assert!(
            !proxy.call_returning_text(&text).assert_capped().notice.contains("It is a table"),
            "{}",
            &text[..80]
        );
    }
}

#[test]
fn the_header_and_the_last_row_are_distinguished_from_titles_and_totals() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let rows: String = (0..5000).map(|index| format!("n{index},{},{}\n", index % 7, index % 5)).collect();
    let usual = ["name", "a", "b"];
    let numbered = ["column_1", "column_2", "column_3"];
    for (above, below, names, count) in [
        ("name,2024,2023\n", "", ["name", "2024", "2023"], 5000),
        ("name,2024-01,2024-02\n", "", ["name", "2024-01", "2024-02"], 5000),
        (",0,1\n", "", ["column_1", "0", "1"], 5000),
        ("a,b\n", "", ["column_1", "a", "b"], 5000),
        ("Made by Bo, March 3, 2024\nname,a,b\n,kg,m\n", "", usual, 5000),
        ("first,1200,1850\n", "", numbered, 5001),
        ("first,NA,NA\n", "", numbered, 5001),
        ("name,a,b\n", "Total (all),14995,10000\n", usual, 5000),
        ("name,a,b\n", ",14995,10000\n", usual, 5000),
        ("name,a,b\n", "total,1,2\n", usual, 5001),
        ("name,a,b\n", "\"x,1,2\ny,1,2\nz,1,2\n", usual, 5003),
    ] {
        let handle = proxy.call_returning_text(format!("{above}{rows}{below}")).handle();
        let read = proxy.read(&handle, json!({"jq": "[(.[0] | keys_unsorted), length]"}));
        assert_eq!(read.json(), json!([names, count]), "{above}{below}");
    }
}

#[test]
fn what_only_resembles_a_number_is_not_one() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let rows = "192.168.100.125,+34 600 755 814,\"12,34\",1.104\n".repeat(2000);
    let handle = proxy.call_returning_text(format!("ip,phone,ids,score\n{rows}")).handle();
    let read = proxy.read(&handle, json!({"jq": ".[0] | [.ip, .phone, .score]"})).json();
    assert_eq!(read, json!(["192.168.100.125", "+34 600 755 814", 1.104]));
}
