# What jq has and jaq lacks, or does otherwise. A definition here hides jaq's of the same name.

def env: {};
def input: error("there is one input, and it is .");
def inputs: empty;

def IN(candidates): . as $value | any(candidates; . == $value);
def IN(source; candidates): any(source | IN(candidates); .);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; key): map([., $index[key]]);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;

def iterables: select(isarray or isobject);
def leaf_paths: paths(scalars);
def toarray: if isarray then . else [.] end;
def halt_error: error;
def halt_error($status): error;
def trimstr($text): ltrimstr($text) | rtrimstr($text);
def index($what): indices($what)[0];
def rindex($what): indices($what)[-1];
def nth($n; f): if $n < 0 then error("nth doesn't support negative indices") else first(skip($n; f)) end;
def _last(f): last(f);
def last(f): if isempty(f) then null else _last(f) end;
def _limit($n; f): limit($n; f);
def limit($n; f): if $n < 0 then f else _limit($n; f) end;
def gamma: lgamma;
def nearbyint: rint;

def _mktime: mktime;
def mktime: _mktime | floor;
def todate: strftime("%Y-%m-%dT%H:%M:%SZ");
def todateiso8601: todate;

def del(f): delpaths([path(f)]);
def map_values(f): .[] |= first(f);
def pick(f): reduce path_value(f) as [$path, $value] (null; setpath($path; $value));

def fromstream(events):
  foreach events as $event ({done: true};
    (if .done then null else .value end) as $value
    | if $event | length == 2
      then {value: ($value | setpath($event[0]; $event[1])), done: ($event[0] == [])}
      else {$value, done: ($event[0] | length == 1)}
      end;
    select(.done).value);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];
