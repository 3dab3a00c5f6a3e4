//! Alerts: what raises them, and the two mails that each brings.

use crate::harness::*;

async fn open_kinds(api: &Api) -> Vec<String> {
    let alerts = api.get("/v1/alerts").await.ok();
    let open =
        alerts["data"].as_array().unwrap().iter().filter(|alert| alert["cleared_at"].is_null());
    let mut kinds: Vec<_> = open.map(|alert| alert["kind"].text().to_owned()).collect();
    kinds.sort();
    kinds
}

async fn expect_open(api: &Api, kinds: &[&str]) {
    eventually(kinds.iter().map(ToString::to_string).collect(), async || open_kinds(api).await)
        .await;
}

#[tokio::test]
async fn an_alert_is_mailed_once_by_any_number_of_processes_and_again_as_it_clears() {
    let (world, up, operator) = World::running().await;
    let mailbox = operator.live.connect("sendgrid", json!({})).await;
    let world = world.set("TIDINGS_MAIL_KEY", &operator.live.key);
    let _mailers = (world.start("serve").await, world.start("work").await);
    let Tenant { live, owner, .. } = world.tenant(&up).await;
    let account = live.connect("sendgrid", json!({})).await;
    account.always(Behaviour::RefuseAccount);
    live.send(email("a@example.test")).await;
    eventually(json!("broken"), async || live.health(&account).await["state"].take()).await;
    let id = account.path.rsplit('/').next().unwrap();
    let keys: Vec<String> = world.redis(&["KEYS", &format!("*:account:{id}")]).await;
    world.redis::<f64>(&["HINCRBYFLOAT", &keys[0], "broken", "-61000"]).await;

    expect_open(&live, &["breaker"]).await;
    expect_each_once(&mailbox, 1).await;
    let seen_again = "select count(*) from alerts where seen_at > raised_at";
    eventually(1, async || world.number(seen_again).await).await;
    account.always(Behaviour::Accept);
    live.patch(&account.path, json!({"name": "Mended"})).await.ok();
    eventually(Vec::<String>::new(), async || {
        sqlx::query("update alerts set seen_at = seen_at - interval '3 minutes'")
            .execute(&world.db)
            .await
            .unwrap();
        open_kinds(&live).await
    })
    .await;

    expect_each_once(&mailbox, 2).await;
    let mails = mailbox.received();
    let subjects =
        ["Alert", "Cleared"].map(|state| format!("{state} for Shop: A provider account is broken"));
    assert_eq!([&mails[0].subject, &mails[1].subject], subjects.each_ref());
    assert!(mails[0].to == owner && mails[0].body.contains("HTTP 401"), "{:?}", mails[0]);
    assert_eq!(operator.live.get("/v1/alerts").await.ok()["data"], json!([]));
}

#[tokio::test]
async fn each_condition_raises_its_alert_unless_that_is_muted() {
    let (world, up, Tenant { live, .. }) = World::running().await;
    let muted = world.tenant(&up).await.live;
    muted.patch("/v1/settings", json!({"muted_alerts": ["oldest_age"]})).await.ok();
    let account = live.connect("ses", json!({"price": "0.01"})).await;
    live.patch("/v1/settings", json!({"monthly_budget": "2.4"})).await.ok();
    account.treat("lost@example.test", [Behaviour::HangUp]);
    live.send(emails("a", 200)).await;
    expect_each_once(&account, 200).await;
    expect_open(&live, &["budget_nearly_spent"]).await;

    for index in 0..13 {
        account.report(index, if index < 10 { Event::HardBounce } else { Event::Complaint }).await;
    }
    live.send(email("lost@example.test")).await;
    for tenant in [&live, &muted] {
        tenant.send(sms("+447911123456")).await;
    }
    let age = "update waiting set due_at = due_at - interval '16 minutes' where channel = 'sms'";
    sqlx::query(age).execute(&world.db).await.unwrap();

    expect_open(
        &live,
        &["bounce_rate", "budget_nearly_spent", "complaint_rate", "oldest_age", "unknowns"],
    )
    .await;
    assert_eq!(open_kinds(&muted).await, Vec::<String>::new());
    live.patch("/v1/settings", json!({"monthly_budget": "1"})).await.ok();
    eventually(true, async || open_kinds(&live).await.contains(&"budget_spent".to_owned())).await;
}
