//! Restarting under load, and restoring a dump.

use std::cell::{Cell, RefCell};

use futures::future::join_all;
use nix::sys::signal::Signal;
use reqwest::Method;
use tokio::process::Command;

use crate::harness::*;

#[tokio::test]
async fn a_rolling_restart_loses_and_doubles_nothing() {
    let (world, first, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let provider = live.connect("sendgrid", json!({})).await;
    provider.always(Behaviour::Slow(std::time::Duration::from_millis(100)));
    let mut servers = [first, world.start("serve").await];
    let mut workers = [world.start("work").await, world.start("work").await];
    let (doors, sent) = (RefCell::new([live.at(&servers[0]), live.at(&servers[1])]), Cell::new(0));
    let is_over = Cell::new(false);
    // As a client behind a load balancer does: on any failure, the same key at the other server.
    let keep_sending = async |_| {
        while !is_over.get() {
            let number = sent.replace(sent.get() + 1);
            let request =
                email(&format!("{number}@example.test")).with(json!({"key": number.to_string()}));
            for turn in number.. {
                let sending = doors.borrow()[turn % 2]
                    .request(Method::POST, "/v1/notifications")
                    .json(&request);
                if sending.send().await.is_ok_and(|answer| answer.status() == 202) {
                    break;
                }
            }
            pause(20).await;
        }
    };
    let roll = async {
        for index in 0..2 {
            for (process, command) in
                [(&mut servers[index], "serve"), (&mut workers[index], "work")]
            {
                let arrived = provider.received().len();
                eventually(true, async || provider.received().len() > arrived + 50).await;
                assert!(process.stop(Signal::SIGTERM).await.success());
                *process = world.start(command).await;
                if command == "serve" {
                    doors.borrow_mut()[index] = live.at(process);
                }
            }
        }
        is_over.set(true);
    };

    tokio::join!(join_all((0..8).map(keep_sending)), roll);

    world.expect_settled().await;
    expect_each_once(&provider, sent.get()).await;
    assert_eq!(live.at(&servers[0]).count("handed_off").await, sent.get());
}

/// A new database and an empty Redis.
async fn restored_from(world: &World) -> World {
    let copy = World::new().await;
    let script = r#"set -o pipefail; psql -qc 'drop schema public cascade; create schema public' "$2" &&
        pg_dump --format custom "$1" | pg_restore --exit-on-error --dbname "$2""#;
    let urls = [world, &copy].map(|world| &world.settings["DATABASE_URL"]);
    let output =
        Command::new("bash").args(["-c", script, "bash"]).args(urls).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    copy
}

#[tokio::test]
async fn a_restored_dump_opens_whole_and_does_not_resend_what_was_waiting() {
    let (world, mut up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    live.put("/v1/recipients/u1", json!({"email": "u1@example.test"})).await.ok();
    live.prefer("u1", json!({"channels": {"sms": false}})).await;
    live.publish("t", json!({"email": {"subject": "Hi", "text": "Hi"}, "in_app": {"title": "Hi"}}))
        .await;
    let first = json!({"key": "first", "to": "u1", "template": "t", "channels": ["email"]});
    live.delivery_when(&live.send(first.clone()).await, "handed_off").await;
    world.expect_figures_added().await;
    up.stop(Signal::SIGTERM).await;
    let server = world.start("serve").await;
    let live = live.at(&server);
    live.send(emails("waiting", 3)).await;
    live.send(json!({"to": "u1", "template": "t", "route": {"order": ["in_app", "email"], "wait": "1s", "until": "read"}})).await;
    live.send(email("later@example.test").with(json!({"send_at": in_seconds(9000)}))).await;
    let campaign =
        live.draft(json!({"name": "News", "template": "t", "channels": ["email"]})).await;
    live.post(&format!("{campaign}/start"), json!({})).await.ok();
    let view = async |api: &Api| {
        let paths = [
            "/v1/recipients/u1/consent",
            "/v1/templates",
            "/v1/settings",
            "/v1/deliveries?status=handed_off",
        ];
        join_all(paths.map(async |path| api.get(path).await.ok())).await
    };
    let (copy, moved) = (restored_from(&world).await, restored_from(&world).await);

    let up = copy.start("up").await;

    let restored = live.at(&up);
    assert_eq!(view(&restored).await, view(&live).await);
    assert_eq!(
        json!(restored.log("status=unknown").await).each("reason"),
        json!(vec!["restored"; 5])
    );
    assert_eq!(restored.count("queued").await, 1);
    assert_eq!(restored.get(&campaign).await.ok()["paused_for"], "restore");
    assert_eq!(restored.try_send(first).await.ok()["duplicate"], true);
    restored.hand_off(email("new@example.test")).await;
    expect_each_once(&provider, 2).await;
    restored
        .post("/v1/deliveries/retry", json!({"status": "unknown", "channel": "email"}))
        .await
        .ok();
    expect_each_once(&provider, 6).await;

    let moved = moved.set("TIDINGS_AFTER_RESTORE", "send");
    let up = moved.start("up").await;
    eventually(json!("finished"), async || live.at(&up).get(&campaign).await.ok()["status"].take())
        .await;
    assert_eq!(live.at(&up).count("unknown").await, 0);
}
