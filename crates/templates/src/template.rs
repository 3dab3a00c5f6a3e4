//! One version of a template, compiled.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use domain::{Channel, Content, Invalid, Message};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, escape_formatter};
use tokio::{
    sync::{Mutex, Semaphore},
    task::spawn_blocking,
};

use crate::{
    Context,
    context::URLS,
    limits::{FULL, MOST_SOURCE_BYTES, QUICK, QUICK_DATA_BYTES, check_shape},
    metering::{self, Metered, Refusal},
};

/// Heavy work takes turns on one thread, which bounds its memory and leaves cores for sending.
static HEAVY_WORK: Semaphore = Semaphore::const_new(1);

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("The template does too much work for one message. Shorten its loops or its data.")]
    TooMuchWork,
    #[error("{0}")]
    Failed(String),
}

pub struct Template {
    quick: Environment<'static>,
    full: Environment<'static>,
    /// Each channel's message with its text left empty.
    shapes: Vec<Message>,
    sources: HashMap<String, Metered>,
    source_bytes: usize,
    /// One render of this template waits for `HEAVY_WORK` at a time, so that a thousand of them
    /// do not queue ahead of another tenant's.
    turn: Mutex<()>,
}

impl Template {
    pub async fn compile(content: Content) -> Result<Self, Invalid> {
        heavy(move || Self::compile_here(&content)).await
    }

    fn compile_here(content: &Content) -> Result<Self, Invalid> {
        content.validate()?;
        let mut full = environment();
        let mut shapes: Vec<_> = content.messages().collect();
        let (mut sources, mut source_bytes) = (HashMap::new(), 0);
        for shape in &mut shapes {
            let channel = shape.channel();
            for (part, text) in shape.parts_mut() {
                let (name, source) = (part_name(channel, part), std::mem::take(text));
                let refuse = |detail| Invalid::new(&name, detail).coded("invalid_template");
                source_bytes += source.len();
                if source_bytes > MOST_SOURCE_BYTES {
                    return Err(refuse("A template's text takes up to 256 KB in all.".to_owned()));
                }
                check_shape(&source).map_err(refuse)?;
                let metered = Metered::new(&source).map_err(|refusal| {
                    refuse(match refusal {
                        Refusal::Syntax(error) => describe(&error, &source, error.range()),
                        Refusal::Unmeterable { at, advice } => locate(&source, at.start, advice),
                    })
                })?;
                let added = full.add_template_owned(name.clone(), metered.source());
                added.map_err(|error| refuse(describe_metered(&error, &metered)))?;
                sources.insert(name, metered);
            }
        }
        let mut quick = full.clone();
        quick.set_fuel(Some(QUICK.fuel));
        Ok(Self { quick, full, shapes, sources, source_bytes, turn: Mutex::new(()) })
    }

    pub fn channels(&self) -> Vec<Channel> {
        self.shapes.iter().map(Message::channel).collect()
    }

    /// The paths of the data that it reads, such as `order.total`, sorted.
    pub async fn variables(self: &Arc<Self>) -> Vec<String> {
        let this = self.clone();
        heavy(move || {
            let is_given = |path: &String| {
                let root = path.split('.').next();
                root != Some("recipient")
                    && !URLS.contains(&path.as_str())
                    && this.full.globals().all(|(name, _)| Some(name) != root)
            };
            let paths = this.full.templates().flat_map(|(_, part)| part.undeclared_variables(true));
            paths.filter(is_given).collect::<BTreeSet<_>>().into_iter().collect()
        })
        .await
    }

    pub fn source_bytes(&self) -> usize {
        self.source_bytes
    }

    pub async fn render(
        self: &Arc<Self>,
        channel: Channel,
        context: Context,
    ) -> Result<Message, RenderError> {
        if context.data_bytes() <= QUICK_DATA_BYTES {
            let render = || self.render_in(&self.quick, QUICK.time, channel, &context);
            match stacker::maybe_grow(QUICK.stack, QUICK.stack, render) {
                Err(RenderError::TooMuchWork) => {}
                finished => return finished,
            }
        }
        let _turn = self.turn.lock().await;
        let this = self.clone();
        heavy(move || this.render_in(&this.full, FULL.time, channel, &context)).await
    }

    /// Every value that the template builds is dropped in here, on the caller's large stack.
    fn render_in(
        &self,
        environment: &Environment<'static>,
        time: Duration,
        channel: Channel,
        context: &Context,
    ) -> Result<Message, RenderError> {
        let shape = self.shapes.iter().find(|shape| shape.channel() == channel);
        let missing = || RenderError::Failed(format!("The template has no {channel} content."));
        let mut message = shape.ok_or_else(missing)?.clone();
        let values = context.value();
        metering::allow(time);
        for (part, text) in message.parts_mut() {
            let name = part_name(channel, part);
            let template = environment.get_template(&name).map_err(|_| missing())?;
            *text = template.render(values.clone()).map_err(|error| {
                if ran_out_of_fuel(&error) {
                    return RenderError::TooMuchWork;
                }
                RenderError::Failed(format!(
                    "In {name}: {}",
                    describe_metered(&error, &self.sources[&name])
                ))
            })?;
            if text.contains('\0') {
                return Err(RenderError::Failed(format!("In {name}: the text holds a NUL.")));
            }
        }
        match message.validate() {
            Ok(()) => Ok(message),
            Err(empty) => Err(RenderError::Failed(format!("It came out empty. {}", empty.detail))),
        }
    }
}

async fn heavy<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let permit = HEAVY_WORK.acquire().await;
    let on_a_large_stack = move || {
        let _permit = permit;
        stacker::grow(FULL.stack, work)
    };
    let finished = spawn_blocking(on_a_large_stack).await;
    finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn part_name(channel: Channel, part: &str) -> String {
    format!("{channel}.{part}")
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FULL.fuel));
    // Debug information copies the data into errors, which are stored and shown.
    environment.set_debug(false);
    environment.remove_global("debug");
    metering::install(&mut environment);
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

fn ran_out_of_fuel(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    error.kind() == ErrorKind::OutOfFuel || cause.is_some_and(ran_out_of_fuel)
}

fn describe_metered(error: &Error, source: &Metered) -> String {
    describe(error, &source.written, error.range().map(|range| source.written_range(range)))
}

/// Says where and what, quoting the template's source and never the data.
fn describe(error: &Error, source: &str, range: Option<Range<usize>>) -> String {
    let range = range.unwrap_or_default();
    let quoted: String = source.get(range.clone()).unwrap_or_default().chars().take(80).collect();
    let what = match error.kind() {
        ErrorKind::UndefinedError if !quoted.is_empty() => format!("`{quoted}` has no value"),
        ErrorKind::SyntaxError => error.detail().unwrap_or("syntax error").to_owned(),
        kind if quoted.is_empty() => kind.to_string(),
        kind => format!("{kind} at `{quoted}`"),
    };
    locate(source, range.start, &what)
}

fn locate(source: &str, offset: usize, what: &str) -> String {
    let before = source.get(..offset).unwrap_or_default();
    let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
    format!("Line {}, column {column}: {what}.", before.matches('\n').count() + 1)
}

#[cfg(test)]
mod tests {
    use domain::{content::EmailContent, recipient::Profile};

    use super::*;
    use crate::Data;

    async fn render(html: &str, data: &str) -> Result<EmailContent, String> {
        let email =
            EmailContent { subject: "For {{ who }}".into(), text: None, html: Some(html.into()) };
        let template = Template::compile(Content { email: Some(email), ..Content::default() });
        let template = Arc::new(template.await.map_err(|invalid| invalid.to_string())?);
        let layers = vec![Data::new(r#"{"who": "all"}"#.into()), Data::new(data.into())];
        let context = Context::new(Some("u1"), &Profile::default(), [""; 2], layers);
        match template.render(Channel::Email, context).await.map_err(|error| error.to_string())? {
            Message::Email(email) => Ok(email),
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test]
    async fn data_is_escaped_in_html_alone_and_never_evaluated() {
        let email = render("<b>{{ who }}</b>", r#"{"who": "<i>{{ 1 + 1 }}"}"#).await.unwrap();
        assert_eq!(email.subject, "For <i>{{ 1 + 1 }}");
        assert_eq!(email.html.unwrap(), "<b>&lt;i&gt;{{ 1 + 1 }}</b>");
    }

    #[tokio::test]
    async fn a_missing_or_null_value_is_named() {
        for data in ["{}", r#"{"order": null}"#] {
            let error = render("Order\n {{ order }}", data).await.unwrap_err();
            assert_eq!(error, "In email.html: Line 2, column 5: `order` has no value.");
        }
        let email =
            render("{{ recipient.name | default('there') }} {{ recipient.id }}", "{}").await;
        assert_eq!(email.unwrap().html.unwrap(), "there u1");
    }

    #[tokio::test]
    async fn a_long_loop_gets_the_full_budget() {
        let email = render("{% for n in range(5000) %}{{ n % 2 }}{% endfor %}", "{}").await;
        assert_eq!(email.unwrap().html.unwrap().len(), 5000);
    }

    #[tokio::test]
    async fn metering_changes_no_result_and_no_position() {
        let data = r#"{"n": 2, "xs": [3, 1], "m": {"k": "v"}}"#;
        for (source, expected) in [
            ("{{ 1 + n * 3 - 2 }} {{ (n + 1) * -n }} {{ n * 2 ** 3 }}", "5 -6 16"),
            ("{{ [n, 5][1] }} {{ {'a': [n]}['a'] | first + 1 }}", "5 3"),
            ("{% for k, v in m | items %}{{ k ~ v }}{% endfor %}", "kv"),
            ("{% set a, b = xs | sort %}{{ a }}{{ b }}{{ n in (1, 2) and 'y' }}", "13y"),
            ("{% filter upper %}{{ no | default([]) | first | default('é') }}{% endfilter %}", "É"),
            ("{{ no is not defined and n is divisibleby 2 and 1 < n < 3 and n != -1 and 7 }}", "7"),
            ("{{ '<b>' | safe }}{{ ([1] + xs) | join('') }}", "<b>131"),
        ] {
            assert_eq!(render(source, data).await.unwrap().html.unwrap(), expected);
        }
        let error = render("{{ [n + 1] | first }} {{ gone }}", data).await.unwrap_err();
        assert_eq!(error, "In email.html: Line 1, column 26: `gone` has no value.");
    }

    #[tokio::test]
    async fn nothing_that_a_template_builds_outgrows_the_stack_or_the_memory() {
        let repeat = |step: &str, times| {
            format!(
                "{{% set a = xs %}}{}{{{{ a }}}}",
                format!("{{% set a = {step} %}}").repeat(times)
            )
        };
        let sources = [
            repeat("[a, a]", 60),
            repeat("a, a", 60),
            repeat("{'x': a, 'y': a}", 60),
            repeat("dict(x=a, y=a)", 60),
            repeat("[1] | batch(3, a) | list", 60),
            repeat("a | zip(a)", 60),
            repeat("a + a", 16),
            repeat("a * 20000", 1),
            repeat(&format!("{}a{}", "[".repeat(30), "]".repeat(30)), 3000),
            "{% set f = namespace %}{% set n = f() %}{% set n.v = n %}{{ n }}".to_owned(),
            "{% for i in range(10000) %}{{ deep is eq(twin) }}{% endfor %}".to_owned(),
            "{{ 'ab' * 5000000000 }}".to_owned(),
            "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".to_owned(),
            "{% include 'email.html' %}".to_owned(),
        ];
        let (long, deep) = (["a".repeat(400_000)], [vec![1; 100_000]]);
        let data = serde_json::json!({"xs": long, "deep": deep, "twin": deep}).to_string();
        for source in sources {
            assert!(render(&source, &data).await.is_err(), "{source:.80}");
        }
    }
}
