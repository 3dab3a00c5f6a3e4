//! TLS, the pool, and reports that come back as mail.

use std::time::Duration;

use domain::{outcome::Outcome, receipt::Fact};
use futures::future::join_all;
use mail_parser::MessageParser;
use serde_json::json;
use simulator::{Behaviour, Event};

use crate::harness::*;

#[tokio::test]
async fn mail_goes_over_tls_on_a_connection_that_is_kept() {
    for tls in ["starttls", "implicit"] {
        let mut rig = Rig::full("smtp").await;
        let account = rig.sim.encrypted_smtp_account(tls);
        rig.provider = connect(&account, json!({}), &network()).await.unwrap();
        rig.sent().await;
        rig.sent().await;
        assert_eq!((rig.sim.received().len(), rig.sim.tls_handshakes()), (2, 1), "{tls}");
    }
}

#[tokio::test]
async fn nothing_is_sent_to_a_server_whose_certificate_does_not_hold() {
    for tls in ["starttls", "implicit"] {
        for changes in [json!({"ca_certificate": null}), json!({"host": "localhost"})] {
            let mut rig = Rig::new("smtp").await;
            let account = rig.sim.encrypted_smtp_account(tls);
            rig.provider = connect(&account, changes, &network()).await.unwrap();

            let report = rig.send().await;
            assert!(matches!(report.outcome, Outcome::Unreachable | Outcome::AccountProblem));
            assert!(report.detail.as_ref().unwrap().contains("certificate"), "{report:?}");
            assert_eq!((rig.sim.calls(), rig.sim.tls_handshakes()), (0, 0), "{tls}");
        }
    }
}

#[tokio::test]
async fn a_pool_of_two_recovers_from_five_stalled_greetings() {
    let mut rig = Rig::new("smtp").await;
    let impatient = network_with("127.0.0.1", Duration::from_secs(3));
    let account = rig.sim.account("smtp");
    rig.provider = connect(&account, json!({"connections": 2}), &impatient).await.unwrap();
    rig.sim.next([Behaviour::StallGreeting; 5]);

    let ten_in_turn = async |_| {
        let mut outcomes = Vec::new();
        for _ in 0..10 {
            outcomes.push(rig.send().await.outcome);
        }
        outcomes
    };
    let outcomes = join_all((0..rig.provider.concurrency()).map(ten_in_turn)).await.concat();

    let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    assert_eq!((count(Outcome::Unreachable), count(Outcome::Accepted)), (5, 15));
    assert_eq!(rig.sim.received().len(), 15);
    eventually(|| (1..=2).contains(&rig.sim.open_smtp_connections())).await;
}

#[tokio::test]
async fn a_connection_that_the_server_dropped_costs_no_message() {
    let rig = Rig::new("smtp").await;
    rig.sent().await;
    rig.sim.refuse_connections(true);
    eventually(|| rig.sim.open_smtp_connections() == 0).await;
    rig.sim.refuse_connections(false);
    assert_eq!(rig.send().await.outcome, Outcome::Accepted);
}

#[tokio::test]
async fn a_signed_letter_keeps_its_link_and_its_files() {
    let mut rig = Rig::full("smtp").await;
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().serialize_pem();
    rig.change(json!({"dkim_private_key": key, "dkim_selector": "mail"})).await;
    let letter = rig.sent().await.body;

    let link = rig.unsubscribe_url.unwrap();
    assert!(link.len() == 300 && letter.contains(&format!("\r\nList-Unsubscribe: <{link}>\r\n")));
    assert!(letter.starts_with("DKIM-Signature: v=1; a=ed25519-sha256;"));
    assert!(letter.lines().all(|line| line.len() <= 998));
    let parsed = MessageParser::default().parse(&letter).unwrap();
    assert!(*parsed.attachments().next().unwrap().decoded() == [0xfb; 100_000]);
}

#[tokio::test]
async fn a_report_about_mail_that_is_not_ours_says_nothing() {
    let rig = Rig::new("smtp").await;
    let genuine = rig.post(&rig.sent().await, Event::HardBounce);
    assert_eq!(rig.facts(&genuine).await, [Fact::Bounced]);
    assert_eq!(rig.facts(&with_text_replaced(&genuine, "<dlv_", "<")).await, []);
}

#[tokio::test]
async fn a_report_is_read_as_a_mail_server_pipes_it() {
    let rig = Rig::new("smtp").await;
    let genuine = rig.post(&rig.sent().await, Event::HardBounce);
    let mut piped = with_text_replaced(&genuine, "\r\n", "\n");
    piped.body.splice(..0, *b"From MAILER-DAEMON  Tue Jan  1 09:00:00 2030\n");
    assert_eq!(rig.facts(&piped).await, [Fact::Bounced]);

    let vague = with_text_replaced(&genuine, "Status: 5.1.1", "Status: 5.0.0");
    assert_eq!(rig.facts(&vague).await, [Fact::Bounced]);
}

#[tokio::test]
async fn mail_nested_without_end_says_nothing() {
    let rig = Rig::new("smtp").await;
    let mut post = rig.post(&rig.sent().await, Event::HardBounce);
    post.body = "Content-Type: message/rfc822\n\n".repeat(100_000).into();
    assert_eq!(rig.facts(&post).await, []);
}
