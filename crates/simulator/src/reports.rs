//! The reports that mail servers send back: of delivery (RFC 3464) and of complaints (RFC 5965).

use crate::{Event, Post, Received, http::basic, keys::Identity};

pub fn callback(identity: &Identity, url: &str, message: &Received, event: Event) -> Option<Post> {
    let to = &message.to;
    let status = |action, code, words| {
        let fields = format!(
            "Reporting-MTA: dns; mx.shop.test\n\nFinal-Recipient: rfc822; {to}\nAction: {action}\n\
             Status: {code}\nDiagnostic-Code: smtp; {words}"
        );
        ("delivery-status", fields)
    };
    let (kind, fields) = match event {
        Event::Delivered => status("delivered", "2.0.0", "250 OK"),
        Event::SoftBounce => status("failed", "4.2.2", "452 4.2.2 The mailbox\n is full."),
        Event::HardBounce => status("failed", "5.1.1", "550 5.1.1 There is no such mailbox."),
        Event::Complaint => (
            "feedback-report",
            format!(
                "Feedback-Type: abuse\nUser-Agent: Simulator/1\nVersion: 1\nOriginal-Rcpt-To: <{to}>"
            ),
        ),
        Event::Opened => return None,
    };
    let id = message.reference.as_deref().unwrap_or("unknown");
    let report = format!(
        "From: mailer-daemon@mx.shop.test\nTo: hello@shop.test\nSubject: Report\nMIME-Version: 1.0\n\
         Content-Type: multipart/report; report-type={kind}; boundary=part\n\n\
         --part\nContent-Type: text/plain\n\nThis is about your message to {to}.\n\n\
         --part\nContent-Type: message/{kind}\n\n{fields}\n\n\
         --part\nContent-Type: text/rfc822-headers\n\nTo: {to}\nMessage-ID: <{id}@shop.test>\n\n\
         --part--\n"
    );
    let post = Post::new(url, "message/rfc822", report.replace('\n', "\r\n"));
    Some(post.with("authorization", basic("mailer", &identity.secret)))
}
