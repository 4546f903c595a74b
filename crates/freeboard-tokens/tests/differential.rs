//! The counters against `tiktoken-rs`, which has OpenAI's own algorithm.

use freeboard_tokens::{Budget, Tokenizer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn assert_same(text: &str) {
    let shown: String = text.chars().take(200).collect();
    assert_eq!(
        Tokenizer::O200k.count(text),
        tiktoken_rs::o200k_base_singleton().count_ordinary(text),
        "o200k: {shown:?}"
    );
    assert_eq!(
        Tokenizer::Cl100k.count(text),
        tiktoken_rs::cl100k_base_singleton().count_ordinary(text),
        "cl100k: {shown:?}"
    );
}

/// A character or two of every class that the splitters tell apart.
const EVERY_CLASS: &str = "([ \t\r\n\u{a0}\u{85}\u{3000}/'.,\"{0-9²٣aAbZſǅʰ中あ\u{301}\u{93e}éЖж😀]|'s|'LL|'re|'Ve|the| {2,5}){0,24}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn splitting_agrees(text in EVERY_CLASS) {
        assert_same(&text);
    }

    #[test]
    fn any_unicode_agrees(text in any::<String>()) {
        assert_same(&text);
    }

    #[test]
    fn long_pieces_agree(text in "[a-z]{1,200}|[ab]{1,200}|[-=*#]{1,300}|[ \t]{1,300}|[一-俿の]{1,80}|[а-я]{1,90}") {
        assert_same(&text);
    }

    #[test]
    fn a_limit_changes_no_count(text in EVERY_CLASS, limit in 0..40usize) {
        let count = Tokenizer::O200k.count(&text);
        prop_assert_eq!(Tokenizer::O200k.count_within(&text, limit), (count <= limit).then_some(count));
    }
}

#[test]
fn every_code_point_has_the_same_class() {
    let all: Vec<char> = ('\0'..='\u{323af}').collect();
    for chunk in all.chunks(512) {
        assert_same(&chunk.iter().map(|c| format!("a{c}A{c} 1{c}")).collect::<String>());
    }
}

#[test]
fn every_token_agrees_beside_its_neighbour() {
    let vocabulary = tiktoken_rs::o200k_base_singleton();
    for rank in 1..199_998 {
        assert_same(&String::from_utf8_lossy(&vocabulary.decode_bytes(&[rank - 1, rank]).unwrap()));
    }
}

#[test]
fn runs_agree_at_every_length() {
    for unit in ["a", " ", "\n", "-", "0", "A", "é", "中", "ab", " \n"] {
        for len in (1..300).chain([300_000]) {
            assert_same(&unit.repeat(len));
        }
    }
}

#[test]
fn parallel_counting_agrees_wherever_the_text_is_split() {
    let unit = "it's A1'LL x\n/ \n\n\ty;\n/中\n文 12345é\n\u{301}a\u{301}";
    for (shift, _) in unit.char_indices() {
        assert_same(&(unit.repeat(6500) + &unit[..shift].repeat(2)));
    }
}

#[test]
fn source_code_agrees() {
    assert_same(include_str!("../src/split.rs"));
}

#[test]
fn special_tokens_are_ordinary_text() {
    assert_eq!(Tokenizer::O200k.count("<|endoftext|>"), 7);
}

#[test]
fn a_budget_holds_up_to_each_limit_over_all_texts() {
    let budget = Budget::new(200, 800, Tokenizer::O200k).unwrap();
    assert!(budget.holds(&[" word".repeat(100), " a".repeat(100)]));
    assert!(!budget.holds(&[" word".repeat(100), " a".repeat(101)]));
    assert!(budget.holds(&[" ".repeat(400), " ".repeat(400)]));
    assert!(!budget.holds(&[" ".repeat(400), " ".repeat(401)]));
}

#[test]
fn a_budget_too_small_for_a_notice_is_refused() {
    assert!(Budget::new(199, 800, Tokenizer::O200k).is_err());
    assert!(Budget::new(200, 799, Tokenizer::O200k).is_err());
    assert!(Budget::new(799, 800, Tokenizer::Chars).is_err());
}
