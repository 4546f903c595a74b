//! Parses a program. What jq's grammar has and jaq's lacks is spelt otherwise in the tokens, and `dialect` finishes it.

use std::iter::Peekable;
use std::vec::IntoIter;

use freeboard_util::format::truncate;
use jaq_core::load::lex::{self, StrPart, Tok};
use jaq_core::load::{Lexer, Parser};

use crate::dialect::Program;
use crate::error::ProgramError;

type Token = lex::Token<&'static str>;

/// jaq binds `%` tighter than `*` and `/`, so `a % b` is parsed as `a * REMAINDER * b`. No program can spell this number.
pub(crate) const REMAINDER: &str = "remainder";
/// The patterns `a ?// b` are parsed as `{(ALTERNATIVE): a, (ALTERNATIVE): b}`.
pub(crate) const ALTERNATIVE: &str = "alternative";

pub(crate) fn parse(program: &'static str) -> Result<Program, ProgramError> {
    let tokens = Lexer::new(program).lex().map_err(|errors| {
        syntax_error(program, errors.first().map(|(expected, found)| (expected.as_str(), *found)))
    })?;
    if let [lex::Token("import" | "include" | "module", _), ..] = tokens[..] {
        return Err(ProgramError::Import);
    }
    let tokens = respell(tokens);
    Parser::new(&tokens).parse(|parser| parser.term()).map_err(|errors| {
        let first = errors.first();
        syntax_error(
            program,
            first.map(|(expected, found)| (expected.as_str(), found.map_or("", |token| token.0))),
        )
    })
}

fn respell(tokens: Vec<Token>) -> Vec<Token> {
    let mut respelt: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        respell_within(&mut token);
        match token.0 {
            "%" => respelt.extend([symbol("*"), lex::Token(REMAINDER, Tok::Num), symbol("*")]),
            "." if let Some(fraction) = tokens.next_if(|next| is_fraction(token.0, next)) => {
                respelt.push(lex::Token(format!("0.{}", fraction.0).leak(), Tok::Num));
            }
            "as" if tokens.peek().is_some_and(|next| matches!(next.1, Tok::Var | Tok::Block(_))) => {
                respelt.push(token);
                respelt.extend(patterns(&mut tokens));
            }
            _ => respelt.push(token),
        }
    }
    respelt
}

fn respell_within(token: &mut Token) {
    match &mut token.1 {
        Tok::Block(tokens) => *tokens = respell(std::mem::take(tokens)),
        Tok::Str(parts) => {
            for part in parts {
                if let StrPart::Term(block) = part {
                    respell_within(block);
                }
            }
        }
        _ => {}
    }
}

/// Whether digits come right after a point, as in `.5`.
fn is_fraction(point: &str, next: &Token) -> bool {
    matches!(next.1, Tok::Num) && point.as_bytes().as_ptr_range().end == next.0.as_ptr()
}

/// Takes the patterns after `as`, and gives them as one.
fn patterns(tokens: &mut Peekable<IntoIter<Token>>) -> Option<Token> {
    let mut patterns = Vec::new();
    loop {
        let mut pattern = tokens.next()?;
        respell_within(&mut pattern);
        expand_named_entries(&mut pattern);
        patterns.push(pattern);
        let Some(question_mark) = tokens.next_if(|next| next.0 == "?") else { break };
        if tokens.next_if(|next| next.0 == "//").is_none() {
            // It is no pattern, so the parser reports it.
            return Some(question_mark);
        }
    }
    if patterns.len() == 1 {
        return patterns.pop();
    }
    let entries = patterns.into_iter().flat_map(|pattern| {
        let key = lex::Token("(", Tok::Block(vec![lex::Token(ALTERNATIVE, Tok::Num), symbol(")")]));
        [key, symbol(":"), pattern, symbol(",")]
    });
    Some(lex::Token("{", Tok::Block(entries.chain([symbol("}")]).collect())))
}

/// In a pattern, `{$name: inner}` stands for `{$name, name: inner}`.
fn expand_named_entries(pattern: &mut Token) {
    let Tok::Block(tokens) = &mut pattern.1 else { return };
    if pattern.0.starts_with('(') {
        return;
    }
    for mut token in std::mem::take(tokens) {
        expand_named_entries(&mut token);
        if let (":", Some(&lex::Token(variable, Tok::Var))) = (token.0, tokens.last()) {
            tokens.extend([symbol(","), lex::Token(&variable[1..], Tok::Word)]);
        }
        tokens.push(token);
    }
}

fn symbol(text: &'static str) -> Token {
    lex::Token(text, Tok::Sym)
}

fn syntax_error(program: &str, unexpected: Option<(&str, &str)>) -> ProgramError {
    let (expected, found) = unexpected.unwrap_or(("term", ""));
    let place = if found.is_empty() { "at its end".into() } else { format!("at `{}`", truncate(found, 40)) };
    let hint = if found.starts_with('\'') {
        "Strings have double quotes."
    } else if program.contains("[*]") || program.starts_with("$.") {
        "This is jq, not JSONPath: .items[].id"
    } else {
        "A key such as a-b is written .[\"a-b\"]."
    };
    ProgramError::Syntax { expected: expected.into(), place, hint }
}
