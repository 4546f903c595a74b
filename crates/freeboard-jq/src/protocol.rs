//! What parent and child say to each other.
//!
//! The child's second argument is the protocol's version. The first release gave none, and spoke version 1.
//!
//! In: a header, the program, the input. Out: a line with a JSON array of the key that was found nowhere and the
//! keys that were there instead; then the outputs as one JSON array, or a message, as the exit status says.

use std::io::{self, Read, Write};
use std::time::Duration;

use freeboard_json::jq::JqInput;
use freeboard_util::text::into_text;

const MIB: usize = 1 << 20;

pub(crate) const VERSION: &str = "1";

pub(crate) const EXIT_FAILED: u8 = 10;
pub(crate) const EXIT_OUT_OF_MEMORY: u8 = 11;
pub(crate) const EXIT_UNKNOWN_VERSION: u8 = 12;

/// The limits grow with the input, so that any stored result can be queried.
#[derive(Clone, Copy)]
pub(crate) struct JobLimits {
    pub(crate) time: Duration,
    pub(crate) memory: usize,
    pub(crate) output: usize,
}

impl JobLimits {
    pub(crate) fn for_input(len: usize) -> Self {
        Self {
            time: Duration::from_secs(5 + (len.saturating_sub(16 * MIB) / (8 * MIB)) as u64),
            memory: len.saturating_mul(20).saturating_add(512 * MIB),
            output: len.saturating_mul(2).saturating_add(16 * MIB),
        }
    }
}

pub(crate) fn input_bytes<'a>(input: JqInput<'a>) -> &'a [u8] {
    let (JqInput::Json(bytes) | JqInput::Text(bytes)) = input;
    bytes
}

pub(crate) fn send(to: &mut impl Write, program: &str, input: JqInput) -> io::Result<()> {
    let header = [program.len(), input_bytes(input).len(), matches!(input, JqInput::Text(_)).into()];
    to.write_all(
        &[header.map(|word| (word as u64).to_le_bytes()).as_flattened(), program.as_bytes()].concat(),
    )?;
    to.write_all(input_bytes(input))
}

/// Both are leaked, so that values can borrow from them for the child's short life.
pub(crate) fn receive(from: &mut impl Read) -> io::Result<(&'static str, JqInput<'static>)> {
    let mut header = [[0; 8]; 3];
    from.read_exact(header.as_flattened_mut())?;
    let [program_len, input_len, is_text] = header.map(u64::from_le_bytes);
    let mut read = |len: u64| {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(len).unwrap_or(usize::MAX))?;
        from.by_ref().take(len).read_to_end(&mut bytes).map(|_| bytes)
    };
    let program = into_text(read(program_len)?.into()).into_owned().leak();
    // Views show what is not UTF-8 as U+FFFD, so that is how a program spells such a key.
    let input = into_text(read(input_len)?.into()).into_owned().leak().as_bytes();
    Ok((program, if is_text == 1 { JqInput::Text(input) } else { JqInput::Json(input) }))
}
