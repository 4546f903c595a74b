//! What is stored, damaged in any way: the store's files, and the records of a conversation.

#![no_main]

use std::fs;

use freeboard_fit::{FitContext, Fitter, Target};
use freeboard_fuzz::{MemoryArchive, expanded, scratch};
use freeboard_store::stats::Category;
use freeboard_store::{Origin, Store};
use freeboard_util::sync::lock;

const REQUEST: &[u8] = include_bytes!("../seeds/request/chat");
const MAX_SIZE: u64 = 80_000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, place, damage @ ..] = input else { return };
    let damaged = |whole: &[u8]| {
        let (before, after) = whole.split_at(whole.len() * usize::from(*place) / 255);
        let after = [after, after.get(damage.len()..).unwrap_or_default(), &[]][usize::from(choice / 8 % 3)];
        [before, damage, after].concat()
    };
    match usize::from(choice % 8) {
        file @ 0..5 => damage_store(file, &damaged),
        _ => damage_records(&damaged),
    }
});

fn damage_store(file: usize, damaged: &dyn Fn(&[u8]) -> Vec<u8>) {
    fs::remove_dir_all(scratch()).ok();
    let store = Store::new(scratch(), MAX_SIZE);
    let put = |content: &[u8]| store.put(&[content], &Origin::new("tool", "{}")).remove(0).unwrap();
    let contents = [vec![b'a'; 30_000], vec![b'b'; 20_000], b"small".to_vec()];
    let handles = contents.each_ref().map(|content| put(content));
    let stats = store.clone().with_stats("server");
    let name = [&format!("content/{}", handles[2]), "books", "removed", "secret", "ledger"][file].to_owned();
    let path = scratch().join("v1").join(name);
    let line = b"fbledger1\t1700000000\ttool\tserver\tname\t1\t1\t9\t2\t0\t0\t.\n";
    fs::write(&path, damaged(&fs::read(&path).unwrap_or(line.into()))).unwrap();

    for (handle, content) in handles.iter().zip(&contents) {
        assert!(
            store.get(*handle).ok().is_none_or(|stored| stored.content == *content),
            "damaged content was served"
        );
    }
    assert!(
        stats
            .read_stats()
            .unwrap()
            .iter()
            .all(|entry| entry.category != Category::Tool || !entry.name.contains('\n'))
    );
    assert_eq!(store.get(put(&contents[0])).unwrap().content, contents[0], "lost");
    store.list().unwrap();
}

fn damage_records(damaged: &dyn Fn(&[u8]) -> Vec<u8>) {
    let mut fitter = Fitter::default();
    let memory = MemoryArchive::default();
    let body = expanded(&REQUEST[1..], 60);
    fitter.settings.window = Some(500);
    fitter.settings.reserve = Some(0);
    let fit = || {
        fitter
            .fit(&body, &Target::default(), None, FitContext { archive: &memory, summarizer: None })
            .unwrap()
    };
    let mut usage = freeboard_fit::Usage::default();
    usage.read(freeboard_fit::Api::Chat, br#"{"usage":{"prompt_tokens":480}}"#);
    fit().feedback.record_usage(&usage, false, &memory);
    for record in lock(&memory.records).values_mut() {
        *record = damaged(record);
    }
    let fitted = fit();
    let sent = fitted.body.as_deref().unwrap_or(&body);
    serde_json::from_slice::<serde_json::Value>(sent).expect("well-formed");
    assert!(fitted.overflow.is_some() || fitted.report.tokens <= 500, "over");
}
