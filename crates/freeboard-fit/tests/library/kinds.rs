//! Every kind of block and item that the providers' SDKs have. `interop/test_sdk_types.py` keeps the table complete.

use crate::support::*;

/// In the table, `@` marks what the sample is about, `&` is a long text with that mark, and `#` makes another id.
const TABLE: &str = include_str!("kinds.json");

/// Whole items that stand together in a history.
pub(crate) struct Sample {
    pub(crate) name: String,
    /// Later turns depend on it.
    pub(crate) stays: bool,
    pub(crate) items: Vec<Value>,
    pub(crate) mark: String,
}

/// Each sample of `api`, with ids that are made from `number`.
pub(crate) fn samples(api: Api, number: usize) -> Vec<Sample> {
    let mark = format!("zq{number}zq");
    let table = TABLE
        .replace('&', &"@ tide and wind".repeat(40))
        .replace('@', &mark)
        .replace('#', &number.to_string());
    let table: Value = serde_json::from_str(&table).unwrap();
    let sample = |sample: &Value| Sample {
        name: sample["name"].to_string(),
        stays: sample["fate"] == "stays",
        items: sample["items"].as_array().unwrap().clone(),
        mark: mark.clone(),
    };
    table[api.to_string()].as_array().unwrap().iter().map(sample).collect()
}

impl Sample {
    /// Whether `sent` has it. It may not have only a part.
    #[track_caller]
    pub(crate) fn is_in(&self, sent: &Value) -> bool {
        // Our own notices may quote it.
        let quoted = texts(sent).into_iter().filter_map(|text| Some(&text[text.find("[freeboard]")?..]));
        let quotes: usize = quoted.map(|notice| notice.matches(&self.mark).count()).sum();
        let marks = sent.to_string().matches(&self.mark).count() - quotes;
        assert!(
            marks == 0 || marks == json!(self.items).to_string().matches(&self.mark).count(),
            "a part of {}",
            self.name
        );
        marks > 0
    }
}

#[test]
fn each_kind_goes_with_the_old_turns_unless_later_ones_depend_on_it() {
    for api in APIS {
        for sample in samples(api, 1) {
            let mut history = turns(60, 300, 4);
            history[1].before = sample.items.clone();
            let sent = Fixture::new(8000).fit(&request(api, &history, &[("shell", 10)]));
            assert_valid(&sent);
            assert_eq!(sample.is_in(&sent), sample.stays, "{api}: {}", sample.name);
        }
    }
}

#[test]
fn an_unknown_block_keeps_its_turn_until_nothing_else_can_go() {
    for (pinned, stays) in [(1, true), (60, false)] {
        let mut body = request(Api::Anthropic, &turns(61, 300, 4), &[("shell", 10)]);
        for turn in 0..pinned {
            body["messages"][1 + 2 * turn]["content"].as_array_mut().unwrap().push(json!({"type": "novel"}));
        }
        let sent = Fixture::new(8000).fit(&body);
        assert_valid(&sent);
        assert_eq!(has(&sent, "Step 0:"), stays);
    }
}
