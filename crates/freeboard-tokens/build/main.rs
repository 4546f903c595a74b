//! Lays out the vocabularies and Unicode classes as tables that need no work at start-up.

#[path = "../src/layout.rs"]
mod layout;

use std::collections::HashMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use layout::{EMPTY_SLOT, MAX_TOKEN_LEN, PAGE_LEN, STEM_BITS, class};
use regex_syntax::hir::{Class, HirKind};
use tiktoken_rs::CoreBPE;

type BuildResult<T = ()> = Result<T, Box<dyn Error>>;

#[expect(clippy::print_stdout, reason = "this is how a build script talks to Cargo")]
fn main() -> BuildResult {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    write_vocabulary(&out.join("o200k"), &ordinary_tokens(&tiktoken_rs::o200k_base()?))?;
    write_vocabulary(&out.join("cl100k"), &ordinary_tokens(&tiktoken_rs::cl100k_base()?))?;
    write_classes(&out)?;
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rerun-if-changed=src/layout.rs");
    Ok(())
}

/// Tokens by rank. A gap in the ranks separates them from the special tokens.
fn ordinary_tokens(encoding: &CoreBPE) -> Vec<Vec<u8>> {
    (0..).map_while(|rank| encoding.decode_bytes(&[rank]).ok()).collect()
}

fn write_vocabulary(stem: &Path, tokens: &[Vec<u8>]) -> BuildResult {
    let ranks: HashMap<&[u8], u32> = tokens.iter().map(Vec::as_slice).zip(0..).collect();
    // Three quarters full. Common tokens go in first, and the Bloom filter stops most searches that would fail.
    let mut slots = vec![EMPTY_SLOT; tokens.len().next_power_of_two()];
    let mut lengths = vec![0; 1 << STEM_BITS];
    let mut bloom = vec![0; 1 << (layout::BLOOM_BITS - 5)];
    let mut spans = Vec::new();
    let mut splits = Vec::new();
    let mut offset = 0;
    for (token, rank) in tokens.iter().zip(0..) {
        assert!(token.len() <= MAX_TOKEN_LEN && rank < layout::RANK_MASK);
        let (mut at, tag) = layout::probe(token, slots.len());
        let (word, bits) = layout::bloom_bits((at, tag));
        bloom[word] |= bits;
        while slots[at] != EMPTY_SLOT {
            at = (at + 1) % slots.len();
        }
        slots[at] = tag | rank;
        if let Some(first) = token.first_chunk() {
            lengths[layout::stem_index(*first)] |= layout::length_bit(token.len());
        }
        spans.push(offset << 8 | token.len() as u32);
        offset += token.len() as u32;
        let halves = last_merge(token, &ranks);
        let ranks_last = token.len() == 1 || halves.iter().all(|half| ranks[half] < rank);
        assert!(ranks_last, "a token must rank after its halves");
        splits.push(halves[0].len() as u8);
    }
    fs::write(stem.with_extension("bytes"), tokens.concat())?;
    fs::write(stem.with_extension("splits"), splits)?;
    for (name, words) in [("slots", slots), ("bloom", bloom), ("lengths", lengths), ("spans", spans)] {
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        fs::write(stem.with_extension(name), bytes)?;
    }
    Ok(())
}

/// The two tokens whose merge makes `token`. A single byte is both halves of itself.
fn last_merge<'a>(token: &'a [u8], ranks: &HashMap<&[u8], u32>) -> [&'a [u8]; 2] {
    if token.len() == 1 {
        return [token, token];
    }
    let mut bounds: Vec<usize> = (0..=token.len()).collect();
    while bounds.len() > 3 {
        let merges = bounds.windows(3).enumerate();
        let best = merges.filter_map(|(at, pair)| Some((ranks.get(&token[pair[0]..pair[2]])?, at))).min();
        bounds.remove(best.expect("every token is reached by merges").1 + 1);
    }
    token.split_at(bounds[1]).into()
}

fn write_classes(out: &Path) -> BuildResult {
    let mut classes = vec![0; char::MAX as usize + 1];
    for (bit, pattern) in [
        (class::UPPER, r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"),
        (class::LOWER, r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"),
        (class::LETTER, r"\p{L}"),
        (class::NUMBER, r"\p{N}"),
        (class::SPACE, r"\s"),
        (class::NEWLINE, r"[\r\n]"),
        (class::SYMBOL, r"[^\s\p{L}\p{N}]"),
    ] {
        let HirKind::Class(Class::Unicode(set)) = regex_syntax::parse(pattern)?.into_kind() else {
            return Err(format!("{pattern} is not a class").into());
        };
        for range in set.iter() {
            for bits in &mut classes[range.start() as usize..=range.end() as usize] {
                *bits |= bit;
            }
        }
    }
    let mut pages = Vec::<&[u8]>::new();
    let mut index = Vec::new();
    for page in classes.chunks(PAGE_LEN) {
        let at = pages.iter().position(|known| *known == page).unwrap_or(pages.len());
        if at == pages.len() {
            pages.push(page);
        }
        index.push(u8::try_from(at)?);
    }
    fs::write(out.join("classes.index"), index)?;
    Ok(fs::write(out.join("classes.pages"), pages.concat())?)
}
