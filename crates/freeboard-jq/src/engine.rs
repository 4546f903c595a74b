//! Compiles and runs one program with jaq, and words its errors.

use std::mem::ManuallyDrop;

use freeboard_json::jq::JqInput;
use freeboard_util::format::{closest_matches, thousands, truncate};
use freeboard_util::text::decode_lossy;
use jaq_core::compile::Undefined;
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::Val;

use crate::needs::Need;
use crate::{dialect, lookups, natives, values};

pub(crate) type Data = JustLut<Val>;

/// All outputs as one array of at most `max_len` bytes.
pub(crate) fn run(program: &'static str, input: JqInput<'static>, max_len: usize) -> Result<Vec<u8>, String> {
    let (filter, need) = compile(program)?;
    let outcome = outputs(&filter, values::read(input, &need), max_len);
    if matches!(need, Need::All) || (outcome.is_ok() && !lookups::has_missed()) {
        return outcome;
    }
    // An error quotes values, and a key that is absent is told with the keys that are there.
    lookups::forget();
    outputs(&filter, values::read(input, &Need::All), max_len)
}

fn outputs(filter: &Filter<Data>, input: Val, max_len: usize) -> Result<Vec<u8>, String> {
    // The process is about to end, and freeing a large value takes as long as building it.
    let input = ManuallyDrop::new(input);
    let context = Ctx::<Data>::new(&filter.lut, Vars::new([Val::obj(Default::default())]));
    let mut outputs = vec![b'['];
    for output in filter.id.run((context, Val::clone(&input))) {
        let value = match output.map_err(jaq_core::Exn::get_err) {
            Ok(value) => value,
            Err(Ok(error)) => return Err(runtime_error(&error.into_val())),
            Err(Err(_halt)) => break,
        };
        if outputs.len() > 1 {
            outputs.push(b',');
        }
        values::write(&value, &mut outputs);
        if outputs.len() >= max_len {
            let limit = thousands(max_len >> 20);
            return Err(format!(
                "The jq filter was stopped at {limit} MiB of output. Select less, or use limit(n; f)."
            ));
        }
    }
    outputs.push(b']');
    Ok(outputs)
}

fn definitions() -> impl Iterator<Item = load::parse::Def<&'static str>> {
    let own = load::parse(include_str!("prelude.jq"), |parser| parser.defs()).expect("the prelude parses");
    jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(own)
}

fn functions() -> impl Iterator<Item = jaq_core::native::Fun<Data>> {
    let replaced = Vec::from_iter(natives::all().map(|(name, ..)| name).chain(["env"]));
    let theirs = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    theirs.filter(move |(name, ..)| !replaced.contains(name)).chain(natives::all())
}

fn compile(program: &'static str) -> Result<(Filter<Data>, Need), String> {
    const MAIN: &str = "_main";
    let mut body = load::parse(program, |parser| parser.term()).ok_or_else(|| syntax_error(program))?;
    let need = Need::All.before(&body);
    dialect::rewrite(&mut body);
    let (main, arena) = (load::parse::Def { name: MAIN, args: Vec::new(), body }, Arena::default());
    let modules = Loader::new(Vec::<load::parse::Def<&str>>::from_iter(definitions().chain([main])))
        .load(&arena, File { code: MAIN, path: () });
    let modules = modules.map_err(|_| "The jq filter does not load.")?;
    Compiler::default()
        .with_funs(functions())
        .with_global_vars(["$ENV"])
        .compile(modules)
        .map(|filter| (filter, need))
        .map_err(|errors| match errors.iter().flat_map(|(_, errors)| errors).next() {
            Some((name, Undefined::Filter(arity))) => {
                let defined =
                    definitions().map(|definition| format!("{}/{}", definition.name, definition.args.len()));
                let native = functions().map(|(name, arguments, _)| format!("{name}/{}", arguments.len()));
                let like =
                    closest_matches(name, defined.chain(native).filter(|name| !name.starts_with('_')), 4)
                        .join(", ");
                format!(
                    "jq has no function {}/{arity}. Nearest: {like}. A key starts with a dot.",
                    truncate(name, 60)
                )
            }
            Some((name, kind)) => {
                format!("The jq filter uses the undefined {} {}.", kind.as_str(), truncate(name, 60))
            }
            None => "The jq filter does not compile.".into(),
        })
}

fn syntax_error(program: &str) -> String {
    let arena = Arena::default();
    let errors = Loader::new([]).load(&arena, File { code: program, path: () }).err().unwrap_or_default();
    let unexpected = errors.iter().find_map(|(_, error)| match error {
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Io(_) => None,
    });
    let Some((expected, found)) = unexpected else {
        return "A jq filter cannot import or include files.".into();
    };
    let place = if found.is_empty() { "at its end".into() } else { format!("at `{}`", truncate(found, 40)) };
    let hint = match () {
        () if found.starts_with('\'') => "Strings have double quotes.",
        () if program.contains("[*]") || program.starts_with("$.") => "This is jq, not JSONPath: .items[].id",
        () => "A key such as a-b is written .[\"a-b\"].",
    };
    format!("The jq filter does not parse: expected {expected} {place}. {hint}")
}

/// jaq quotes the offending value in full, before the words that say what is wrong with it.
fn runtime_error(error: &Val) -> String {
    let message = match error {
        Val::TStr(text) => decode_lossy(text).into_owned(),
        other => other.to_string(),
    };
    let (head, tail) =
        (message.floor_char_boundary(120), message.ceil_char_boundary(message.len().saturating_sub(80)));
    let message =
        if head < tail { format!("{} … {}", &message[..head], &message[tail..]) } else { message };
    let hint = if message.starts_with("cannot use null") {
        " Something is absent: try ? after a step, // for a default, or setpath to create it."
    } else {
        ""
    };
    format!("The jq filter failed: {message}.{hint}")
}
