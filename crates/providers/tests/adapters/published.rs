//! The adapters against specifications and examples that others have published.

use std::fs;

use domain::{Time, receipt::Fact};
use serde_json::{Value, json};
use simulator::{Event, Post};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::harness::*;

fn spec(name: &str) -> Value {
    let path = format!("{}/tests/specs/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn assert_conforms(name: &str, mut value: Value) {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:spec", spec(name)).unwrap();
    let schema = compiler.compile("urn:spec", &mut schemas).unwrap_or_else(|e| panic!("{e:#}"));
    schemas.validate(&value, schema).unwrap_or_else(|error| panic!("{name}: {error:#}"));

    value["misspelt"] = json!("");
    assert!(schemas.validate(&value, schema).is_err(), "{name} allows anything");
}

#[tokio::test]
async fn json_requests_follow_their_specifications() {
    for kind in ["ses", "sendgrid", "resend", "fcm"] {
        for rig in [Rig::new(kind).await, Rig::full(kind).await] {
            rig.sent().await;
            assert_conforms(kind, rig.sim.requests().pop().unwrap().json());
        }
    }
}

#[tokio::test]
async fn forms_follow_their_specifications() {
    let service = json!({"from": format!("MG{}", "0".repeat(32))});
    for (kind, changes) in [("twilio", json!({})), ("twilio", service), ("vonage", json!({}))] {
        let rig = Rig::with(kind, changes).await;
        rig.sent().await;
        let types = spec(kind)["properties"].take();
        let typed = rig.sim.requests()[0].form().into_iter().map(|(name, text)| {
            let is_number = types[&name]["type"] == "integer";
            (name, if is_number { json!(text.parse::<u64>().unwrap()) } else { json!(text) })
        });
        assert_conforms(kind, typed.collect());
    }
}

#[tokio::test]
async fn the_resend_bounce_that_we_read_follows_its_specification() {
    let rig = Rig::new("resend").await;
    let post = rig.post(&rig.sent().await, Event::HardBounce);
    assert_conforms("resend-bounce", serde_json::from_slice(&post.body).unwrap());
    assert_eq!(rig.facts(&post).await, [Fact::Bounced]);
}

/// The vector is from the tests of SendGrid's Python library (MIT).
#[tokio::test]
async fn sendgrids_own_signed_event_is_believed() {
    let key = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE83T4O/n84iotIvIW4mdBgQ/7dAfSmpqIM8kF9mN1flpVKS3G\
               Rqe62gw+2fNNRaINXvVpiglSI8eNEc6wEA3F+g==";
    let signature = "MEUCIGHQVtGj+Y3LkG9fLcxf3qfI10QysgDWmMOVmxG0u6ZUAiEAyBiXDWzM+uOe5W0JuG+luQAbPI\
                     qHh89M15TluLtEZtM=";
    let body = concat!(
        r#"[{"email":"hello@world.com","event":"dropped","reason":"Bounced Address","#,
        r#""sg_event_id":"ZHJvcC0xMDk5NDkxOS1MUnpYbF9OSFN0T0doUTRrb2ZTbV9BLTA","sg_message_id":"#,
        r#""LRzXl_NHStOGhQ4kofSm_A.filterdrecv-p3mdw1-756b745b58-kmzbl-18-5F5FC76C-9.0","#,
        r#""smtp-id":"<LRzXl_NHStOGhQ4kofSm_A@ismtpd0039p1iad1.sendgrid.net>","#,
        "\"timestamp\":1600112492}]\r\n",
    );
    let headers = [("timestamp", "1600112502"), ("signature", signature)]
        .map(|(name, value)| (format!("x-twilio-email-event-webhook-{name}"), value.to_owned()));
    let post = Post { url: CALLBACK_URL.into(), headers: headers.into(), body: body.into() };

    let rig = Rig::with("sendgrid", json!({"webhook_public_key": key})).await;
    let heard = rig.hear_at(&post, Time::from_micros(1_600_112_502_000_000)).await.unwrap();
    let [receipt] = heard.receipts.try_into().unwrap();
    assert_eq!(receipt.fact, Fact::Bounced);
    assert_eq!(receipt.provider_ref.unwrap(), "LRzXl_NHStOGhQ4kofSm_A");
}

#[tokio::test]
async fn vonage_is_believed_by_the_accounts_method_and_no_other() {
    let vectors = spec("vonage-signatures");
    let signatures = vectors["signatures"].as_object().unwrap();
    let signed_at = Time::from_micros(1_893_456_000_000_000);
    for method in signatures.keys() {
        let changes = json!({
            "api_key": "abcd1234", "signature_secret": vectors["secret"], "signature_method": method,
        });
        let rig = Rig::with("vonage", changes).await;
        for (signed_by, signature) in signatures {
            let mut body = vectors["parameters"].clone();
            body["sig"] = signature.clone();
            let post =
                Post { url: CALLBACK_URL.into(), headers: vec![], body: body.to_string().into() };
            assert_eq!(
                rig.hear_at(&post, signed_at).await.is_ok(),
                signed_by == method,
                "{method}"
            );
        }
    }
}

#[tokio::test]
async fn sns_is_believed_under_its_default_signature() {
    let (vector, listener) = (spec("sns-sha1"), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let base_url = format!("http://{}", listener.local_addr().unwrap());
    let reply = format!("HTTP/1.0 200 OK\r\n\r\n{}", vector["certificate"].as_str().unwrap());
    tokio::spawn(async move {
        let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
        while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
        lines.get_mut().write_all(reply.as_bytes()).await.unwrap();
    });
    let envelope = &vector["envelope"];
    let rig =
        Rig::with("ses", json!({"base_url": base_url, "topic_arn": envelope["TopicArn"]})).await;

    let post =
        Post { url: CALLBACK_URL.into(), headers: vec![], body: envelope.to_string().into() };
    let heard = rig.hear_at(&post, "2030-01-01T00:00:00Z".parse().unwrap()).await.unwrap();
    let said: Vec<_> = heard.receipts.iter().map(|it| (it.fact, it.address.as_deref())).collect();
    let expected = ["zoe@example.com", "cc@example.com"].map(|to| (Fact::Bounced, Some(to)));
    assert_eq!(said, expected);
    assert_ne!(heard.receipts[0].key, heard.receipts[1].key);
}

/// What the adapter reads in a report that has `fields` and returns a whole message of ours.
async fn read_report(kind: &str, fields: &str) -> Vec<(Fact, String)> {
    let rig = Rig::full("smtp").await;
    let message = rig.sent().await;
    let report = format!(
        "Content-Type: multipart/report; report-type={kind};\n boundary=\"b\"\n\n--b\n\nSorry.\n\n\
         --b\ncontent-type: message/{kind}\n\n{fields}\n\n\
         --b\ncontent-type: message/rfc822\n\n{}\n--b--\n",
        message.body
    );
    let post = Post { body: report.into(), ..rig.post(&message, Event::Delivered) };
    let receipts = rig.receipts(&post).await;
    assert!(receipts.iter().all(|receipt| receipt.delivery == Some(delivery_of(&message))));
    receipts.into_iter().map(|receipt| (receipt.fact, receipt.address.unwrap())).collect()
}

#[tokio::test]
async fn the_example_of_several_recipients_in_rfc_3464_is_read() {
    let fields = "\
Reporting-MTA: dns; cs.utk.edu

Original-Recipient: rfc822;arathib@vnet.ibm.com
Final-Recipient: rfc822;arathib@vnet.ibm.com
Action: failed
Status: 5.0.0 (permanent failure)
Diagnostic-Code: smtp;  550 'arathib@vnet.IBM.COM' is not a
 registered gateway user
Remote-MTA: dns; vnet.ibm.com

Original-Recipient: rfc822;johnh@hpnjld.njd.hp.com
Final-Recipient: rfc822;johnh@hpnjld.njd.hp.com
Action: delayed
Status: 4.0.0 (hpnjld.njd.jp.com: host name lookup failure)

Original-Recipient: rfc822;wsnell@sdcc13.ucsd.edu
Final-Recipient: rfc822;wsnell@sdcc13.ucsd.edu
Action: failed
Status: 5.0.0
Diagnostic-Code: smtp; 550 user unknown
Remote-MTA: dns; sdcc13.ucsd.edu";
    let expected = [
        (Fact::Undelivered, "arathib@vnet.ibm.com".to_owned()),
        (Fact::Delayed, "johnh@hpnjld.njd.hp.com".to_owned()),
        (Fact::Undelivered, "wsnell@sdcc13.ucsd.edu".to_owned()),
    ];
    assert_eq!(read_report("delivery-status", fields).await, expected);
}

#[tokio::test]
async fn the_first_fields_of_the_full_example_in_rfc_5965_are_read() {
    let fields = "\
Feedback-Type: abuse
User-Agent: SomeGenerator/1.0
Version: 1
Original-Mail-From: <somespammer@example.net>
Original-Rcpt-To: <user@example.com>
Arrival-Date: Thu, 8 Mar 2005 14:00:00 EDT
Reporting-MTA: dns; mail.example.com
Source-IP: 192.0.2.1";
    let expected = [(Fact::Complained, "user@example.com".to_owned())];
    assert_eq!(read_report("feedback-report", fields).await, expected);
}
