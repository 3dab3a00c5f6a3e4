//! Keys as people paste them.

use serde_json::json;
use simulator::Simulator;
use tidings_providers::{Input, KINDS, Kind, Settings};

use crate::harness::*;

#[tokio::test]
async fn a_key_pasted_on_windows_works() {
    for (kind, name) in [("fcm", "service_account"), ("apns", "private_key")] {
        let mut rig = Rig::new(kind).await;
        let file = rig.sim.account(kind)["settings"][name].take();
        let pasted = format!("\u{feff}{}\r\n", file.as_str().unwrap().replace('\n', "\r\n"));
        rig.change(json!({name: pasted})).await;
        assert_eq!(rig.sent().await.body, TEXT);
    }
}

#[tokio::test]
async fn a_long_secret_is_hidden_and_does_not_follow_a_new_host() {
    let (kind, account) =
        (Kind::named("apns").unwrap(), Simulator::start().unwrap().account("apns"));
    let mut settings: Settings = serde_json::from_value(account["settings"].clone()).unwrap();
    assert!(!settings.clone().without_secrets(kind).0.contains_key("private_key"));

    let moved = serde_json::from_value(json!({"base_url": "http://127.0.0.1:1"})).unwrap();
    assert_eq!(settings.merge(kind, moved).unwrap_err().field, "private_key");
}

#[test]
fn a_password_follows_neither_a_new_port_nor_the_end_of_encryption() {
    let refused_field = |changes| {
        let stored = json!({"host": "smtp.example.test", "port": 587, "password": "old"});
        let mut settings: Settings = serde_json::from_value(stored).unwrap();
        let changes = serde_json::from_value(changes).unwrap();
        settings.merge(Kind::named("smtp").unwrap(), changes).err().map(|invalid| invalid.field)
    };
    for changes in [json!({"port": 2525}), json!({"port": null}), json!({"tls": "none"})] {
        assert_eq!(refused_field(changes).unwrap(), "password");
    }
    assert_eq!(refused_field(json!({"port": 587, "tls": "starttls"})), None);
    assert_eq!(refused_field(json!({"port": 25, "tls": "none", "password": "new"})), None);
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_refused_by_name() {
    let (sim, network) = (Simulator::start().unwrap(), network());
    let long_secrets = KINDS.iter().flat_map(|kind| {
        let long = kind.settings.iter().filter(|setting| setting.input == Input::LongSecret);
        long.map(|setting| (kind.name, setting.name, "not\na key"))
    });
    let another_key =
        Simulator::start().unwrap().account("webpush")["settings"]["private_key"].take();
    for (kind, name, value) in long_secrets.chain([
        ("ses", "region", "s3-eu-west-1"),
        ("ses", "topic_arn", "arn:aws:sns:us-east-1:000000000001:tidings"),
        ("sendgrid", "webhook_public_key", "bm90IGEga2V5"),
        ("postmark", "server_id", ""),
        ("resend", "webhook_secret", "whsec_"),
        ("webpush", "private_key", another_key.as_str().unwrap()),
        ("webpush", "contact", "nobody"),
    ]) {
        let refusal = connect(&sim.account(kind), json!({name: value}), &network).await.err();
        assert_eq!(refusal.map(|invalid| invalid.field).as_deref(), Some(name), "{kind}");
    }
}
