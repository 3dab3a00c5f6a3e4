//! Keywords, prices and callback addresses.

use domain::{
    Channel, Message, Money, Time,
    content::SmsContent,
    outcome::Outcome,
    receipt::Fact,
    time::{DAY, HOUR},
};
use simulator::{Behaviour, Event, Post};
use tidings_providers::{Outgoing, Refused};

use crate::harness::*;

#[tokio::test]
async fn only_a_whole_keyword_stops_or_starts_a_number() {
    for kind in kinds(|kind| kind.channel == Channel::Sms) {
        let rig = Rig::new(kind).await;
        for (text, fact) in [
            ("STOP", Some(Fact::Stop)),
            (" unsubscribe.\n", Some(Fact::Stop)),
            ("Start", Some(Fact::Start)),
            ("Don't stop & go = fun", None),
            ("yes", None),
        ] {
            let heard = rig.hear(&rig.sim.inbound(kind, CALLBACK_URL, "447911123456", text)).await;
            let heard = heard.unwrap();
            let said =
                heard.receipts.first().map(|it| (it.fact, it.address.as_deref(), it.delivery));
            assert_eq!(
                said,
                fact.map(|fact| (fact, Some("+447911123456"), None)),
                "{kind}: {text}"
            );
            let is_twiml = heard.answer.is_some_and(|(_, body)| body.ends_with("<Response/>"));
            assert_eq!(is_twiml, kind == "twilio");
        }
    }
}

#[tokio::test]
async fn twilio_says_when_a_number_has_stopped() {
    assert_eq!(Rig::new("twilio").await.outcome_of(Behaviour::Stopped).await, Outcome::Stopped);
}

#[tokio::test]
async fn twilio_is_asked_to_retry_a_callback_whose_address_it_signs() {
    let rig = Rig::new("twilio").await;
    let message = rig.sent().await;
    let post = rig.post(&message, Event::Delivered);
    assert_eq!(rig.sim.requests()[0].form()["StatusCallback"], format!("{}#rc=5&rp=all", post.url));

    let with_port = CALLBACK_URL.replace(".test", ".test:443");
    let signed_with_port = rig.sim.callback(&with_port, &[(&message, Event::Delivered)]);
    let heard = rig.facts(&Post { url: post.url.clone(), ..signed_with_port }).await;
    assert_eq!(heard, [Fact::Delivered]);

    let moved = Post { url: format!("{CALLBACK_URL}?delivery={}", new_delivery()), ..post };
    assert_eq!(rig.hear(&moved).await.unwrap_err(), Refused::Forged);
}

#[tokio::test]
async fn vonage_charges_for_each_segment_of_a_text_that_arrives_whole() {
    let (mut rig, text) = (Rig::new("vonage").await, "ж".repeat(135));
    rig.message = Message::Sms(SmsContent { text: text.clone() });

    assert_eq!(rig.send().await.price, Some(Money(3 * 33_300)));
    let [message] = rig.sim.received().try_into().unwrap();
    assert_eq!(message.body, text);
    let receipts = rig.receipts(&rig.post(&message, Event::Delivered)).await;
    assert_eq!(receipts[0].price, Some(Money(33_300)));
}

#[tokio::test]
async fn the_time_left_is_passed_on_within_each_providers_bounds() {
    let now = Time::now();
    for (kind, field, expires_at, expected) in [
        ("twilio", "ValidityPeriod", now, 1..=1),
        ("twilio", "ValidityPeriod", now + HOUR, 3000..=3600),
        ("twilio", "ValidityPeriod", now + DAY, 36_000..=36_000),
        ("vonage", "ttl", now, 20_000..=20_000),
        ("vonage", "ttl", now + HOUR, 3_000_000..=3_600_000),
        ("vonage", "ttl", now + 30 * DAY, 604_800_000..=604_800_000),
    ] {
        let rig = Rig::new(kind).await;
        rig.provider.send(Outgoing { expires_at, ..rig.outgoing(new_delivery()) }).await;
        let given: u32 = rig.sim.requests()[0].form()[field].parse().unwrap();
        assert!(expected.contains(&given), "{kind}: {given}");
    }
}
