//! Setting up the in-app inbox, with the widget itself as a preview.

use domain::{Mode, Permission, RequestId, new_id};
use islands::CopyButton;
use leptos::{html::custom, prelude::*};
use serde_json::json;
use service::{Error, settings::SettingsChange};

use crate::{
    ui::*,
    web::{Form, Page, Reply, assets},
};

/// Always in test, so that the dashboard never opens a real person's inbox.
const PREVIEWER: &str = "inbox-preview";

fn snippet(title: &'static str, what: &str, text: String) -> AnyView {
    let what = what.to_owned();
    view! { <div class="row apart"><h3>{title}</h3><CopyButton text=text.clone() what /></div><pre>{text}</pre> }.into_any()
}

pub async fn show(page: Page) -> Reply {
    let origins = page.service.settings(&page.caller)?.settings.inbox_origins;
    show_with(&page, Form::default().with("inbox_origins", origins.join("\n"))).await
}

async fn show_with(page: &Page, form: Form) -> Reply {
    let token =
        match page.service.recipient_links(&page.caller_in(Mode::Test).await?, PREVIEWER).await {
            Err(Error::NotFound(_) | Error::Forbidden(_)) => None,
            links => Some(links?.inbox_token),
        };
    let url = page.service.public_url();
    page.show(Section::Inbox, "In-app inbox", form, || {
        let backend = format!("curl -X POST {url}/v1/recipients/USER_ID/links \\\n  -H \"Authorization: Bearer $TIDINGS_KEY\"");
        let html = format!("<script src=\"{url}/inbox.js\" defer></script>\n<tidings-inbox token=\"INBOX_TOKEN\"></tidings-inbox>");
        let preview = match token {
            Some(token) => custom("tidings-inbox").attr("token", token).attr("server", "").attr("inline", true).into_any(),
            None => view! { <Empty title="Its inbox is empty" advice="Send a sample to see the widget at work." /> }.into_any(),
        };
        let sample = page.caller.may(Permission::Send).then(|| action("/inbox/sample", "Send a sample", "button slim"));
        let (action, read_only) = (link("/inbox"), !page.caller.may(Permission::Settings));
        view! {
            <Heading title="In-app inbox" lead="A bell, a feed and preferences inside your own product, in any framework." />
            <div class="split even">
                <div class="stack">
                    <Card title="Add it to your product">
                        {snippet("1. Your backend gets the person's inbox_token", "the call", backend)}
                        {snippet("2. Your page shows the widget", "the snippet", html)}
                        <p class="muted">"A token lasts an hour. For pages that stay open longer, set the element's getToken to a function that fetches a new one."</p>
                    </Card>
                    <Card title="Sites that may show it">
                        <Post action submit="Save sites" read_only>
                            <TextArea name="inbox_origins" label="One on each line" rows=3 is_code=true help="Such as https://app.example.com. Test and live share them." />
                        </Post>
                    </Card>
                </div>
                <div class="stack">
                    <div class="row apart"><h2>"Live preview"</h2>{sample}</div>
                    {preview}
                    <p class="muted small">"It shows the test recipient " <code>{PREVIEWER}</code> ". What you send there arrives at once."</p>
                </div>
            </div>
            <script src=assets::url("inbox.js") defer></script>
        }
        .into_any()
    })
}

pub async fn save_origins(page: Page, form: Form) -> Reply {
    let inbox_origins =
        Some(form.text("inbox_origins").split_whitespace().map(str::to_owned).collect());
    match page
        .service
        .change_settings(
            &page.caller,
            SettingsChange { inbox_origins, ..SettingsChange::default() },
        )
        .await
    {
        Ok(_) => page.done("/inbox", "The sites are saved.").await,
        Err(error) => show_with(&page, form.refused(error)?).await,
    }
}

pub async fn send_sample(page: Page) -> Reply {
    let notice = json!({"title": "Your export is ready", "body": "It has 1,204 rows, and is kept for a week."});
    let request = json!({"key": new_id::<RequestId>(), "to": {"id": PREVIEWER}, "content": {"in_app": notice}});
    page.service
        .send(&page.caller_in(Mode::Test).await?, request.to_string().as_bytes(), None)
        .await?;
    page.done("/inbox", "The sample is sent.").await
}
