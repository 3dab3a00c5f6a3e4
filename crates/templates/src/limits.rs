//! The limits on a template. Fuel bounds time and memory but not the stack, so the shapes that
//! make the compiler recurse are counted first, and the rest runs on a stack that fits its fuel.

use std::time::Duration;

use minijinja::{
    machinery::{Token, tokenize},
    syntax::SyntaxConfig,
};

use domain::input::MEGABYTE;

/// Of one part, with its partials.
pub const MOST_SOURCE_BYTES: usize = 256 * 1024;
/// Of a whole version, once built.
pub const MOST_BUILT_BYTES: usize = 4 * MEGABYTE;
const MOST_TOKENS_IN_A_TAG: usize = 500;
const MOST_ELIFS: usize = 200;

/// A unit of fuel is one instruction, or about 64 bytes made.
pub struct Budget {
    pub fuel: u64,
    pub time: Duration,
    /// Address space. Only the pages that a render touches take memory.
    pub stack: usize,
}

/// Enough for nearly every message, and over so soon that it can run among other tasks.
pub const QUICK: Budget =
    Budget { fuel: 5000, time: Duration::from_millis(2), stack: 16 * MEGABYTE };
pub const FULL: Budget =
    Budget { fuel: 200_000, time: Duration::from_secs(2), stack: 512 * MEGABYTE };
/// Parsing more data than this is itself too slow to be quick.
pub const QUICK_DATA_BYTES: usize = 32 * 1024;

pub fn check_shape(source: &str) -> Result<(), String> {
    let (mut in_tag, mut elifs) = (0, 0);
    // The compiler reports a bad token better than this could.
    for (token, span) in tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => in_tag = 0,
            Token::Ident("elif") => elifs += 1,
            _ => in_tag += 1,
        }
        let line = span.start_line;
        if in_tag > MOST_TOKENS_IN_A_TAG {
            return Err(format!(
                "Line {line}: a tag holds up to {MOST_TOKENS_IN_A_TAG} words and symbols. Split it."
            ));
        }
        if elifs > MOST_ELIFS {
            return Err(format!(
                "Line {line}: a template has up to {MOST_ELIFS} elifs. Look the value up in a map."
            ));
        }
    }
    Ok(())
}
