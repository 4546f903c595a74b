//! The cases. Each expected value is what jq 1.7.1 gives, except in `EXTENSIONS`.

/// An input, a filter, and its outputs with commas between, or `error: ` and a part of the message.
pub(crate) type Case = (&'static str, &'static str, &'static str);

pub(crate) const ALL: &[&[Case]] =
    &[ASSIGNMENT, DELETION, ACCESS, OPERATORS, SYNTAX, BUILTINS, FORMATS, TIME, REGEX, LINEAR, EXTENSIONS];

const ASSIGNMENT: &[Case] = &[
    ("null", ".a.b = 1", r#"{"a":{"b":1}}"#),
    ("{}", ".a[2] = 1", r#"{"a":[null,null,1]}"#),
    ("{}", ".a.b += 2 | .c[0].d |= [.] | .e.f //= 3", r#"{"a":{"b":2},"c":[{"d":[null]}],"e":{"f":3}}"#),
    ("[9,9,9,9]", ".[0] -= 1 | .[1] *= 2 | .[2] /= 2 | .[3] %= 2", "[8,18,4.5,1]"),
    (r#"{"n":5}"#, ".a = (.n, 7)", r#"{"n":5,"a":5},{"n":5,"a":7}"#),
    ("[1,2]", ".[] |= (. * 2, 0), map_values(. * 2, 0)", "[2,4],[2,4]"),
    ("[1,2]", ".[] += .[0]", "[2,3]"),
    ("[1,2,3]", ".[1:][0] = 8 | .[:1] = []", "[8,3]"),
    (r#"{"a":[1],"b":2}"#, "(.. | numbers) |= . + 1", r#"{"a":[2],"b":3}"#),
    (r#"[{"a":0},{"a":0}]"#, "first(.[] | select(.a == 0)).a = 4", r#"[{"a":4},{"a":0}]"#),
    (r#"{"a":[1]}"#, ". as $old | .a[0] = 2 | [., $old]", r#"[{"a":[2]},{"a":[1]}]"#),
    ("[1]", ".[-3] = 0", "error: Out of bounds negative array index"),
    (r#"{"a":3}"#, ".a.b = 0", r#"error: Cannot index number with string "b""#),
    (r#""word""#, r#".[:1] = "c""#, "error: Cannot update string slices"),
    (r#"{"t":["x","y"],"u":1}"#, "pick(.t[1]), pick(.v.w)", r#"{"t":[null,"y"]},{"v":{"w":null}}"#),
];

const DELETION: &[Case] = &[
    ("[5,6,7,8]", "del(.[-1, -3]), del(.[0], .[-4], .[9], .[-9])", "[5,7],[6,7,8]"),
    ("[5,6,7,8]", "del(.[:2], .[1:3])", "[8]"),
    ("[5,6,7,8]", ".[1, 2] |= empty, (.[] |= select(. > 6))", "[5,8],[7,8]"),
    (
        r#"{"a":1,"b":2,"c":3}"#,
        ".a |= empty, del(.b, .a), del(.x.y)",
        r#"{"b":2,"c":3},{"c":3},{"a":1,"b":2,"c":3}"#,
    ),
    (r#"[{"a":1,"b":2},{"a":3}]"#, "del(.[1], .[].a), del(.)", r#"[{"b":2}],null"#),
];

const ACCESS: &[Case] = &[
    (r#"[{"id":1}]"#, "map(.[0])", "error: Cannot index object with number"),
    (
        "[4,5,6]",
        ".[1.7], .[nan], .[0.5:1.5], .[-2:], .[2:1], has(-1), has(2)",
        "5,null,[4,5],[5,6],[],false,true",
    ),
    (r#""añob""#, ".[1:3], .[-3:-2], .[3:1], .[:99]", r#""ño","ñ","","añob""#),
    ("null", ".[1:], .a[0]", "null,null"),
    ("7", ".[]", "error: Cannot iterate over number (7)"),
];

const OPERATORS: &[Case] = &[
    ("null", "2 * 7 % 4, 20 / 2 % 3, 9 % 5 * 2, 1 + 7 % 4", "2,1,8,4"),
    ("null", "[(1, 2) * (10, 100)], [(1, 2) < (2, 3)]", "[10,20,100,200],[true,false,true,true]"),
    ("null", r#"["\(1, 2)-\(3, 4)"]"#, r#"["1-3","2-3","1-4","2-4"]"#),
    (r#""ab""#, ". * 2.5, . * 0, . * -1", r#""abab","",null"#),
    ("3", ". /= 0", "error: the divisor is zero"),
    (
        "null",
        r#""a long string here" - 1"#,
        r#"error: string ("a long str...) and number (1) cannot be subtracted"#,
    ),
    ("null", "1 / 100000, 1e17 * 1, 1 / 8, infinite % 10", "1e-05,1e+17,0.125,7"),
    (r#"[{"b":1,"a":2},{"b":2,"a":1},{"a":1,"b":0},{"a":9}]"#, "sort | map(.b)", "[null,0,2,1]"),
];

const SYNTAX: &[Case] = &[
    (r#"[[1],{"v":2},3]"#, "[.[] as [$v] ?// {$v} ?// $v | $v]", "[1,2,3]"),
    ("[1]", r#". as [$a] ?// $b | if $a then error("no") else [$a, $b, .] end"#, "[null,[1],[1]]"),
    (r#"{"p":[1,2]}"#, ". as {$p: [$x]} | [$p, $x]", "[[1,2],1]"),
    (r#"{"a":"k"}"#, "{a, (.a): 1, a: 2}, {b: (1, 2), c: 3}.b", r#"{"a":2,"k":1},1,2"#),
    ("1", ". as $a ? $b | $b", "error: expected"),
    ("null", "{(1): 2}", "error: key"),
    ("4", ". * .25, $__loc__.line", "1,1"),
    ("[1,2,3]", "reduce .[] as $x (0; select($x != 2) | . + $x)", "3"),
    ("[1,2]", "reduce .[] as $x (0; . + $x, . + 10)", "20"),
    ("[1,2,3]", "[foreach .[] as $x (0; select($x != 2) | . + $x; -.)]", "[-1,-3]"),
    ("[1,2]", ". as $all | def records: $all[]; def length: 7; [records, length]", "[1,2,7]"),
];

const BUILTINS: &[Case] = &[
    (r#"{"a":[1,[2]],"b":3}"#, "flatten, flatten(1)", "[1,2,3],[1,[2],3]"),
    ("[[1]]", "flatten(-2)", "error: must not be negative"),
    (r#"["a",1,null,true]"#, r#"join("/")"#, r#""a/1//true""#),
    ("[[1]]", r#"join("/")"#, "error: cannot be added"),
    ("[7,8,9]", "[nth(0, 2; .[])]", "[7,9]"),
    ("[]", "[last(.[])], [limit(-1; 1, 2)]", "[null],[1,2]"),
    (r#"{"a":[1,{}],"b":null}"#, "[paths], [paths(scalars)]", r#"[["a"],["a",0],["a",1],["b"]],[["a",0]]"#),
    ("[[[1]],[]]", "[tostream], (2 | [tostream])", "[[[0,0,0],1],[[0,0,0]],[[0,0]],[[1],[]],[[1]]],[[[],2]]"),
    (
        r#"{"a":[1]}"#,
        r#"getpath(["a", 0], ["b", "c"]), (getpath(["a"])[] | scalars) |= 2"#,
        r#"1,null,{"a":[2]}"#,
    ),
    (
        "[1,2]",
        r#"any(.[], error; . == 2), all(.[], error; . == 2), INDEX(. * 2)"#,
        r#"true,false,{"2":1,"4":2}"#,
    ),
    (
        r#"{"b":1,"a":2}"#,
        r#"keys, with_entries(., (.key += "2"))"#,
        r#"["a","b"],{"b":1,"b2":1,"a":2,"a2":2}"#,
    ),
    (r#"{"r":[{"a":1,"b":{}},{"a":2}]}"#, "any(.r[]; .a == 2), all(.r[]; .b)", "true,false"),
    ("[7]", "nth(-2; .[])", "error: negative"),
    ("[97.5,-4,55300]", "implode | explode", "[97,65533,65533]"),
    ("[1e3,25e-1,1.5e-9,0e0,1.50]", "map(tostring)", r#"["1E+3","2.5","1.5E-9","0","1.50"]"#),
    (r#""nan""#, "fromjson | isnan", "true"),
    (r#"["-12","1.50"]"#, "map(tonumber)", "[-12,1.50]"),
    (
        r#""aaa""#,
        r#"indices("a"), index("b"), split("a"), rtrimstr("a")"#,
        r#"[0,1,2],null,["","","",""],"aa""#,
    ),
    (r#"[{"key":null,"name":"n","value":1}]"#, "from_entries", r#"{"n":1}"#),
    ("null", r#"builtins | any(. == "map/1")"#, "true"),
];

const FORMATS: &[Case] = &[
    (r#"["aGk","aGk=","aA"]"#, "map(@base64d)", r#"["hi","hi","h"]"#),
    (r#""a*b=""#, "@base64d", "error: is not valid base64 data"),
    (
        r#"["a\"\t\\",1.5,null,false]"#,
        "@csv, @tsv",
        r#""\"a\"\"\t\\\",1.5,,false","a\"\\t\\\\\t1.5\t\tfalse""#,
    ),
    ("[{}]", "@tsv", "error: is not valid in a"),
    (r#""<é&>""#, r#"@html "<b>\(.)""#, r#""<b>&lt;é&amp;&gt;""#),
];

const TIME: &[Case] = &[
    (
        r#"["+02:00","-0530","+01","Z"]"#,
        r#"map("2021-06-07T08:09:10" + . | strptime("%Y-%m-%dT%H:%M:%S%z")) | unique"#,
        "[[2021,5,7,8,9,10,1,157]]",
    ),
    (r#""Mon, 07 Jun 2021 08:09:10 GMT""#, r#"strptime("%a, %d %b %Y %T %Z") | mktime"#, "1623053350"),
    (r#""2021-06-07""#, r#"strptime("%F") | mktime"#, "1623024000"),
    (r#""June""#, r#"strptime("%F")"#, "error: does not match format"),
    ("86400.75", "todate, (gmtime | mktime)", r#""1970-01-02T00:00:00Z",86400"#),
];

const REGEX: &[Case] = &[
    (
        r#"["ok\n","ok\n\n","ok"]"#,
        r#"map(test("ok$")), map(test("[$]"))"#,
        "[true,false,true],[false,false,false]",
    ),
    (r#""x<tag>""#, r#"[scan("\\<(\\w+)\\>")]"#, r#"[["tag"]]"#),
    (r#""Ça va""#, r#"[scan("[[:alpha:]]+")], [scan("[[:upper:]]")]"#, r#"["Ça","va"],["Ç"]"#),
    (r#""a1 bb2""#, r#"[scan("(?<=b)\\d")], test("(\\w)\\1")"#, r#"["2"],true"#),
    (r#""ab""#, r#"gsub("b*"; "-"), [sub("a"; "1", "2")], sub("a"; empty)"#, r#""-a--",["1b","2b"],"ab""#),
    (r#""aA""#, r#"[match(["a", "gi"]).offset]"#, "[0,1]"),
    (r#""éxéy""#, r#"[match("é(.)"; "g") | .offset, .captures[0].offset]"#, "[0,1,2,3]"),
    (r#""a\nb""#, r#"test("a.b"; "p"), test("^b"; "p")"#, "true,false"),
];

/// Each would run out of time if it copied its state at every step.
const LINEAR: &[Case] = &[
    ("null", r#"reduce range(100000) as $i ({}; .["k\($i)"] += 1) | length"#, "100000"),
    ("null", "reduce range(100000) as $i (null; .a.b += [$i]) | .a.b | length", "100000"),
    ("null", "reduce range(100000) as $i (null; .a |= . + [$i]) | .a | length", "100000"),
    ("null", "reduce range(100000) as $i (null; setpath([$i]; 1)) | length", "100000"),
    ("null", "[range(200000)] | del(.[] | select(. % 2 == 0)) | length", "100000"),
];

/// Where we differ from jq on purpose.
const EXTENSIONS: &[Case] = &[
    ("9007199254740993", ". + 2", "9007199254740995"),
    ("[7,8,7]", "reduce .[] as $id ({}; .[$id] += 1)", r#"{"7":2,"8":1}"#),
    (r#""a\nb""#, r#"test("^b"; "m"), test("a.b"; "s")"#, "true,true"),
    ("null", "reduce 1 as [$a] ?// $a (0; $a)", "error: cannot be used in reduce"),
    ("{}", ".a = .b // 5", r#"{"a":5}"#),
    ("null", "env, $ENV", "{},{}"),
    ("null", r#"include "a"; 1"#, "error: cannot import or include"),
];
