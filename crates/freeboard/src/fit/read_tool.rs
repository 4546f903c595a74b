//! The answers to the model's reads, which come again with every request.

use std::collections::HashMap;
use std::sync::Mutex;

use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;

use crate::cap::Capper;

const MAX_CACHED: usize = 1024;

pub(super) struct ReadAnswers {
    capper: Capper,
    by_arguments: Mutex<HashMap<Vec<u8>, String>>,
}

impl ReadAnswers {
    pub(super) fn new(capper: Capper) -> Self {
        Self { capper, by_arguments: Mutex::default() }
    }

    /// The text of an error is an answer too, but the next try may do better.
    pub(super) fn get(&self, arguments: &[u8]) -> String {
        if let Some(answer) = lock(&self.by_arguments).get(arguments) {
            return answer.clone();
        }
        let answer = match self.capper.read(&decode_lossy(arguments)) {
            Ok(blocks) => blocks.concat(),
            Err(error) => return error.to_string(),
        };
        let mut cached = lock(&self.by_arguments);
        if cached.len() == MAX_CACHED {
            cached.clear();
        }
        cached.insert(arguments.into(), answer.clone());
        answer
    }
}
