//! A shop's day, with a little of everything that can go wrong.

use std::time::Duration;

use anyhow::Result;
use domain::{Time, time::HOUR};
use reqwest::Method;
use serde_json::{Value, json};
use simulator::Behaviour;
use tokio::time::{MissedTickBehavior, interval};

use super::shop::{CUSTOMERS, DEAD, FULL, Shop, WITH_DEVICES, phone};

const TICK: Duration = Duration::from_millis(250);
/// Each mishap comes once in so many ticks.
const CYCLE: u64 = 120;

fn someone_among(count: usize) -> String {
    format!("customer-{}", fastrand::usize(..count))
}

fn shipped(tick: u64, to: Value, channel: &str) -> Value {
    let order = 10_000 + tick;
    json!({"key": format!("order-{order}-{channel}"), "to": to, "template": "order-shipped",
           "channels": [channel], "data": {"order": order.to_string()}})
}

fn code(to: Value) -> Value {
    json!({"to": to, "template": "login-code", "data": {"code": fastrand::u32(100_000..1_000_000)}})
}

fn offer(readers: usize) -> Value {
    let to: Vec<_> = (0..readers).map(|_| someone_among(CUSTOMERS)).collect();
    json!({"to": to, "template": "weekly-offer", "data": {"percent": 20}})
}

/// Runs until a call cannot be made.
pub async fn drive(shop: &Shop) -> Result<()> {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    for tick in 0.. {
        ticks.tick().await;
        let usual = shipped(tick, someone_among(CUSTOMERS).into(), "email");
        for request in mishaps(shop, tick, &usual).await?.into_iter().chain([usual]) {
            shop.live.try_call(Method::POST, "/notifications", &request).await?;
        }
    }
    Ok(())
}

/// Does what this tick has besides its usual order, and returns any more sends.
async fn mishaps(shop: &Shop, tick: u64, usual: &Value) -> Result<Vec<Value>> {
    let guest = |start: &str| json!({"email": format!("{start}-{tick}@example.com")});
    let to_guest = |start| vec![shipped(tick + 500_000, guest(start), "email")];
    let meeting = |start, behaviour| {
        shop.mail.simulator.treat(guest(start)["email"].as_str().unwrap_or_default(), [behaviour]);
        to_guest(start)
    };
    Ok(match tick % CYCLE {
        1 => vec![offer(40)],
        2 | 62 => to_guest(DEAD),
        3 => to_guest(FULL),
        4 => meeting("refused", Behaviour::RejectMessage),
        5 => meeting("retried", Behaviour::Fail),
        // More at once than the provider allows, so that it throttles.
        6 => (0..10).map(|_| code(someone_among(CUSTOMERS).into())).collect(),
        7 => vec![usual.clone(), shipped(tick, "customer-unheard-of".into(), "push")],
        9 => vec![code(json!({"phone": "+18765550123"}))],
        10 => {
            let mut later = offer(2);
            later["send_at"] = json!(Time::now() + HOUR);
            vec![later]
        }
        11 => {
            let texts = &shop.texts;
            let from = phone(fastrand::usize(..CUSTOMERS));
            texts.simulator.inbound("twilio", &texts.callback_url, &from, "STOP").send().await;
            let path = format!("/recipients/{}/preferences", someone_among(CUSTOMERS));
            shop.live
                .call(
                    Method::PATCH,
                    &path,
                    json!({"categories": {"promotional": {"email": false}}}),
                )
                .await?;
            Vec::new()
        }
        13 => {
            for request in
                [shipped(tick, guest("tester"), "email"), code(json!({"phone": phone(999)}))]
            {
                shop.test.call(Method::POST, "/notifications", request).await?;
            }
            Vec::new()
        }
        step if step % 8 == 0 => vec![code(someone_among(CUSTOMERS).into())],
        step if step % 4 == 0 => vec![shipped(tick, someone_among(WITH_DEVICES).into(), "push")],
        _ => Vec::new(),
    })
}
