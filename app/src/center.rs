//! The preference center. It needs no sign-in and no script, and no GET changes anything.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, Path, State},
    http::{
        StatusCode,
        header::{ACCEPT_LANGUAGE, CACHE_CONTROL, CONTENT_TYPE},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use domain::{
    Category, Channel,
    consent::Change,
    wording::{LANGUAGES, Wording},
};
use leptos::prelude::*;
use service::{Error, Service, center::Center};

use crate::{
    ui::{preferences::Grid, *},
    web::{Failure, Form, Reply, download, redirect, security},
};

/// The one inline style is the tenant's colour.
const POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn protect(mut response: Response) -> Response {
    response.headers_mut().insert("content-security-policy", POLICY.parse().expect("ASCII"));
    response.headers_mut().insert("x-robots-tag", "noindex".parse().expect("ASCII"));
    security::protect(response)
}

pub struct Visitor {
    service: Arc<Service>,
    token: String,
    center: Center,
    wording: &'static Wording,
    query: Form,
}

fn browser_languages(parts: &Parts) -> impl Iterator<Item = &str> {
    parts
        .headers
        .get(ACCEPT_LANGUAGE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .split(',')
}

fn dead_end(error: Error, wording: &'static Wording) -> Response {
    if !matches!(error, Error::NotFound(_)) {
        return Failure::from(error).into_response();
    }
    let body = || {
        view! { {demo_note()} <main class="center"><h1>{wording.title}</h1><p>{wording.dead_link}</p></main> }
            .into_any()
    };
    (
        StatusCode::NOT_FOUND,
        whole_page(wording.code, wording.title.to_owned(), Form::default(), || ().into_any(), body),
    )
        .into_response()
}

impl FromRequestParts<Arc<Service>> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Response> {
        let token = Path::<String>::from_request_parts(parts, service)
            .await
            .map(|path| path.0)
            .unwrap_or_default();
        let query =
            Form::parse(parts.uri.query().unwrap_or_default().as_bytes()).unwrap_or_default();
        let center = service.center(&token).await;
        let own = center.as_ref().ok().and_then(|center| center.locale.as_deref());
        let wording = Wording::for_tags(
            query.filled("lang").into_iter().chain(own).chain(browser_languages(parts)),
        );
        let center = center.map_err(|error| dead_end(error, wording))?;
        Ok(Self { service: service.clone(), token, center, wording, query })
    }
}

impl Visitor {
    fn grid(&self) -> Grid<'_> {
        Grid {
            wording: self.wording,
            categories: &self.center.categories,
            topics: &self.center.topics,
            channels: &self.center.channels,
        }
    }

    fn say(&self, sentence: &str, category: Option<&Category>) -> String {
        self.wording.fill(sentence, &self.center.tenant, category)
    }

    /// The center's own address, in the language that was chosen.
    fn home(&self, done: &str) -> String {
        Form::default()
            .with("lang", self.query.text("lang"))
            .with("done", done)
            .link(&format!("/p/{}", self.token))
    }

    fn page(&self, title: &'static str, form: Form, content: impl FnOnce() -> AnyView) -> Response {
        let (Center { tenant, colour, logo_url, .. }, status) = (&self.center, form.status());
        let head = || {
            view! {
            <link rel="icon" href=logo_url.clone().unwrap_or("data:,".to_owned()) />
            <style>{format!(":root {{ --accent-fill: {colour}; --on-fill: {}; }}", colour.for_text())}</style>
        }.into_any()
        };
        let language = |wording: &&'static Wording| {
            view! {
                <a href=format!("?lang={}", wording.code) lang=wording.code aria-current=current(wording.code == self.wording.code)>{wording.name}</a>
            }
        };
        let body = || {
            let content = content();
            view! {
                {demo_note()}
                <main class="center">
                    <header>{logo_url.clone().map(|url| view! { <img src=url alt="" /> })}<strong>{tenant.clone()}</strong></header>
                    <h1>{title}</h1>
                    {leftover_error()}
                    {content}
                    <footer>{LANGUAGES.iter().map(language).collect_view()}</footer>
                </main>
            }
            .into_any()
        };
        (status, whole_page(self.wording.code, format!("{title} · {tenant}"), form, head, body))
            .into_response()
    }

    fn preferences(&self, form: Form) -> Response {
        let (center, wording) = (&self.center, self.wording);
        if center.is_erased {
            return dead_end(Error::NotFound("link"), wording);
        }
        let is_all_off =
            center.channels.iter().all(|(channel, _)| !center.preferences.channel_is_on(*channel));
        let news = match self.query.text("done") {
            "data" => Some(wording.data_sent),
            _ if is_all_off => Some(wording.stopped_all),
            "saved" => Some(wording.saved),
            _ => None,
        };
        let has_email = center.channels.iter().any(|(channel, _)| *channel == Channel::Email);
        let (zone, action) = (center.time_zone.clone(), self.home(""));
        let aside =
            |name: &'static str, title: &'static str, lead: &'static str, label: &'static str| {
                view! {
                    <form class="card aside" method="post" action=action.clone()>
                        <div><h2>{title}</h2><p class="muted">{lead}</p></div>
                        <button class="button" name=name value="yes">{label}</button>
                    </form>
                }
            };
        self.page(wording.title, form, || {
            let (table, hours) = (self.grid().table(), self.grid().quiet_hours());
            let shown_zone = expect_context::<Form>().text("was_zone").to_owned();
            view! {
                <p class="muted">{self.say(wording.lead, None)}</p>
                {news.map(|news| view! { <div class="notice good" role="status">{news}</div> })}
                {center.replied_stop.then(|| view! { <div class="notice warn">{wording.locked_by_stop}</div> })}
                <form class="card stack" method="post" action=action.clone()>
                    {table}
                    {hours}
                    <Select name="time_zone" label=wording.time_zone choices=zones(&zone) />
                    <input type="hidden" name="was_zone" value=shown_zone />
                    <div><button class="button primary">{wording.save}</button></div>
                </form>
                {(!is_all_off).then(|| aside("stop_all", wording.essential_only, wording.stop_all_lead, wording.stop_all))}
                {has_email.then(|| aside("data", wording.your_data, wording.data_lead, wording.ask_for_data))}
            }
            .into_any()
        })
    }

    /// What the mail with this link was about, and its masked address.
    fn mail(&self) -> Result<&(Category, String), Error> {
        self.center.mail.as_ref().ok_or(Error::NotFound("link"))
    }

    fn unsubscribing(&self, sentence: &str, is_done: bool) -> Reply {
        let ((category, address), wording) = (self.mail()?, self.wording);
        let action = format!("?lang={}", wording.code);
        Ok(self.page(wording.unsubscribe, Form::default(), || {
            view! {
                <form class="card stack" method="post" action=action>
                    <div role=is_done.then_some("status")><h2>{self.say(sentence, Some(category))}</h2><p class="muted">{address.clone()}</p></div>
                    <div class="row">
                        {(!is_done).then(|| view! { <button class="button primary">{wording.unsubscribe}</button> })}
                        {(!self.center.is_erased).then(|| view! { <a class="button" href=self.home("")>{wording.manage}</a> })}
                    </div>
                </form>
            }
            .into_any()
        }))
    }
}

pub async fn show(visitor: Visitor) -> Response {
    let Center { preferences, time_zone, .. } = &visitor.center;
    visitor.preferences(
        visitor.grid().form(preferences).with("time_zone", time_zone).with("was_zone", time_zone),
    )
}

pub async fn submit(visitor: Visitor, form: Form) -> Reply {
    let Visitor { service, token, wording, .. } = &visitor;
    if form.filled("data").is_some() {
        service.mail_data_link(token, wording).await?;
        return Ok(redirect(&visitor.home("data")));
    }
    let saved = async {
        if form.filled("stop_all").is_some() {
            let channels = Channel::ALL.iter().map(|&channel| (channel, false)).collect();
            let wording = Some(format!("{}. {}", wording.stop_all, wording.stop_all_lead));
            return service
                .change_own_preferences(
                    token,
                    Change { channels, wording, ..Change::default() },
                    None,
                )
                .await;
        }
        let mut change = visitor.grid().read(&form)?;
        change.wording =
            change.wording.map(|labels| format!("{} {labels}", visitor.say(wording.lead, None)));
        let zone = form.filled("time_zone").filter(|zone| *zone != form.text("was_zone"));
        service.change_own_preferences(token, change, zone).await
    };
    match saved.await {
        Ok(()) => Ok(redirect(&visitor.home("saved"))),
        Err(error) => Ok(visitor.preferences(form.refused(error)?)),
    }
}

pub async fn ask_to_unsubscribe(visitor: Visitor) -> Reply {
    visitor.unsubscribing(visitor.wording.unsubscribe_question, false)
}

/// Also RFC 8058's one click, which must be answered without a redirect. The page's own form names
/// its language, which tells that the question was shown.
pub async fn unsubscribe(visitor: Visitor) -> Reply {
    let (category, _) = visitor.mail()?;
    let question = visitor
        .query
        .filled("lang")
        .map(|_| visitor.say(visitor.wording.unsubscribe_question, Some(category)));
    visitor.service.unsubscribe(&visitor.token, question).await?;
    visitor.unsubscribing(visitor.wording.unsubscribed, true)
}

pub async fn own_data(
    State(service): State<Arc<Service>>,
    Path(token): Path<String>,
    parts: Parts,
) -> Response {
    let wording = Wording::for_tags(browser_languages(&parts));
    service.own_data(&token).await.map_or_else(|error| dead_end(error, wording), download)
}

pub async fn logo(
    State(service): State<Arc<Service>>,
    Path((tenant, _)): Path<(String, String)>,
) -> Reply {
    let (kind, image) = service.logo(tenant.parse().map_err(|_| Error::NotFound("logo"))?).await?;
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000, immutable")], image)
        .into_response())
}
