//! What the email adapters carry, and whom they blame for a sender.

use base64::prelude::*;
use domain::{Channel, Message, outcome::Outcome};
use mail_parser::MessageParser;
use simulator::Behaviour;

use crate::harness::*;

fn email_kinds() -> impl Iterator<Item = &'static str> {
    kinds(|kind| kind.channel == Channel::Email)
}

#[tokio::test]
async fn an_api_is_given_every_field() {
    for kind in email_kinds().filter(|&kind| kind != "smtp") {
        let rig = Rig::full(kind).await;
        let taken = rig.sent().await;

        assert_eq!(taken.to, rig.address);
        assert_eq!(taken.copies, ["cc@example.com", "bcc@example.com"], "{kind}");
        assert_eq!(taken.body, format!("{TEXT}<p>On its way \"[\n]\"</p>"), "{kind}");
        let files = [("invoice.pdf", &[0xfb; 100_000][..]), ("notes.txt", b"Thank you.")];
        assert!(
            taken.files == files.map(|(name, bytes)| (name.into(), BASE64_STANDARD.encode(bytes)))
        );
        assert_eq!(
            taken.headers["List-Unsubscribe"],
            format!("<{}>", rig.unsubscribe_url.unwrap())
        );
        assert_eq!(taken.headers["List-Unsubscribe-Post"], "List-Unsubscribe=One-Click");
        let request = rig.sim.requests()[0].json().to_string();
        assert!(request.contains("cafe@shop.test") && request.contains("help@shop.test"), "{kind}");
        assert!(!request.contains("hello@shop.test"), "{kind}");
    }
}

#[tokio::test]
async fn a_senders_name_reads_back_as_it_was_written() {
    for (kind, field) in [("ses", "FromEmailAddress"), ("postmark", "From"), ("resend", "from")] {
        for name in ["Zoë's \"Café\", Ltd", "A \\ \"B\", <c@example.com> D", &"é".repeat(60)] {
            let mut rig = Rig::new(kind).await;
            let Message::Email(email) = &mut rig.message else { unreachable!() };
            email.from = Some(format!("{name} <cafe@shop.test>"));
            rig.sent().await;

            let from = rig.sim.requests()[0].json()[field].take();
            let header = format!("From: {}\r\n\r\n", from.as_str().unwrap());
            let parsed = MessageParser::default().parse_headers(&header).unwrap();
            let senders: Vec<_> = parsed.from().unwrap().mailboxes().collect();
            let [from] = &senders[..] else { panic!("{header}") };
            assert_eq!(
                (from.name(), from.address()),
                (Some(name), Some("cafe@shop.test")),
                "{kind}"
            );
        }
    }
}

#[tokio::test]
async fn a_sender_that_one_message_chose_does_not_stop_the_account() {
    for kind in email_kinds() {
        let (usual, own) = (Rig::new(kind).await, Rig::full(kind).await);
        assert_eq!(
            usual.outcome_of(Behaviour::RefuseSender).await,
            Outcome::AccountProblem,
            "{kind}"
        );
        assert_eq!(own.outcome_of(Behaviour::RefuseSender).await, Outcome::Rejected, "{kind}");
    }
}

#[tokio::test]
async fn resend_takes_a_repeat_for_the_same_message() {
    let (mut rig, delivery) = (Rig::full("resend").await, new_delivery());
    rig.sim.next([Behaviour::HangUp]);
    assert_eq!(rig.provider.send(rig.outgoing(delivery)).await.outcome, Outcome::Unknown);
    let renamed = tidings_providers::Outgoing { name: Some("Ada King"), ..rig.outgoing(delivery) };
    let repeat = rig.provider.send(renamed).await;

    let [taken] = rig.sim.received().try_into().unwrap();
    assert_eq!(
        (repeat.outcome, repeat.provider_ref),
        (Outcome::Accepted, Some(taken.provider_ref))
    );

    rig.files.clear();
    assert_eq!(rig.provider.send(rig.outgoing(delivery)).await.outcome, Outcome::Unknown);
    assert_eq!(rig.sim.received().len(), 1);
}
