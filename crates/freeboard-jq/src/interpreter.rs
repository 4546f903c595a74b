//! Compiles and runs one program with jaq.

use std::mem::ManuallyDrop;

use freeboard_json::jq::JqInput;
use freeboard_util::format::{closest_matches, truncate};
use freeboard_util::text::decode_lossy;
use jaq_core::compile::Undefined;
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::Val;

use crate::error::ProgramError;
use crate::projection::Projection;
use crate::{dialect, lookups, natives, values};

pub(crate) type Data = JustLut<Val>;

/// Runs `program`, and returns all outputs as one array of at most `max_len` bytes.
pub(crate) fn run(
    program: &'static str,
    input: JqInput<'static>,
    max_len: usize,
) -> Result<Vec<u8>, ProgramError> {
    let (filter, projection) = compile(program)?;
    let outcome = outputs(&filter, values::read(input, &projection), max_len);
    if matches!(projection, Projection::All) || (outcome.is_ok() && !lookups::has_missed()) {
        return outcome;
    }
    // An error quotes values, and a key that is absent is reported with the keys that are there.
    lookups::reset();
    outputs(&filter, values::read(input, &Projection::All), max_len)
}

fn outputs(filter: &Filter<Data>, input: Val, max_len: usize) -> Result<Vec<u8>, ProgramError> {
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
            return Err(ProgramError::OutputLimit { max_len });
        }
    }
    outputs.push(b']');
    Ok(outputs)
}

fn definitions() -> impl Iterator<Item = load::parse::Def<&'static str>> {
    let prelude =
        load::parse(include_str!("prelude.jq"), |parser| parser.defs()).expect("the prelude parses");
    jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(prelude)
}

fn functions() -> impl Iterator<Item = jaq_core::native::Fun<Data>> {
    let replaced = Vec::from_iter(natives::all().map(|(name, ..)| name).chain(["env"]));
    let built_in = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    built_in.filter(move |(name, ..)| !replaced.contains(name)).chain(natives::all())
}

fn compile(program: &'static str) -> Result<(Filter<Data>, Projection), ProgramError> {
    const MAIN: &str = "_main";
    let mut body = load::parse(program, |parser| parser.term()).ok_or_else(|| syntax_error(program))?;
    let projection = Projection::All.push_down(&body);
    dialect::rewrite(&mut body);
    let main = load::parse::Def { name: MAIN, args: Vec::new(), body };
    let arena = Arena::default();
    let modules = Loader::new(Vec::<load::parse::Def<&str>>::from_iter(definitions().chain([main])))
        .load(&arena, File { code: MAIN, path: () });
    let modules = modules.map_err(|_| ProgramError::Load)?;
    Compiler::default()
        .with_funs(functions())
        .with_global_vars(["$ENV"])
        .compile(modules)
        .map(|filter| (filter, projection))
        .map_err(|errors| match errors.iter().flat_map(|(_, errors)| errors).next() {
            Some((name, Undefined::Filter(arity))) => unknown_function(name, *arity),
            Some((name, kind)) => {
                ProgramError::Undefined { kind: kind.as_str(), name: truncate(name, 60).into() }
            }
            None => ProgramError::Compile,
        })
}

fn unknown_function(name: &str, arity: usize) -> ProgramError {
    let defined = definitions().map(|definition| format!("{}/{}", definition.name, definition.args.len()));
    let native = functions().map(|(name, arguments, _)| format!("{name}/{}", arguments.len()));
    let public = defined.chain(native).filter(|name| !name.starts_with('_'));
    ProgramError::UnknownFunction {
        name: truncate(name, 60).into(),
        arity,
        nearest: closest_matches(name, public, 4),
    }
}

fn syntax_error(program: &str) -> ProgramError {
    let arena = Arena::default();
    let errors = Loader::new([]).load(&arena, File { code: program, path: () }).err().unwrap_or_default();
    let unexpected = errors.iter().find_map(|(_, error)| match error {
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Io(_) => None,
    });
    let Some((expected, found)) = unexpected else {
        return ProgramError::Import;
    };
    let place = if found.is_empty() { "at its end".into() } else { format!("at `{}`", truncate(found, 40)) };
    let hint = if found.starts_with('\'') {
        "Strings have double quotes."
    } else if program.contains("[*]") || program.starts_with("$.") {
        "This is jq, not JSONPath: .items[].id"
    } else {
        "A key such as a-b is written .[\"a-b\"]."
    };
    ProgramError::Syntax { expected: expected.into(), place, hint }
}

/// jaq quotes the offending value in full, before the words that say what is wrong with it.
fn runtime_error(error: &Val) -> ProgramError {
    let message = match error {
        Val::TStr(text) => decode_lossy(text).into_owned(),
        other => other.to_string(),
    };
    let head = message.floor_char_boundary(120);
    let tail = message.ceil_char_boundary(message.len().saturating_sub(80));
    let message =
        if head < tail { format!("{} … {}", &message[..head], &message[tail..]) } else { message };
    let hint = if message.starts_with("cannot use null") {
        " Something is absent: try ? after a step, // for a default, or setpath to create it."
    } else {
        ""
    };
    ProgramError::Runtime { message, hint }
}
