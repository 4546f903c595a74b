//! Functions that list or follow paths.

use std::iter;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::native::{Fun, v};
use jaq_core::{Bind, Native, ValT};

use super::{Call, Data, Outputs, function, higher_order, with_argument};
use crate::value::{Result, Value};

pub(super) fn all() -> Vec<Fun<Data>> {
    let get_path =
        Native::<Data>::new(|call| with_argument(call, |input, path| input.get_path(path.items()?)))
            .with_paths(|(mut context, (input, so_far))| {
                let path = context.pop_var();
                box_once(
                    path.items()
                        .and_then(|steps| Ok((input.get_path(steps)?, so_far.extend(steps.iter().cloned()))))
                        .map_err(Into::into),
                )
            });
    let scalars =
        Native::<Data>::new(|(_, input)| Box::new((!input.is_container()).then_some(Ok(input)).into_iter()))
            .with_paths(|(_, found)| Box::new((!found.0.is_container()).then_some(Ok(found)).into_iter()));
    vec![
        ("getpath", v(1), get_path),
        ("scalars", v(0), scalars),
        function("paths", 0, |call| {
            Box::new(descend(call.1, |path, value| value.map(|_| Ok(to_array(path)))))
        }),
        higher_order("paths", &[Bind::Fun(())], paths_where),
        function("tostream", 0, |call| to_stream(call.1)),
    ]
}

fn to_array(path: &[Value]) -> Value {
    path.to_vec().into()
}

/// Visits all that is within `root`, parents first. A container that is not empty ends with a visit that has the
/// path of its last child, and no value.
fn descend<T>(
    root: Value,
    mut visit: impl FnMut(&[Value], Option<Value>) -> Option<T>,
) -> impl Iterator<Item = T> {
    let children = |value: &Value| -> Option<BoxIter<'static, Result<(Value, Value)>>> {
        value.has_children().then(|| value.clone().key_values())
    };
    let mut open = Vec::from_iter(children(&root));
    let mut path = Vec::new();
    let visits = iter::from_fn(move || {
        let child = open.last_mut()?.next().and_then(Result::ok);
        let Some((key, value)) = child else {
            path.truncate(open.len());
            open.pop();
            return Some(visit(&path, None));
        };
        path.truncate(open.len() - 1);
        path.push(key);
        open.extend(children(&value));
        Some(visit(&path, Some(value)))
    });
    visits.flatten()
}

fn paths_where<'a>((mut context, input): Call<'a>) -> Outputs<'a> {
    let (condition, scope) = context.pop_fun();
    let found = descend(input, move |path, value| {
        let verdicts = condition.run((scope.clone(), value?));
        let kept = verdicts.filter(|verdict| verdict.as_ref().map_or(true, Value::as_bool));
        Some(Vec::from_iter(kept.map(|verdict| verdict.map(|_| to_array(path)))))
    });
    Box::new(found.flatten())
}

fn to_stream<'a>(input: Value) -> Outputs<'a> {
    let event = |path: &[Value], leaf: Option<Value>| Ok(iter::once(to_array(path)).chain(leaf).collect());
    if !input.has_children() {
        return box_once(event(&[], Some(input)));
    }
    Box::new(descend(input, move |path, value| {
        (!value.as_ref().is_some_and(Value::has_children)).then(|| event(path, value))
    }))
}
