//! `POST /send-notification`.

use crate::{email::FileServer, harness::*};

fn request(priority: i8, channels: Value, content: Value) -> Value {
    let empty = json!({
        "usingTemplates": false, "templateName": "", "placeholders": {}, "message": "", "emailSubject": "",
        "emailAttachments": [], "pushNotification": {"title": "", "action": {}},
    });
    json!({"notificationPriority": priority, "channels": channels, "recipient": {"userId": 7}, "content": empty.with(content)})
}

#[tokio::test]
async fn the_older_shape_maps_onto_a_send_and_its_errors_name_its_own_fields() {
    let (_world, _up, Tenant { test, .. }) = World::running().await;
    test.put("/v1/recipients/7", json!({"email": "a@example.test", "phone": "+447911123456"}))
        .await
        .ok();
    test.post("/v1/recipients/7/devices", json!({"platform": "fcm", "token": "t"})).await.ok();
    let content = json!({"email": {"text": "Your code is {otp}"}, "sms": {"text": "{otp}"}, "push": {"body": "{otp}"}});
    let version = json!({"name": "OTP Check", "category": "informational", "priority": 1, "syntax": "placeholders", "content": content, "publish": true});
    assert_eq!(
        test.post("/v1/templates/otp/versions", version).await.ok()["warnings"].each("code"),
        json!(["no_subject"])
    );
    let send = async |request| test.post("/send-notification", request).await;
    let link = format!("<{}>", FileServer::start().await.url("/terms.pdf"));
    let extras = json!({"emailSubject": "A {subject}", "emailAttachments": [link], "pushNotification": {"title": "Title", "action": {"url": "https://shop.test"}}});
    let by_template = json!({"usingTemplates": true, "templateName": "OTP Check", "placeholders": {"otp": "0042"}});

    let first =
        send(request(-1, json!(["email", "SMS", "push"]), by_template.clone().with(extras))).await;
    let second = send(request(-1, json!(["sms"]), json!({"message": "Hello {otp}"}))).await;

    assert_eq!(
        (first.status, &first.body["priority"], &second.ok()["priority"]),
        (202, &json!(1), &json!(2))
    );
    let [email, sms, push, plain] = &test.captured(4).await.as_array().unwrap().clone()[..] else {
        unreachable!()
    };
    assert_eq!(
        (email["subject"].text(), email["attachments"].each("filename")),
        ("A {subject}", json!(["terms.pdf"]))
    );
    assert!(email["text"].text().starts_with("Your code is 0042"));
    assert_eq!(
        [&sms["text"], &push["title"], &push["body"], &push["url"], &plain["text"]],
        ["0042", "Title", "0042", "https://shop.test", "Hello {otp}"]
    );
    for (wrong, field) in [
        (request(4, json!(["sms"]), json!({"message": "a"})), "notificationPriority"),
        (request(1, json!([]), json!({"message": "a"})), "channels"),
        (request(1, json!(["sms"]), json!({})), "content.message"),
        (request(1, json!(["email"]), json!({"message": "a"})), "content.emailSubject"),
        (request(1, json!(["email"]), by_template.clone()), "content.emailSubject"),
        (
            request(1, json!(["sms"]), by_template.clone().with(json!({"placeholders": {}}))),
            "content.placeholders.otp",
        ),
        (
            request(1, json!(["sms"]), by_template.clone().with(json!({"templateName": "None"}))),
            "content.templateName",
        ),
        (
            request(1, json!(["sms"]), by_template).with(json!({"recipient": {"userId": "8"}})),
            "recipient.userId",
        ),
    ] {
        assert_eq!(send(wrong).await.problem().2, field);
    }
}
