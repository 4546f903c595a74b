//! Compiles and runs one program with jaq.

use std::mem::ManuallyDrop;

use freeboard_json::jq::JqInput;
use freeboard_util::format::{closest_matches, truncate};
use jaq_core::compile::Undefined;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};

use crate::builtins::{self, Data};
use crate::error::ProgramError;
use crate::projection::Projection;
use crate::value::Value;
use crate::{dialect, json, lookups, syntax};

/// Runs `program`, and returns all outputs as one array of at most `max_len` bytes.
pub(crate) fn run(
    program: &'static str,
    input: JqInput<'static>,
    max_len: usize,
) -> Result<String, ProgramError> {
    let (filter, projection) = compile(program)?;
    let outcome = outputs(&filter, json::read(input, &projection), max_len);
    if matches!(projection, Projection::All) || (outcome.is_ok() && !lookups::has_missed()) {
        return outcome;
    }
    // An error quotes values, and a key that is absent is reported with the keys that are there.
    lookups::reset();
    outputs(&filter, json::read(input, &Projection::All), max_len)
}

fn outputs(filter: &Filter<Data>, input: Value, max_len: usize) -> Result<String, ProgramError> {
    // The process is about to end, and freeing a large value takes as long as building it.
    let input = ManuallyDrop::new(input);
    let location = Value::object([("file", "<top-level>".into()), ("line", 1_usize.into())]);
    let context = Ctx::<Data>::new(&filter.lut, Vars::new([Value::object([]), location]));
    let mut outputs = String::from("[");
    for output in filter.id.run((context, Value::clone(&input))) {
        let value = match output.map_err(jaq_core::Exn::get_err) {
            Ok(value) => value,
            Err(Ok(error)) => return Err(runtime_error(&error.into_val())),
            Err(Err(_halt)) => break,
        };
        if outputs.len() > 1 {
            outputs.push(',');
        }
        json::write(&value, &mut outputs, max_len);
        if outputs.len() >= max_len {
            return Err(ProgramError::OutputLimit { max_len });
        }
    }
    outputs.push(']');
    Ok(outputs)
}

fn compile(program: &'static str) -> Result<(Filter<Data>, Projection), ProgramError> {
    const MAIN: &str = "_main";
    let mut body = syntax::parse(program)?;
    let projection = Projection::All.push_down(&body);
    dialect::rewrite(&mut body);
    let main = load::parse::Def { name: MAIN, args: Vec::new(), body };
    let (definitions, functions) = builtins::all();
    let arena = Arena::default();
    let modules =
        Loader::new(Vec::<load::parse::Def<&str>>::from_iter(definitions.into_iter().chain([main])))
            .load(&arena, File { code: MAIN, path: () });
    let modules = modules.map_err(|_| ProgramError::Load)?;
    Compiler::default()
        .with_funs(functions)
        .with_global_vars(["$ENV", "$__loc__"])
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
    ProgramError::UnknownFunction {
        name: truncate(name, 60).into(),
        arity,
        nearest: closest_matches(name, builtins::signatures(), 4),
    }
}

/// jaq quotes the offending value in full, before the words that say what is wrong with it.
fn runtime_error(error: &Value) -> ProgramError {
    let message = error.to_text();
    let head = message.floor_char_boundary(120);
    let tail = message.ceil_char_boundary(message.len().saturating_sub(80));
    let message = if head < tail {
        format!("{} … {}", &message[..head], &message[tail..])
    } else {
        message.to_string()
    };
    let hint = if message.starts_with("cannot use null") || message.contains("null (null)") {
        " Something is absent: try ? after a step, or // for a default."
    } else {
        ""
    };
    ProgramError::Runtime { message, hint }
}
