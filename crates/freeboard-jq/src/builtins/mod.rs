//! The functions that a program can call: jaq's, and ours where jaq's is missing, slow or unlike jq's.

mod assignment;
mod collections;
mod formats;
mod paths;
mod pattern;
mod regex;
mod strings;
mod time;

use std::collections::{BTreeSet, HashSet};
use std::iter;

use jaq_core::data::JustLut;
use jaq_core::load::{self, parse::Def};
use jaq_core::native::{Fun, bome, unary, v};
use jaq_core::{Bind, Cv, Native, RunPtr, ValT};

use crate::lookups;
use crate::value::{Result, Value};

pub(crate) type Data = JustLut<Value>;
type Call<'a> = Cv<'a, Data>;
type Outputs<'a> = jaq_core::ValXs<'a, Value>;

/// jaq's functions that are left out: the environment, and the parts of its regular expressions.
const REMOVED: [&str; 6] = ["env", "matches", "split_matches", "split_", "scan_", "capture_of_match"];

/// The definitions in jq's language, each after those it uses, and the native functions.
pub(crate) fn all() -> (Vec<Def>, Vec<Fun<Data>>) {
    let ours = [
        basics,
        assignment::all,
        collections::all,
        formats::all,
        paths::all,
        regex::all,
        strings::all,
        time::all,
    ];
    let mut functions = Vec::from_iter(ours.into_iter().flat_map(|group| group()));
    let replaced: HashSet<_> =
        functions.iter().map(|(name, arguments, _)| (*name, arguments.len())).collect();
    let is_kept = |name, arity| !replaced.contains(&(name, arity)) && !REMOVED.contains(&name);
    let theirs = jaq_core::funs().chain(jaq_std::funs());
    functions.extend(theirs.filter(|(name, arguments, _)| is_kept(*name, arguments.len())));
    let prelude =
        load::parse(include_str!("prelude.jq"), |parser| parser.defs()).expect("the prelude parses");
    let theirs = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let definitions = theirs.filter(|definition| is_kept(definition.name, definition.args.len()));
    (definitions.chain(prelude).collect(), functions)
}

/// Each public function, as `name/arity`.
pub(crate) fn signatures() -> BTreeSet<String> {
    let (definitions, functions) = all();
    let defined = definitions.iter().map(|definition| (definition.name, definition.args.len()));
    let native = functions.iter().map(|(name, arguments, _)| (*name, arguments.len()));
    let public = defined.chain(native).filter(|(name, _)| !name.starts_with('_'));
    public.map(|(name, arity)| format!("{name}/{arity}")).collect()
}

/// A function whose arguments are values.
fn function(name: &'static str, arity: usize, run: RunPtr<Data>) -> Fun<Data> {
    (name, v(arity), Native::<Data>::new(run))
}

/// A function of which some arguments are filters.
fn higher_order(name: &'static str, arguments: &[Bind], run: RunPtr<Data>) -> Fun<Data> {
    (name, arguments.into(), Native::<Data>::new(run))
}

/// The outputs of a function that has one and cannot fail.
fn one<'a>(value: impl Into<Value>) -> Outputs<'a> {
    bome(Ok(value.into()))
}

/// The outputs of a function that has any number, or fails.
fn many<'a>(values: Result<Vec<Value>>) -> Outputs<'a> {
    match values {
        Ok(values) => Box::new(values.into_iter().map(Ok)),
        Err(error) => bome(Err(error)),
    }
}

/// Runs a function of the input and one argument.
fn with_argument<'a>(call: Call<'a>, run: fn(&Value, &Value) -> Result) -> Outputs<'a> {
    unary::<Data>(call, move |input, argument| run(&input, &argument))
}

/// jaq defines these by comparisons and arithmetic, and nearly every program calls some for each record.
fn basics() -> Vec<Fun<Data>> {
    let empty = Native::<Data>::new(|_| Box::new(iter::empty()))
        .with_paths(|_| Box::new(iter::empty()))
        .with_update(|call, _| one(call.1));
    // What `dialect` puts in the place of `.key`.
    let field = Native::<Data>::new(|mut call| {
        bome(lookups::read(site(&call.0.pop_var()), &call.1).map(|(_, value)| value))
    })
    .with_paths(|(mut context, (input, path))| {
        let read = lookups::read(site(&context.pop_var()), &input);
        jaq_core::box_iter::box_once(read.map(|(key, value)| (value, path.cons(key))).map_err(Into::into))
    });
    vec![
        ("empty", v(0), empty),
        ("_field", v(1), field),
        function("null", 0, |_| one(Value::Null)),
        function("true", 0, |_| one(true)),
        function("false", 0, |_| one(false)),
        function("nan", 0, |_| one(f64::NAN)),
        function("infinite", 0, |_| one(f64::INFINITY)),
        function("not", 0, |call| one(!call.1.as_bool())),
        function("type", 0, |call| one(call.1.type_name())),
        function("isboolean", 0, |call| one(matches!(call.1, Value::Bool(_)))),
        function("isnumber", 0, |call| one(matches!(call.1, Value::Number(_)))),
        function("isstring", 0, |call| one(matches!(call.1, Value::String(_)))),
        function("isarray", 0, |call| one(matches!(call.1, Value::Array(_)))),
        function("isobject", 0, |call| one(matches!(call.1, Value::Object(_)))),
        function("builtins", 0, |_| one(Value::from_iter(signatures().into_iter().map(Value::from)))),
    ]
}

fn site(number: &Value) -> usize {
    jaq_std::ValT::as_isize(number).map_or(usize::MAX, isize::cast_unsigned)
}
