//! One version of a template, compiled.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use domain::{Channel, Invalid, Message, template::field_of};
use minijinja::{Environment, Error, ErrorKind, Value};
use tokio::sync::Mutex;

use crate::{
    Built, Context,
    context::{GIVEN, has},
    engine::{self, heavy},
    filters::{self, Reader},
    limits::{FULL, QUICK, QUICK_DATA_BYTES},
    metering::{self, Metered},
};

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("The template does too much work for one message. Shorten its loops or its data.")]
    TooMuchWork,
    /// `variable` is a path in the data, or else the expression that had no value.
    #[error("In {part}: `{variable}` has no value.")]
    Missing { part: String, variable: String },
    #[error("{0}")]
    Failed(String),
}

/// One locale's content for one channel.
struct Form {
    /// Its parts that hold no tag are final, and the others are empty.
    shape: Message,
    /// For each of the shape's parts.
    parts: Vec<Option<Part>>,
    /// The paths of the data that it reads.
    variables: BTreeSet<String>,
    /// Whether having all of those is enough: it has no loop, and looks nothing up.
    is_plain: bool,
}

struct Part {
    name: String,
    source: Metered,
}

pub struct Template {
    quick: Environment<'static>,
    full: Environment<'static>,
    default_locale: String,
    forms: BTreeMap<Channel, BTreeMap<String, Form>>,
    /// Of all its text, and of its largest message.
    pub bytes: (usize, usize),
    /// One render of this template waits for heavy work's turn at a time, so that a thousand of
    /// them do not queue ahead of another tenant's.
    turn: Mutex<()>,
}

impl Template {
    pub async fn compile(built: Built) -> Result<Self, Invalid> {
        heavy(move || Self::compile_here(built)).await
    }

    fn compile_here(built: Built) -> Result<Self, Invalid> {
        let (mut full, mut forms, mut bytes) =
            (engine::environment(), BTreeMap::<_, BTreeMap<_, _>>::new(), (0, 0));
        for (locale, content) in &built.contents {
            for mut shape in content.messages() {
                bytes = (bytes.0 + shape.bytes(), bytes.1.max(shape.bytes()));
                let form = Form::compile(&mut full, locale, shape)
                    .map_err(|invalid| invalid.under(field_of(locale)))?;
                forms.entry(form.shape.channel()).or_default().insert(locale.clone(), form);
            }
        }
        let mut quick = full.clone();
        quick.set_fuel(Some(QUICK.fuel));
        Ok(Self {
            quick,
            full,
            default_locale: built.default_locale,
            forms,
            bytes,
            turn: Mutex::new(()),
        })
    }

    pub fn channels(&self) -> Vec<Channel> {
        self.forms.keys().copied().collect()
    }

    /// The paths of the data that it reads, such as `order.total`, sorted.
    pub fn variables(&self) -> Vec<String> {
        let all: BTreeSet<_> = self
            .forms
            .values()
            .flat_map(BTreeMap::values)
            .flat_map(|form| &form.variables)
            .collect();
        all.into_iter().cloned().collect()
    }

    pub fn has_subject(&self) -> bool {
        let email = self.forms.get(&Channel::Email).and_then(|forms| forms.get(""));
        email.is_some_and(|form| {
            form.parts[0].is_some()
                || matches!(&form.shape, Message::Email(email) if !email.subject.is_empty())
        })
    }

    /// The form for a locale, and the locale to write its dates and numbers in.
    fn form<'a>(&'a self, channel: Channel, wanted: &'a str) -> Option<(&'a Form, &'a str)> {
        let forms = self.forms.get(&channel)?;
        let mut tags = std::iter::successors(Some(wanted), |tag| Some(tag.rsplit_once('-')?.0));
        if let Some(form) = tags.find_map(|tag| forms.get(tag).filter(|_| !tag.is_empty())) {
            return Some((form, wanted));
        }
        let is_its_language = wanted.split('-').next() == self.default_locale.split('-').next();
        Some((
            forms.get("")?,
            if is_its_language && wanted.contains('-') { wanted } else { &self.default_locale },
        ))
    }

    /// The locales that have to be rendered to learn whether `context` lacks any data on a channel.
    pub fn locales_in_doubt(&self, channel: Channel, context: &Context) -> Vec<&str> {
        let values = (context.data_bytes() <= QUICK_DATA_BYTES).then(|| context.value());
        let is_covered = |form: &Form| {
            form.is_plain
                && form
                    .variables
                    .iter()
                    .all(|path| values.as_ref().is_some_and(|values| has(values, path)))
        };
        let forms =
            self.forms.get(&channel).into_iter().flatten().filter(|(_, form)| !is_covered(form));
        // Translations mostly read the same data, and one of them then speaks for all.
        let mut seen = BTreeSet::new();
        forms
            .filter(|(_, form)| seen.insert(&form.variables))
            .map(|(locale, _)| locale.as_str())
            .collect()
    }

    /// Gives up on what is too slow to run among other tasks.
    pub fn render_quickly(
        &self,
        channel: Channel,
        context: &Context,
    ) -> Result<Message, RenderError> {
        if context.data_bytes() > QUICK_DATA_BYTES {
            return Err(RenderError::TooMuchWork);
        }
        stacker::maybe_grow(QUICK.stack, QUICK.stack, || {
            self.render_in(&self.quick, QUICK.time, channel, context)
        })
    }

    /// The message may still be empty, or name an address that is not one.
    pub async fn render(
        self: &Arc<Self>,
        channel: Channel,
        context: Context,
    ) -> Result<Message, RenderError> {
        match self.render_quickly(channel, &context) {
            Err(RenderError::TooMuchWork) => {}
            finished => return finished,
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
        let found = self.form(channel, context.locale.as_deref().unwrap_or_default());
        let (form, locale) = found.ok_or_else(|| {
            RenderError::Failed(format!("The template has no {channel} content."))
        })?;
        let (mut message, values) = (form.shape.clone(), context.value());
        metering::allow(time);
        filters::write_for(Reader {
            locale: locale.to_owned(),
            time_zone: context.time_zone.clone(),
            tenant_zone: context.tenant_zone.clone(),
        });
        for ((name, text), part) in message.parts_mut().zip(&form.parts) {
            let Some(part) = part else { continue };
            let rendered = environment
                .get_template(&part.name)
                .and_then(|template| template.render(values.clone()));
            *text = rendered.map_err(|error| {
                form.explain(&error, format!("{channel}.{name}"), &part.source, &values)
            })?;
            if text.contains('\0') {
                return Err(RenderError::Failed(format!(
                    "In {channel}.{name}: the text holds a NUL."
                )));
            }
        }
        Ok(message)
    }
}

impl Form {
    fn compile(
        environment: &mut Environment<'static>,
        locale: &str,
        mut shape: Message,
    ) -> Result<Self, Invalid> {
        let (channel, mut parts, mut variables, mut is_plain) =
            (shape.channel(), Vec::new(), BTreeSet::new(), true);
        for (index, (part, text)) in shape.parts_mut().enumerate() {
            if !text.contains("{{") && !text.contains("{%") {
                parts.push(None);
                continue;
            }
            let (name, text) = (format!("{locale}/{index}/{channel}.{part}"), std::mem::take(text));
            let refuse = |why| {
                Invalid::new(format!("{channel}.{part}"), format!("Once built: {why}"))
                    .coded("invalid_template")
            };
            let source = engine::compile(environment, &name, &text).map_err(refuse)?;
            let is_data = |path: &String| {
                let root = path.split('.').next().unwrap_or_default();
                !GIVEN.contains(&root) && environment.globals().all(|(name, _)| name != root)
            };
            let paths = environment
                .get_template(&name)
                .into_iter()
                .flat_map(|compiled| compiled.undeclared_variables(true));
            variables.extend(paths.filter(is_data));
            is_plain &= !source.reaches_inside;
            parts.push(Some(Part { name, source }));
        }
        Ok(Self { shape, parts, variables, is_plain })
    }

    /// Quotes the template's source, and never the data.
    fn explain(
        &self,
        error: &Error,
        part: String,
        source: &Metered,
        values: &Value,
    ) -> RenderError {
        if engine::ran_out_of_fuel(error) {
            return RenderError::TooMuchWork;
        }
        let at = source.written_range(error.range().unwrap_or_default()).start;
        let (before, after) = source.written.split_at_checked(at).unwrap_or_default();
        let start = before.rfind("{{").max(before.rfind("{%")).map_or(at, |start| start + 2);
        let end = [after.find("}}"), after.find("%}")]
            .into_iter()
            .flatten()
            .min()
            .map_or(at, |end| at + end);
        let tag = source.written.get(start..end).unwrap_or_default().trim_matches(['-', '+', ' ']);
        let mut paths = tag.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
        let absent = paths.find(|path| self.variables.contains(*path) && !has(values, path));
        let tag: String = tag.chars().take(120).collect();
        match (error.kind(), absent) {
            (_, Some(path)) => RenderError::Missing { part, variable: path.to_owned() },
            (ErrorKind::UndefinedError, None) => RenderError::Missing { part, variable: tag },
            (kind, None) => {
                let ours = error.detail().filter(|detail| {
                    ["it takes", "its pattern", "a link", "this "]
                        .iter()
                        .any(|start| detail.starts_with(start))
                });
                RenderError::Failed(format!(
                    "In {part}, at `{tag}`: {}.",
                    ours.map_or(kind.to_string(), str::to_owned)
                ))
            }
        }
    }
}
