//! The `jq` argument: compatibility with jq, resource limits and error messages.

use serde_json::json;

use crate::support::{Home, StdioProxy, assert_contains, orders};

/// Each expected value is what jq 1.7 gives.
const CASES: &[(&str, &str)] = &[
    (".n | map(.)", "[9007199254740993,123456789012345678901234567890,0.1234567890123456789012345,1e2,-0]"),
    ("[6 / 2, 1 / 4, nan, infinite > 1]", "[3,0.25,null,true]"),
    ("[.rows[].k | select(IN(\"a\", \"z\"))]", r#"["a","a"]"#),
    ("IN(.rows[].v; 3, 9)", "true"),
    (".rows | INDEX(.v) | keys", r#"["1","2","3"]"#),
    ("INDEX(.rows[]; .k) as $i | [\"b\"] | JOIN($i; .)", r#"[["b",{"k":"b","v":2}]]"#),
    ("{a: [1, {b: 2}]} | [leaf_paths]", r#"[["a",0],["a",1,"b"]]"#),
    ("{a: [1, {}]} | [tostream]", r#"[[["a",0],1],[["a",1],{}],[["a",1]],[["a"]]]"#),
    (".rows | fromstream(tostream) == .", "true"),
    ("[1 | truncate_stream([[0], 1], [[1, 0], 2], [[1, 0]], [[1]])]", "[[[0],2],[[0]]]"),
    ("[1, \"a\\\"b\", null, true, \"\"] | @csv", r#"1,"a""b",,true,"""#),
    ("[\"a\\tb\\\\\", 2] | @tsv", "a\\tb\\\\\t2"),
    ("[\"a\", null, 1] | join(\"-\")", "a--1"),
    ("null | setpath([\"a\", 1, \"b\"]; 5)", r#"{"a":[null,{"b":5}]}"#),
    ("[0, 1, 2, 3] | del(.[0, 2])", "[1,3]"),
    ("[0, 1, 2, 3] | del(.[1:3])", "[0,3]"),
    ("{a: 1, b: 2, c: 3} | del(.a, .x.y)", r#"{"b":2,"c":3}"#),
    (".rows | map(del(.k)) | del(.[] | select(.v > 1))", r#"[{"v":1}]"#),
    ("[{name: \"a\", value: false}, {k: 1, v: 2}] | from_entries", r#"{"a":false,"1":2}"#),
    (".rows[0] | with_entries(.value |= tostring)", r#"{"k":"a","v":"1"}"#),
    ("reduce .rows[] as $r ({}; .[$r.k] += $r.v)", r#"{"a":4,"b":2}"#),
    (".rows | group_by(.k) | map(map(.v) | add / length)", "[2,2]"),
    ("[.rows[].k | test(\"A\"; \"i\")] | unique", "[false,true]"),
    (r#"[" 7", "007", ".5", "1e2", "-3."] | map(tonumber + 0)"#, "[7,7,0.5,100,-3]"),
    (r#"["", "2 3", null] | map(try tonumber catch "no")"#, r#"["no","no","no"]"#),
    (
        r#""Héllo wörld" | [test("HÉLLO"; "i"), scan("\\w+"), match("w").offset]"#,
        r#"[true,"Héllo","wörld",6]"#,
    ),
    (r#""a12" | [scan("(x)?(\\d+)"), capture("(?<x>x)?(?<n>\\d)")]"#, r#"[[null,"12"],{"x":null,"n":"1"}]"#),
    (
        r#""a-b-c" | [gsub("-"; "+"), sub("(?<l>[bc])"; "<\(.l)>"), [splits("-")]]"#,
        r#"["a+b+c","a-<b>-c",["a","b","c"]]"#,
    ),
    (r#"[(try (15 / 0) catch "no"), 1.5 % 2, -7 % 2, "a,b" / ","]"#, r#"["no",1,-1,["a","b"]]"#),
    (r#""\(10 / 2) \(2.5 * 2) \([2.5 * 2] | @csv) \("-" * (6 / 2))""#, "5 5 5 ---"),
    ("[1, 2, 3] | [.[length / 2], .[:length / 2], .[1:][0]]", "[2,[1,2],2]"),
    (r#"[{b: "abc"}, {b: null}] | map(.b[:2])"#, r#"["ab",null]"#),
    (r#"[null, 1, "ab"] | map(ltrimstr("a") | rtrimstr("x"))"#, r#"[null,1,"b"]"#),
    (r#"null | [index("a"), reverse]"#, "[null,[]]"),
    ("[0, 1, 2] | .[1:] = [9] | .[:1] |= map(. + 1)", "[1,9]"),
    ("[path(.rows[0].k), (.rows[0] | {k, v})]", r#"[["rows",0,"k"],{"k":"a","v":1}]"#),
    // Only the parts that these can see are built.
    ("[.rows[].v] | add", "6"),
    ("[(.rows | length), (.rows[0] | length), length]", "[3,2,4]"),
    (".rows | map(select(.v > 1)) | sort_by(.k) | .[0]", r#"{"k":"a","v":3}"#),
    (".rows | max_by(.v) | {k}", r#"{"k":"a"}"#),
    ("[.rows[1] | .k, .[]]", r#"["b","b",2]"#),
    ("[select(.rows) | .rows[2] // .n | .v]", "[3]"),
    (".rows | group_by(.k) | map({k: .[0].k, n: length})", r#"[{"k":"a","n":2},{"k":"b","n":1}]"#),
    (".rows | unique_by(.k) | map(.v)", "[1,2]"),
    ("[env, $ENV]", "[{},{}]"),
    (".lone | length > 0", "true"),
];

fn store_document(proxy: &mut StdioProxy) -> String {
    let numbers = CASES[0].1;
    let rows = r#"[{"k":"a","v":1},{"k":"b","v":2},{"k":"a","v":3}]"#;
    proxy
        .call_returning_text(format!(
            r#"{{"n":{numbers},"rows":{rows},"lone":"\ud83d","pad":{}}}"#,
            orders(1000)
        ))
        .handle()
}

#[test]
fn filters_give_the_same_results_as_jq() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = store_document(&mut proxy);
    for (filter, expected) in CASES {
        let answer = proxy.read(&handle, json!({"jq": filter}));
        assert_eq!(answer.data, *expected, "{filter}: {}", answer.notice);
    }
}

#[test]
fn runaway_filters_are_stopped_and_files_cannot_be_imported() {
    let home = Home::new();
    home.write("secret.jq", "def secret: 1;");
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = store_document(&mut proxy);
    for (filter, message) in [
        ("\"a\" * 1000000000000", "MiB of memory"),
        ("\"a\" * 100000 | repeat(.)", "MiB of output"),
        ("def f: 1 + f; f", "The jq filter"),
        ("include \"secret\"; secret", "cannot import or include"),
        ("import \"secret\" as $s; $s", "cannot import or include"),
    ] {
        proxy.read(&handle, json!({"jq": filter})).assert_error(&[message]);
    }
    assert_eq!(proxy.read(&handle, json!({"jq": "1, halt, 2"})).data, "1");
}

#[test]
fn a_key_that_no_record_has_is_always_reported() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(orders(1000)["page"]["orders"].clone()).handle();
    let mut run = |filter: &str| proxy.read(&handle, json!({"jq": filter}));
    for (filter, message) in [
        ("group_by(.status) | map({status: .[0].status, n: length})", r#"Nearest: "state""#),
        (r#"[.[] | select(.city == "town 1")] | length"#, "That key is at .[0].buyer.city"),
        (r#".[] | select(.status == "open") | {id, status}"#, r#"No key "status""#),
        (".[:3][] | {id, mmeo}", r#"Nearest: "memo""#),
        (r#".[:3][] | "\(.["mmeo"])""#, r#"Nearest: "memo""#),
        ("sort_by(.totl) | .[0].id", r#"Nearest: "total""#),
    ] {
        assert_contains(&run(filter).text(), &[message]);
    }
    for filter in [
        "map({n: .id}) | .[1].n",
        ".[0] | .extra = 1 | .extra",
        "[.[0].nope?] | length",
        "reduce .[:1][] as $o ({}; .n += 1) | .n",
    ] {
        assert_eq!(run(filter).text(), "1", "{filter}");
    }
    run(".[0].id, (\"bad\" | halt_error(1))").assert_error(&["bad"]);
    run(".[] | select(.state == 'open')").assert_error(&["double quotes"]);
}
