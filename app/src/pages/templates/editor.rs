//! The editor: source beside a live preview.

use domain::{Invalid, Mode, Permission, RequestId, new_id, template::Draft};
use leptos::prelude::*;
use serde_json::json;
use service::{
    Error,
    intake::Sent,
    templates::{Preview, PreviewRequest, Template},
};

use super::{
    draft_form::{self, View, moved, showing, to_draft, to_form},
    panes, places,
};
use crate::{
    pages::send::request_from,
    ui::*,
    web::{Form, Page, Reply, security::with_previews},
};

pub async fn open(page: Page) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let template = service.template(caller, &page.id::<String>()?).await?;
    let number = page.query.number("version")?.unwrap_or(template.latest_version);
    let version = service.template_source(caller, &template.key, number).await?;
    let is_behind = |snippet: &domain::template::Snippet| {
        version.uses[format!("{}/{}", snippet.kind, snippet.key)]
            .as_i64()
            .is_some_and(|used| used < snippet.version.into())
    };
    let behind: Vec<_> = service
        .snippets(caller)
        .await?
        .data
        .into_iter()
        .filter(is_behind)
        .map(|s| format!("the {} “{}”", s.kind, s.key))
        .collect();
    let notice = match &behind[..] {
        _ if number < template.latest_version => Some(format!(
            "This is version {number}, and the newest is {}. Saving makes a new version from this one.",
            template.latest_version
        )),
        [] => None,
        _ => Some(format!(
            "Since this was saved, {} changed. The preview shows that; save to take it.",
            behind.join(" and ")
        )),
    };
    let source =
        Draft { name: version.source.name.or(Some(template.name.clone())), ..version.source };
    let form = to_form(&source)
        .with("base_version", template.latest_version)
        .with("test_to", &page.person.email);
    show(&page, template, form, notice.map(|text| (Tone::Warn, text, None))).await
}

async fn preview(page: &Page, form: &Form) -> Result<Preview, Error> {
    let View { channel, locale } = View::of(form);
    let request = PreviewRequest {
        template: to_draft(form)?,
        locale: Some(locale),
        channel: Some(channel),
        snippets: Vec::new(),
    };
    page.service.preview(&page.caller, request).await
}

/// What to say above the form, perhaps with a path and a label to follow.
type News = Option<(Tone, String, Option<(String, &'static str)>)>;

async fn show(page: &Page, template: Template, form: Form, news: News) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let preview = match preview(page, &form).await {
        Err(Error::Invalid(invalid)) => Err(invalid),
        other => Ok(other?),
    };
    let categories = choices(service.categories(caller)?.data.into_iter().map(|c| (c.key, c.name)));
    let layouts = service
        .snippets(caller)
        .await?
        .data
        .into_iter()
        .filter(|s| s.kind == domain::template::SnippetKind::Layout);
    let layouts = choices(
        layouts
            .map(|layout| (layout.key.clone(), layout.key))
            .chain([("none".into(), "None".into())]),
    );
    let (may_change, may_send) = (caller.may(Permission::Templates), caller.may(Permission::Send));
    let reply = page.show(Section::Templates, &template.name, form.clone(), || {
        let (path, view) = (format!("/templates/{}", template.key), View::of(&form));
        let variables = preview.as_ref().map(|preview| preview.variables.clone()).ok();
        let source = panes::source(&form, &view, categories, layouts);
        let samples = panes::samples(&form, variables, json!(draft_form::sample(&form)));
        let news = news.map(|(tone, text, link)| view! { <div role="status"><Notice tone>{text} " " {link.map(|(path, label)| linked(&path, label))}</Notice></div> });
        let buttons = may_change.then(|| view! {
            <button class="button" name="do" value="save">"Save a draft"</button>
            <button class="button primary" name="do" value="publish">"Save and publish to test"</button>
        });
        let tester = may_send.then(|| view! {
            <details class="more" open=form.text("do") == "test"><summary>"Send a test"</summary><div class="stack">
                <Field name="test_to" label="To" help=match page.place.mode {
                    Mode::Test => "An address, or a recipient's id. It lands in the sandbox; switch to live to get it for real.",
                    Mode::Live => "An address, or a recipient's id. It goes for real, as the preview shows it.",
                } />
                <div><button class="button" name="do" value="test">"Send this as a test"</button></div>
            </div></details>
        });
        view! {
            <form class="stack" id="editor" method="post" action=link(&path)>
                // Enter in a field presses the first button, which must change nothing.
                <button class="unseen" tabindex="-1" aria-hidden="true">"Preview"</button>
                <div class="heading">
                    <div class="stack tight">
                        <div class="row"><h1>{template.name.clone()}</h1>{places(&template, template.latest_version)}</div>
                        <p class="muted">{format!("{}, version {}", template.key, template.latest_version)}</p>
                    </div>
                    <div class="row">{go(&format!("{path}/history"), "History and publishing", "button")}{buttons}</div>
                </div>
                {news}
                {panes::switches(&form, &view)}
                <div class="split even">
                    <div class="stack">{source}{samples}{tester}</div>
                    {panes::preview_pane(&form, &view, preview)}
                </div>
            </form>
            <islands::LivePreview />
        }
        .into_any()
    });
    reply.map(with_previews)
}

/// What the preview shows, as content that is sent as it stands.
async fn send_test(page: &Page, form: &Form) -> Result<News, Error> {
    let rendition = preview(page, form).await?.messages.pop();
    let rendition =
        rendition.ok_or(Invalid::new("test_to", "Write something for this channel first."))?;
    if let Some(why) = rendition.error {
        return Err(Invalid::new("test_to", why).into());
    }
    let mut content = rendition.bare;
    if let Some(email) = &mut content.email {
        // Only the tester is meant to get it.
        (email.cc, email.bcc) = Default::default();
    }
    let to = [("json.to".to_owned(), form.text("test_to").to_owned())];
    let mut request = request_from(page, &to).await?;
    request["key"] = json!(new_id::<RequestId>().to_string().replace("req_", "test-"));
    (request["content"], request["category"]) = (json!(content), json!(form.text("category")));
    match page.service.send(&page.caller, request.to_string().as_bytes(), None).await {
        Ok(Sent::Accepted(sent)) => Ok(Some((
            Tone::Good,
            "The test is on its way.".to_owned(),
            Some((format!("/deliveries/{}", sent.id.delivery(1)), "See what became of it")),
        ))),
        Ok(Sent::DryRun(_)) => Ok(None),
        Err(Error::Invalid(invalid)) => Err(Invalid::new("test_to", invalid.detail).into()),
        Err(error) => Err(error),
    }
}

pub async fn submit(page: Page, form: Form) -> Reply {
    let (service, caller) = (&page.service, &page.caller);
    let template = service.template(caller, &page.id::<String>()?).await?;
    let error = match form.text("do") {
        verb @ ("save" | "publish") => {
            let in_test = page.caller_in(Mode::Test).await?;
            let saved = async {
                let draft = Draft { publish: verb == "publish", ..to_draft(&form)? };
                service.add_template_version(&in_test, &template.key, draft).await
            };
            match saved.await {
                Ok(added) => {
                    let done = if verb == "publish" {
                        "published to test"
                    } else {
                        "saved, and not published"
                    };
                    let warnings: String = added
                        .warnings
                        .iter()
                        .map(|warning| format!(" {}", warning.detail))
                        .collect();
                    return page
                        .done(
                            &format!("/templates/{}", template.key),
                            format!("Version {} is {done}.{warnings}", added.version),
                        )
                        .await;
                }
                Err(Error::Conflict(_)) => {
                    let (base, newest) = (form.text("base_version"), template.latest_version);
                    let text = format!(
                        "Someone else saved version {newest} while you were editing, so nothing was saved. Saving again puts your text in place of theirs."
                    );
                    let theirs = (
                        format!("/templates/{}/history?from={base}&to={newest}", template.key),
                        "See what they changed",
                    );
                    return show(
                        &page,
                        template,
                        form.with("base_version", newest),
                        Some((Tone::Bad, text, Some(theirs))),
                    )
                    .await;
                }
                Err(error) => error,
            }
        }
        "test" => match send_test(&page, &form).await {
            Ok(news) => return show(&page, template, form, news).await,
            Err(error) => error,
        },
        _ => match moved(form.clone()) {
            Ok(form) => return show(&page, template, form, None).await,
            Err(invalid) => invalid.into(),
        },
    };
    let form = showing(form, error.field().unwrap_or_default()).refused(error)?;
    show(&page, template, form, None).await
}
