# What jq has and jaq lacks, or does otherwise. A definition here hides jaq's of the same name.

def env: {};
def input: error("there is one input, and it is .");
def inputs: empty;

def IN(candidates): . as $value | any(candidates; . == $value);
def IN(source; candidates): any(source | IN(candidates); .);
def INDEX(rows; key): [rows | {key: (key | tostring), value: .}] | from_entries;
def INDEX(key): INDEX(.[]; key);
def JOIN($index; key): map([., $index[key]]);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;

def iterables: select(_iscontainer);
def scalars: select(_iscontainer | not);
def leaf_paths: paths(scalars);
def toarray: if isarray then . else [.] end;
def halt_error: error;
def halt_error($status): error;
def trimstr($text): ltrimstr($text) | rtrimstr($text);
def index($what): indices($what)[0];
def rindex($what): indices($what)[-1];
def nth($n; f): if $n < 0 then error("nth doesn't support negative indices") else first(skip($n; f)) end;
def todate: strftime("%Y-%m-%dT%H:%M:%SZ");
def todateiso8601: todate;

def del(f): delpaths([path(f)]);
def map_values(f): .[] |= first(f);
def pick(f): reduce path_value(f) as [$path, $value] (null; setpath($path; $value));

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
