//! Assignment as in jq: first the paths are found, and then each is set.

use jaq_core::box_iter::box_once;
use jaq_core::native::{Fun, bome};
use jaq_core::{Bind, ValT, ValX};

use super::{Call, Data, Outputs, function, higher_order};
use crate::value::{Error, Result, Value};

pub(super) fn all() -> Vec<Fun<Data>> {
    let operator = |name, run| higher_order(name, &[Bind::Fun(()), Bind::Fun(())], run);
    vec![
        operator("_update", |call| box_once(update(call))),
        operator("_assign", |call| assign(call, |_, new| Ok(new))),
        operator("_assign_default", |call| {
            assign(call, |old, new| Ok(if old.as_bool() { old } else { new }))
        }),
        operator("_assign_sum", |call| assign(call, |old, operand| old + operand)),
        operator("_assign_difference", |call| assign(call, |old, operand| old - operand)),
        operator("_assign_product", |call| assign(call, |old, operand| old * operand)),
        operator("_assign_quotient", |call| assign(call, |old, operand| old / operand)),
        operator("_assign_remainder", |call| assign(call, |old, operand| old % operand)),
        function("setpath", 2, |(mut context, mut input)| {
            let new = context.pop_var();
            bome(context.pop_var().items().and_then(|path| input.set(path, new)).map(|()| input))
        }),
        function("delpaths", 1, |(mut context, input)| bome(delete(input, &context.pop_var()))),
    ]
}

/// The paths of the call's last argument.
fn paths<'a>((mut context, input): Call<'a>) -> ValX<'a, Vec<Vec<Value>>, Value> {
    let (target, scope) = context.pop_fun();
    let paths = target.paths((scope, (input, Default::default()))).map(|found| {
        let mut path = Vec::from_iter(found?.1.iter().cloned());
        path.reverse();
        Ok(path)
    });
    paths.collect()
}

fn update<'a>((mut context, input): Call<'a>) -> ValX<'a, Value> {
    let (filter, scope) = context.pop_fun();
    let paths = paths((context, input.clone()))?;
    input.update(&paths, |old| filter.run((scope.clone(), old)).next())
}

/// Has an output for each of the right side.
fn assign<'a>((mut context, input): Call<'a>, combine: fn(Value, Value) -> Result) -> Outputs<'a> {
    let (right, scope) = context.pop_fun();
    let mut operands = right.run((scope, input.clone())).peekable();
    let apply = move |input: Value, operand: ValX<'a, Value>| {
        let operand = operand?;
        let paths = paths((context.clone(), input.clone()))?;
        input.update(&paths, |old| Some(combine(old, operand.clone()).map_err(Into::into)))
    };
    let Some(first) = operands.next() else { return Box::new(std::iter::empty()) };
    if operands.peek().is_none() {
        // The iterator may hold the input, which could then not change in place.
        drop(operands);
        return box_once(apply(input, first));
    }
    Box::new([first].into_iter().chain(operands).map(move |operand| apply(input.clone(), operand)))
}

fn delete(mut input: Value, paths: &Value) -> Result {
    let Value::Array(paths) = paths else { return Err(Error::str("Paths must be specified as an array")) };
    input.delete(paths.iter().map(Value::items).collect::<Result<_>>()?)?;
    Ok(input)
}
