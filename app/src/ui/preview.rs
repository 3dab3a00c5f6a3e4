//! A message, as it would look to the person who gets it.

use domain::{
    DeliveryId, Message,
    content::{EmailContent, Notice},
    fit::SmsSize,
};
use leptos::prelude::*;

use super::{Mark, link};

/// Without a delivery, an email's HTML is part of the page, which needs `security::with_previews`.
pub fn preview(delivery: Option<DeliveryId>, to: &str, message: Message) -> AnyView {
    let phone = |caption: String, body: AnyView| {
        view! { <div class="phone"><p class="muted small">{caption}</p>{body}</div> }.into_any()
    };
    match message {
        Message::Email(email) => letter(delivery, to, email),
        Message::Sms(sms) => phone(
            format!("SMS to {to}"),
            view! { <p class="bubble as-typed">{sms.text.clone()}</p><p class="muted small">{size_of_sms(&sms.text)}</p> }.into_any(),
        ),
        Message::Push(notice) => phone("Push notification".to_owned(), banner(notice)),
        Message::InApp(notice) => phone(format!("In the app, for {to}"), banner(notice)),
    }
}

fn size_of_sms(text: &str) -> String {
    let SmsSize { segments, because_of, .. } = SmsSize::of(text);
    let encoding =
        because_of.map_or("GSM-7".to_owned(), |letter| format!("UCS-2, because of “{letter}”"));
    format!("{segments} segment{} in {encoding}", if segments == 1 { "" } else { "s" })
}

fn letter(delivery: Option<DeliveryId>, to: &str, email: EmailContent) -> AnyView {
    let html = email.html.clone().map(|html| {
        let source = delivery.map(|delivery| link(&format!("/deliveries/{delivery}/html")));
        let html = source.is_none().then_some(html);
        view! { <iframe sandbox="" title="The email's HTML part" src=source srcdoc=html></iframe> }
    });
    let subject = email.subject_line();
    let file = |file: &domain::attachment::Attachment| {
        format!(
            "{} ({} KB)",
            file.filename.as_deref().unwrap_or_default(),
            file.size.unwrap_or_default().div_ceil(1024)
        )
    };
    let files = email.attachments.iter().map(file).collect();
    let lines = [
        ("From", Vec::from_iter(email.from)),
        ("To", vec![to.to_owned()]),
        ("Cc", email.cc),
        ("Bcc", email.bcc),
        ("Reply to", Vec::from_iter(email.reply_to)),
        ("Attached:", files),
    ];
    let lines = lines.into_iter().filter(|(_, values)| !values.is_empty());
    let lines = lines.map(|(name, values)| view! { <p class="muted small">{format!("{name} {}", values.join(", "))}</p> });
    let text = email.text.map(|text| match html.is_some() {
        true => view! { <details><summary>"The text part"</summary><div class="as-typed">{text}</div></details> }.into_any(),
        false => view! { <div class="as-typed">{text}</div> }.into_any(),
    });
    view! { <div class="letter"><div><h3>{subject}</h3>{lines.collect_view()}</div>{html}{text}</div> }
    .into_any()
}

fn banner(Notice { title, body, url }: Notice) -> AnyView {
    view! {
        <div class="banner">
            <Mark />
            <div>
                {title.map(|title| view! { <p><strong>{title}</strong></p> })}
                {body.map(|body| view! { <p class="as-typed">{body}</p> })}
                {url.map(|url| view! { <p class="muted small">{url}</p> })}
            </div>
        </div>
    }
    .into_any()
}
