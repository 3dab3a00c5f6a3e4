//! Finding a message whose reply was lost.

use domain::{DeliveryId, Money, Time, receipt::Fact, time::HOUR};
use serde_json::json;
use simulator::{Behaviour, Event};
use tidings_providers::Sought;

use crate::harness::*;

async fn lose_a_reply(rig: &Rig) -> DeliveryId {
    rig.outcome_of(Behaviour::HangUp).await;
    delivery_of(&rig.sim.received().pop().unwrap())
}

#[tokio::test]
async fn a_lookup_finds_this_attempt_and_nothing_else() {
    for kind in kinds(|kind| kind.traits.has_lookup) {
        let rig = Rig::new(kind).await;
        let sought = rig.sought(lose_a_reply(&rig).await);
        let [found] = rig.provider.look_up(sought).await.unwrap().try_into().unwrap();
        assert_eq!((found.fact, found.delivery), (Fact::Taken, Some(sought.delivery)), "{kind}");
        assert_eq!(found.provider_ref.as_ref(), Some(&rig.sim.received()[0].provider_ref));

        let another = Sought { delivery: new_delivery(), ..sought };
        let later_attempt = Sought { authorized_at: Time::now() + HOUR, ..sought };
        for absent in [another, later_attempt] {
            assert_eq!(rig.provider.look_up(absent).await, Ok(vec![]), "{kind}");
        }
        rig.sim.hide_from_lookups(true);
        assert_eq!(rig.provider.look_up(sought).await, Ok(vec![]), "{kind}");
    }
}

#[tokio::test]
async fn a_provider_that_cannot_be_asked_is_not_one_that_found_nothing() {
    for kind in kinds(|kind| kind.traits.has_lookup) {
        let mut rig = Rig::new(kind).await;
        let secret = rig.kind.settings.iter().find(|setting| setting.input.is_secret()).unwrap();
        rig.change(json!({secret.name: "wrong"})).await;
        let why = rig.provider.look_up(rig.sought(new_delivery())).await.unwrap_err();
        assert!(why.contains("401"), "{kind}: {why}");
    }
}

#[tokio::test]
async fn twilio_cannot_tell_two_equal_texts_apart() {
    let rig = Rig::new("twilio").await;
    rig.sent().await;
    let sought = rig.sought(lose_a_reply(&rig).await);
    assert_eq!(rig.provider.look_up(sought).await, Ok(vec![]));
}

#[tokio::test]
async fn twilio_gives_the_price_of_a_known_message() {
    let rig = Rig::new("twilio").await;
    let message = rig.sent().await;
    let heard = rig.receipts(&rig.post(&message, Event::Delivered)).await;
    let known = |sid| Sought { provider_ref: Some(sid), ..rig.sought(delivery_of(&message)) };

    let [found] =
        rig.provider.look_up(known(&message.provider_ref)).await.unwrap().try_into().unwrap();
    assert_eq!((found.fact, found.price), (Fact::Delivered, Some(Money(7900))));
    assert_ne!(found.key, heard[0].key);
    assert_eq!(rig.provider.look_up(known("SM0")).await, Ok(vec![]));
}
