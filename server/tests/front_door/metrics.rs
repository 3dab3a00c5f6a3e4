//! The overview's figures, against the same ones worked out from the ledger.

use std::time::Duration;

use nix::sys::signal::Signal::SIGKILL;
use sqlx::AssertSqlSafe;

use crate::harness::*;

/// Each delivery with its key in every dimension. An account has only those that it was last to try.
const DELIVERIES: &str = "with d as (
    select d.*, c.key as category, t.key as template, case when d.status in
            ('handed_off', 'delivered', 'bounced', 'failed', 'unknown') then last.provider end as provider
    from deliveries d join categories c on c.id = d.category_id left join templates t on t.id = d.template_id
    left join lateral (select 'prv_' || replace(account_id::text, '-', '') as provider from attempts
                       where delivery_id = d.id order by number desc limit 1) last on true)";

async fn from_ledger(world: &World, sql: String) -> Value {
    sqlx::query_scalar(AssertSqlSafe(format!("{DELIVERIES} {sql}")))
        .fetch_one(&world.db)
        .await
        .unwrap()
}

async fn metrics(api: &Api, query: &str) -> Value {
    api.get(&format!("/v1/metrics?{query}")).await.ok()
}

fn millionths(money: &Value) -> i64 {
    money.text().parse::<domain::Money>().unwrap().0
}

fn without_zeros(counts: &Value) -> Value {
    counts.as_object().unwrap().clone().into_iter().filter(|(_, count)| *count != 0).collect()
}

/// Retries, lost replies, opt-outs, schedules, a killed worker, and receipts that come late.
async fn mixed_run(world: &World, live: &Api) {
    let mut random = fastrand::Rng::with_seed(7);
    let mail =
        live.connect("sendgrid", json!({"price": "0.0004", "rate_limit": {"per_day": 70}})).await;
    let (spare, texts) = (
        live.connect("ses", json!({"price": "0.0001"})).await,
        live.connect("vonage", json!({})).await,
    );
    let accounts = [&mail, &spare, &texts];
    let hang = Behaviour::Slow(Duration::from_secs(2));
    for account in accounts {
        account.hide_from_lookups(true);
        let fates = [Behaviour::Fail, Behaviour::HangUp, Behaviour::RejectMessage, hang];
        account
            .next((0..100).map(|_| *fates.get(random.usize(..20)).unwrap_or(&Behaviour::Accept)));
    }
    live.publish("note", json!({"email": {"subject": "Hi", "text": "Hi"}, "sms": {"text": "Hi"}}))
        .await;
    let mut worker = world.start("work").await;
    for number in 0..160 {
        let person = format!("u{number}");
        let phone = (number % 5 > 0).then(|| format!("+44791112{number:04}"));
        live.put(
            &format!("/v1/recipients/{person}"),
            json!({"email": format!("{person}@example.test"), "phone": phone}),
        )
        .await
        .ok();
        if random.u8(..10) == 0 {
            live.prefer(&person, json!({"channels": {"email": false}})).await;
        }
        let request = match random.u8(..4) {
            0 => email_in("promotional", &person).with(json!({"send_at": in_seconds(2)})),
            1 => email_in("transactional", "").with(json!({"to": [person, "nobody"]})),
            _ => json!({"to": person, "template": "note"}),
        };
        live.send(request).await;
        if number == 80 {
            texts.treat("+447911129999", [hang]);
            live.send(sms("+447911129999")).await;
            eventually(true, async || {
                texts.received().iter().any(|text| text.to.ends_with("9999"))
            })
            .await;
            worker.stop(SIGKILL).await;
            worker = world.start("work").await;
        }
    }
    world.expect_settled().await;
    for account in accounts {
        for (index, message) in account.received().iter().enumerate() {
            let events: &[Event] = match (random.u8(..10), message.kind) {
                (0, _) => &[],
                (1, _) => &[Event::Delivered, Event::SoftBounce],
                (_, "vonage") | (2..6, _) => &[Event::Delivered],
                (6, _) => &[Event::Complaint, Event::Delivered],
                _ => &[Event::Opened, Event::Delivered, Event::Opened],
            };
            for &event in events {
                account.report(index, event).await;
            }
        }
    }
    world.expect_receipts_read().await;
    live.post("/v1/deliveries/retry", json!({"status": "failed", "reason": "rejected"})).await.ok();
    world.expect_settled().await;
    world.expect_figures_added().await;
}

#[tokio::test]
async fn after_a_mixed_run_every_figure_is_the_ledgers() {
    let world = World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "4s");
    let (world, _server, Tenant { live, .. }) = world.and_start("serve").await;
    mixed_run(&world, &live).await;

    // From the minutes, the hours and the days.
    for days_ago in [0.04, 1.0, 40.0] {
        let since = domain::Time::now() - domain::time::DAY.mul_f64(days_ago);
        for by in ["channel", "category", "priority", "provider", "template"] {
            let found = metrics(&live, &format!("by={by}&since={since}")).await;
            let groups = found["groups"].as_array().unwrap().iter().map(|group| {
                let counts = json!([
                    without_zeros(&group["statuses"]),
                    group["suppressed_by"],
                    millionths(&group["cost"])
                ]);
                (group["key"].as_str().unwrap_or_default().to_owned(), counts)
            });
            let cost = match by {
                "provider" => {
                    "(select coalesce(sum(cost), 0) from attempts where 'prv_' || replace(account_id::text, '-', '') = k)"
                }
                _ => "cost",
            };
            let expected = format!(
                ", keyed as (select coalesce({by}::text, '') as k, * from d)
                 select jsonb_object_agg(k, jsonb_build_array(
                     (select jsonb_object_agg(status, n) from (select status, count(*) n from keyed where k = g.k group by 1) s),
                     (select coalesce(jsonb_object_agg(reason, n), '{{}}') from (
                         select reason, count(*) n from keyed where k = g.k and status = 'suppressed' group by 1) r),
                     {cost}))
                 from (select k, sum(cost) as cost from keyed group by 1) g"
            );
            assert_eq!(
                Value::from_iter(groups),
                from_ledger(&world, expected).await,
                "{by}, {days_ago}"
            );
            let periods = found["series"].each("accepted");
            assert_eq!(
                periods.as_array().unwrap().iter().flat_map(Value::as_i64).sum::<i64>(),
                found["totals"]["accepted"]
            );
        }
    }

    let found = metrics(&live, "").await;
    let totals = &found["totals"];
    assert!(without_zeros(&totals["statuses"]).as_object().unwrap().len() >= 5, "{totals}");
    assert!(world.number("select count(*) from attempts where outcome = 'lapsed'").await > 0);
    for (figure, fact) in [("read", "opened"), ("complained", "complained")] {
        let expected =
            format!("select to_jsonb(count(distinct about)) from receipts where fact = '{fact}'");
        assert_eq!(totals[figure], from_ledger(&world, expected).await);
    }
    assert_eq!(found["month"]["spent"], totals["cost"]);
    let handed_off = "from d join notifications n on n.id = (left(d.id::text, 32) || '0000')::uuid,
        lateral (select greatest(n.accepted_at, n.send_at) as eligible_at) e, attempts a
        where a.delivery_id = d.id and a.outcome = 'accepted' and d.earlier_attempts is null";
    let received = "from (select distinct on (about) * from receipts where fact = 'delivered' order by about, received_at) r
        join attempts a on a.delivery_id = r.about and a.number = r.attempt";
    for (stage, time, rows) in [
        ("accepted_to_eligible", "e.eligible_at - d.accepted_at", handed_off),
        ("eligible_to_provider", "a.finished_at - e.eligible_at", handed_off),
        ("provider_to_receipt", "r.received_at - a.finished_at", received),
    ] {
        let exact = format!(
            "select jsonb_build_array(count(*)) || to_jsonb(percentile_disc(array[0.5, 0.95, 0.99])
                 within group (order by extract(epoch from {time}) * 1000)) {rows}"
        );
        let exact = from_ledger(&world, exact).await;
        assert_eq!(totals[stage]["count"], exact[0], "{stage}");
        for (index, name) in [(1, "p50"), (2, "p95"), (3, "p99")] {
            let (found, exact) =
                (totals[stage][name].as_f64().unwrap(), exact[index].as_f64().unwrap());
            assert!((found - exact).abs() <= exact * 0.05, "{stage} {name}: {found} for {exact}");
        }
    }

    for group in metrics(&live, "by=provider").await["groups"].as_array().unwrap() {
        let Some(key) = group["key"].as_str() else { continue };
        assert_eq!(live.log(&format!("provider={key}")).await.len(), group["accepted"]);
        assert_eq!(
            metrics(&live, &format!("provider={key}")).await["totals"]["statuses"],
            group["statuses"]
        );
    }
    let opted_out = live.log("status=suppressed&reason=opted_out&priority=2").await.len();
    assert_eq!(
        metrics(&live, "priority=2").await["totals"]["suppressed_by"]["opted_out"],
        opted_out
    );
    let csv = metrics(&live, "format=csv").await;
    assert!(
        csv.text()
            .lines()
            .nth(1)
            .unwrap()
            .starts_with(&format!(r#""total","","{}""#, totals["accepted"])),
        "{csv}"
    );
}

#[tokio::test]
async fn figures_that_are_stuck_or_failing_hold_up_no_send_and_catch_up_exactly() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({"price": "0.01"})).await;
    let totals = async || {
        let totals = metrics(&live, "").await["totals"].take();
        (totals["accepted"].clone(), totals["handed_off"].clone(), totals["cost"].clone())
    };
    let mut sent = 0;
    for table in ["figures", "stream_totals"] {
        let mut stuck = world.db.begin().await.unwrap();
        sqlx::query(AssertSqlSafe(format!("lock table {table} in share mode")))
            .execute(&mut *stuck)
            .await
            .unwrap();
        live.send(emails(table, 300)).await;
        expect_each_once(&provider, sent + 300).await;
        eventually(0, async || world.number("select count(*) from leases").await).await;
        // Long enough for it to have tried, and been turned back.
        pause(2500).await;
        assert_eq!(totals().await.0, sent);
        stuck.rollback().await.unwrap();
        sent += 300;
        eventually((json!(sent), json!(sent), json!((sent / 100).to_string())), totals).await;
    }
    world.expect_figures_added().await;
    assert_eq!(totals().await, (json!(600), json!(600), json!("6")));
}

#[tokio::test]
async fn the_backlog_says_how_long_it_will_take_and_what_will_not_make_it() {
    let (_world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let _provider = live.connect("sendgrid", json!({"rate_limit": {"per_second": 1}})).await;
    live.send(emails("urgent", 1000).with(json!({"priority": 1}))).await;
    for group in ["a", "b", "c", "d", "e", "f"] {
        live.send(emails(group, 1000).with(json!({"expires_in": "1h"}))).await;
    }
    live.send(emails("later", 10).with(json!({"priority": 3, "send_at": in_seconds(9000)}))).await;
    live.send(sms("+447911123456")).await;

    eventually(json!([7000, 1]), async || metrics(&live, "").await["backlog"].each("ready")).await;

    let backlog = metrics(&live, "").await["backlog"].take();
    assert_eq!((backlog.each("later"), &backlog[1]["drains_in"]), (json!([10, 0]), &Value::Null));
    let (expiring, drains) =
        (backlog[0]["would_expire"].as_u64().unwrap(), backlog[0]["drains_in"].text());
    let seconds = drains.parse::<domain::Span>().unwrap().0.as_secs();
    assert!((3400..3520).contains(&expiring) && expiring + seconds == 7000, "{backlog}");
    assert_eq!(backlog[1]["would_expire"], 1);
    for (query, field) in [
        ("since=2020-01-01T00:00:00Z", "since"),
        ("time_zone=Nowhere", "time_zone"),
        ("by=colour", "by"),
    ] {
        assert_eq!(
            live.get(&format!("/v1/metrics?{query}")).await.problem(),
            (422, "invalid", field)
        );
    }
}

#[tokio::test]
async fn a_week_is_divided_by_the_zones_own_days() {
    let (_world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let since = domain::Time::now() - 6 * domain::time::DAY;

    let starts = metrics(&live, &format!("since={since}&time_zone=Asia/Tokyo")).await["series"]
        .each("since");

    let later = &starts.as_array().unwrap()[1..];
    assert!(
        later.len() >= 5 && later.iter().all(|start| start.text().ends_with("T15:00:00Z")),
        "{starts}"
    );
}

#[tokio::test]
async fn months_are_divided_by_the_zones_own_days_before_and_after_those_are_kept() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    // One delivery in every hour of 60 days.
    let add = "insert into figure_deltas (environment_id, minute, channel, priority, category_id, measure, count)
               select e.id, date_trunc('hour', now()) - hours * interval '1 hour', 'email', 2, 1, 'failed', 1
               from environments e, generate_series(0, 1440) hours where mode = 'live'";
    let query =
        format!("since={}&time_zone=Asia/Tokyo", domain::Time::now() - 40 * domain::time::DAY);

    for (rounds, is_kept) in [(1, false), (1, true), (2, true)] {
        if (rounds, is_kept) != (1, true) {
            sqlx::query(add).execute(&world.db).await.unwrap();
            world.expect_figures_added().await;
        }
        let whole = "select count(*) from figure_zones where is_whole";
        eventually(i64::from(is_kept), async || world.number(whole).await).await;
        let series = metrics(&live, &query).await["series"].take();
        let [days @ .., _today] = &series.as_array().unwrap()[..] else { panic!("{series}") };
        assert_eq!(days.len(), 40);
        for day in days {
            assert!(day["since"].text().ends_with("T15:00:00Z"), "{day}");
            assert_eq!(day["accepted"], 24 * rounds, "{day}");
        }
    }
}
