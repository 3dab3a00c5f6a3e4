//! MiniJinja as Tidings sets it up, and its errors in a tenant's terms.

use std::ops::Range;

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, escape_formatter,
};
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{
    filters,
    limits::{FULL, check_shape},
    metering::{self, Metered, Refusal},
};

/// Heavy work takes turns on one thread, which bounds its memory and leaves cores for sending.
static HEAVY_WORK: Semaphore = Semaphore::const_new(1);

pub async fn heavy<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let permit = HEAVY_WORK.acquire().await;
    let on_a_large_stack = move || {
        let _permit = permit;
        stacker::grow(FULL.stack, work)
    };
    let finished = spawn_blocking(on_a_large_stack).await;
    finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FULL.fuel));
    // Debug information copies the data into errors, which are stored and shown.
    environment.set_debug(false);
    environment.remove_global("debug");
    metering::install(&mut environment);
    filters::install(&mut environment);
    // Null data is taken as missing, so that `default` applies to it.
    environment.add_test("none", |value: &Value| value.is_none() || value.is_undefined());
    // Nobody should receive "Hello ," or "Hello None".
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_formatter(|output, state, value| {
        if value.is_none() {
            return Err(ErrorKind::UndefinedError.into());
        }
        escape_formatter(output, state, value)
    });
    environment.set_auto_escape_callback(|name| {
        if name.ends_with(".html") { AutoEscape::Html } else { AutoEscape::None }
    });
    environment
}

/// The error says where in `source`, and what.
pub fn compile(
    environment: &mut Environment<'static>,
    name: &str,
    source: &str,
) -> Result<Metered, String> {
    check_shape(source)?;
    let describe = |error: &Error, range: Option<Range<usize>>| {
        let at = range.unwrap_or_default().start;
        // Pasted text brings these, and nothing on the screen tells them from a space.
        let is_unusual_space = |letter: char| letter.is_whitespace() && !letter.is_ascii();
        if source.get(at..).is_some_and(|rest| rest.starts_with(is_unusual_space)) {
            return locate(source, at, "replace this no-break or wide space with an ordinary one");
        }
        locate(source, at, error.detail().unwrap_or("syntax error"))
    };
    let metered = Metered::new(source).map_err(|refusal| match refusal {
        Refusal::Syntax(error) => describe(&error, error.range()),
        Refusal::Unmeterable { at, advice } => locate(source, at.start, advice),
    })?;
    for (filter, offset) in &metered.filters {
        let tried = environment.empty_state().apply_filter(filter, &[]);
        if tried.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter) {
            return Err(locate(
                source,
                *offset,
                &format!("there is no filter called {filter:.40}"),
            ));
        }
    }
    let added = environment.add_template_owned(name.to_owned(), metered.source());
    added.map_err(|error| {
        describe(&error, error.range().map(|range| metered.written_range(range)))
    })?;
    Ok(metered)
}

pub fn ran_out_of_fuel(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    error.kind() == ErrorKind::OutOfFuel || cause.is_some_and(ran_out_of_fuel)
}

pub fn locate(source: &str, offset: usize, what: &str) -> String {
    let before = source.get(..offset).unwrap_or_default();
    let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
    format!("Line {}, column {column}: {what}.", before.matches('\n').count() + 1)
}
