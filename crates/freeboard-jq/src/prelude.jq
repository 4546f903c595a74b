# What jq has and jaq lacks, or does otherwise. A definition here hides jaq's of the same name.

def env: {};
def input: error("there is one input, and it is .");
def inputs: empty;

# jaq's is a `reduce`, which takes several times as long.
def add: _add;

def IN(candidates): . as $value | any(candidates; . == $value);
def IN(source; candidates): any(source | IN(candidates); .);
def INDEX(rows; key): [rows | {key: (key | tostring), value: .}] | from_entries;
def INDEX(key): INDEX(.[]; key);
def JOIN($index; key): map([., $index[key]]);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;

def leaf_paths: paths(scalars);
def toarray: if isarray then . else [.] end;
def halt_error: error;
def halt_error($status): error;
def tostring: if isstring then . else tojson end;
def @json: tojson;
def @text: tostring;
def tonumber:
  if isnumber then .
  elif isstring and test("^-?(0|[1-9][0-9]*)(\\.[0-9]+)?$") then fromjson
  elif isstring and (trim | test("^[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?[0-9]+)?$")) then
    trim | ltrimstr("+") | sub("^(?<sign>-?)0*(?<whole>[0-9]*)"; .sign + (.whole | if . == "" then "0" end))
    | sub("\\.(?<rest>[eE]|$)"; .rest) | fromjson
  else error("\(tojson) is not a number")
  end;
def scan(pattern; flags): matches(pattern; "g" + flags)[] | [.[].string] | if length > 1 then .[1:] else .[0] end;
def scan(pattern): scan(pattern; "");

# These let null through, as a record's missing field must not fail the whole filter.
def ltrimstr($text): if isstring and ($text | isstring) and startswith($text) then .[$text | length:] end;
def rtrimstr($text): if isstring and ($text | isstring) and endswith($text) then .[:length - ($text | length)] end;
def index($what): if . != null then indices($what)[0] end;
def rindex($what): if . != null then indices($what)[-1] end;
def reverse_all: reverse;
def reverse: if . == null then [] elif isstring then explode | reverse_all | implode else reverse_all end;
def trimstr($text): ltrimstr($text) | rtrimstr($text);

# jq creates what a path lacks, and deletes from the back so that indices stay right.
def setpath($path; $value):
  if $path == [] then $value
  else $path[0] as $step
    | if $step | isnumber then . + [range(length; $step + 1) | null] else . + {} end
    | .[$step] |= setpath($path[1:]; $value)
  end;
def delpaths($paths):
  def without($path):
    if $path == [] then null
    elif . == null then .
    elif $path | length > 1 then
      if .[$path[0]] == null then . else .[$path[0]] |= without($path[1:]) end
    elif isobject then [key_values[] | select(.[0] != $path[0]) | {(.[0]): .[1]}] | add // {}
    elif ($path[0] | isnumber) and $path[0] >= length then .
    else .[$path[0]] |= empty
    end;
  reduce ($paths | unique | reverse[]) as $path (.; without($path));
def del(f): delpaths([path(f)]);

def from_entries:
  def first_of($names): . as $entry | first($names[] | select(in($entry)) | $entry[.]), null;
  reduce .[] as $entry ({};
    .[$entry | first(first_of(["key", "k", "name", "Name", "Key"])) | tostring]
      = ($entry | first(first_of(["value", "v", "Value"]))));
def with_entries(f): to_entries | map(f) | from_entries;

def join_all($separator): join($separator);
def join($separator): [.[] | if . == null then "" else tostring end] | join_all($separator);

def tostream:
  def events($path):
    if (isarray or isobject) and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + [$keys[-1]]]
    else [$path, .]
    end;
  events([]);
def fromstream(events):
  foreach events as $event ({done: true};
    (if .done then null else .value end) as $value
    | if $event | length == 2
      then {value: ($value | setpath($event[0]; $event[1])), done: ($event[0] == [])}
      else {$value, done: ($event[0] | length == 1)}
      end;
    select(.done).value);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

def cells(text):
  if isarray then . else error("a row must be an array") end
  | map(if isstring then text elif isarray or isobject then error("a cell cannot be an \(type)") end);
def @csv: cells("\"" + (. / "\"" | join("\"\"")) + "\"") | join(",");
def @tsv:
  cells(reduce (["\\", "\\\\"], ["\t", "\\t"], ["\n", "\\n"], ["\r", "\\r"]) as [$from, $to] (.; . / $from | join($to)))
  | join("\t");

# What `dialect` puts in the place of division, a computed index and a slice.
def _round_down: if isnumber then floor end;
def _divide(dividend; divisor):
  divisor as $by | dividend
  | if isnumber and $by == 0 then error("\(.) cannot be divided by zero") else . / $by end
  | if isnumber and . == floor and fabs < 1e15 then floor end;
def _remainder(dividend; divisor):
  def whole: if isnumber | not then . elif . < 0 then ceil else floor end;
  (divisor | whole) as $by | dividend | whole
  | if isnumber and $by == 0 then error("\(.) cannot be divided by zero") else . % $by end;
def _slice(whole; $from; $to):
  whole | if . != null then .[$from | _round_down : $to | if isnumber then ceil end] end;
def _try_slice(whole; $from; $to): whole | try _slice(.; $from; $to);
