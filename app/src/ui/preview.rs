//! A message, as it would look to the person who gets it.

use domain::{
    DeliveryId, Message,
    content::{EmailContent, Notice},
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
            view! { <p class="bubble as-typed">{sms.text}</p> }.into_any(),
        ),
        Message::Push(notice) => phone("Push notification".to_owned(), banner(notice)),
        Message::InApp(notice) => phone(format!("In the app, for {to}"), banner(notice)),
    }
}

fn letter(delivery: Option<DeliveryId>, to: &str, email: EmailContent) -> AnyView {
    let html = email.html.clone().map(|html| {
        let source = delivery.map(|delivery| link(&format!("/deliveries/{delivery}/html")));
        let html = source.is_none().then_some(html);
        view! { <iframe sandbox="" title="The email's HTML part" src=source srcdoc=html></iframe> }
    });
    let subject = email.subject_line();
    view! {
        <div class="letter">
            <div><h3>{subject}</h3><p class="muted small">{format!("To {to}")}</p></div>
            {html}
            {email.text.map(|text| view! { <div class="as-typed">{text}</div> })}
        </div>
    }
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
