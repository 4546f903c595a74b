//! The readers of agents' transcripts. `run` starts it once for each agent, from that agent's seeds.

#![no_main]

// They are part of the program, not of a library.
#[allow(dead_code)]
#[path = "../../crates/freeboard/src/cli/replay"]
mod replay {
    mod error;
    mod json;
    mod readers;
    mod transcript;

    use error::ReplayError;
    use transcript::Transcript;

    pub fn check(input: &[u8]) {
        let Ok(transcript) = readers::read(input, &freeboard_fit::Target::default()) else { return };
        let assert_json =
            |text: &str| assert!(freeboard_json::Json::parse(text.as_bytes()).is_ok(), "malformed: {text}");
        for (index, request) in transcript.requests.iter().enumerate() {
            assert!(request.parent.is_none_or(|parent| parent < index), "it extends a later request");
            assert_json(&format!("{{{}\"end\":0}}", request.header.members));
            request.added.iter().for_each(|item| assert_json(item));
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| replay::check(input));
