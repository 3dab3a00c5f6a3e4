//! Campaigns: their forecast, their pace, and what stops them.

use nix::sys::signal::Signal::SIGKILL;

use crate::harness::*;

/// Publishes `t`, and adds `u0` and so on, each subscribed to `news`.
async fn prepare(live: &Api, count: usize) {
    live.publish("t", json!({"email": {"subject": "News", "text": "Hello"}})).await;
    let rows: String = (0..count).map(|n| format!("u{n},u{n}@example.test,news\n")).collect();
    live.import("", format!("id,email,topics\n{rows}")).await;
}

async fn drive(live: &Api, path: &str, verb: &str) -> Value {
    live.post(&format!("{path}/{verb}"), json!({})).await.ok()
}

async fn started(live: &Api, plan: Value) -> String {
    let path = live.draft(plan).await;
    drive(live, &path, "start").await;
    path
}

/// Its totals must balance at every look.
async fn read(live: &Api, path: &str) -> Value {
    let campaign = live.get(path).await.ok();
    let made: i64 = campaign["counts"].as_object().unwrap().values().flat_map(Value::as_i64).sum();
    let all = campaign["people"].as_i64().unwrap_or(0)
        * campaign["channels"].as_array().unwrap().len() as i64;
    assert_eq!(made + campaign["remaining"].as_i64().unwrap(), all, "{campaign}");
    assert!(
        campaign["status"] != "finished" || (campaign["counts"]["queued"] == 0 && made == all),
        "{campaign}"
    );
    campaign
}

async fn when(live: &Api, path: &str, status: &str) -> Value {
    eventually(json!(status), async || read(live, path).await["status"].take()).await;
    read(live, path).await
}

fn quota(per_second: u32) -> Value {
    json!({"rate_limit": {"per_second": per_second}})
}

async fn until_it_has(provider: &Simulator, count: usize) {
    eventually(true, async || provider.calls() >= count).await;
}

#[tokio::test]
async fn killed_midway_and_with_redis_wiped_everyone_still_gets_one_delivery() {
    let (world, mut up, Tenant { live, .. }) =
        World::new().await.set("TIDINGS_PROVIDER_TIMEOUT", "4s").and_start("up").await;
    let provider = live.connect("sendgrid", quota(300)).await;
    prepare(&live, 5000).await;
    let path = live.draft(json!({})).await;
    futures::future::join_all((0..5).map(|_| drive(&live, &path, "start"))).await;
    until_it_has(&provider, 2000).await;

    up.stop(SIGKILL).await;
    world.redis::<()>(&["FLUSHALL"]).await;
    let up = world.start("up").await;
    let live = live.at(&up);
    assert_eq!(read(&live, &path).await["status"], "running");
    live.patch(&provider.path, quota(5000)).await.ok();

    let counts = when(&live, &path, "finished").await["counts"].take();
    // Those that were in flight, which a lookup may since have found.
    let [handed_off, unknown] =
        ["handed_off", "unknown"].map(|status| counts[status].as_u64().unwrap() as usize);
    assert!(handed_off + unknown == 5000 && unknown < 300, "{counts}");
    assert_eq!(world.number("select count(distinct recipient_id) from deliveries").await, 5000);
    expect_each_once(&provider, provider.received().len().max(handed_off)).await;
    world.expect_settled().await;
}

#[tokio::test]
async fn two_workers_expand_several_campaigns_at_once_and_a_redis_wipe_loses_nothing() {
    let (world, _up, Tenant { live, id, .. }) = World::running().await;
    let (_worker, provider) =
        (world.start("work").await, live.connect("sendgrid", json!({})).await);
    prepare(&live, 700).await;
    // Small steps, so that the workers meet often.
    assert!(world.run(&["tenant", "limit", &id, "--rate-limit", "300"]).await.status.success());
    let paths = [started(&live, json!({})).await, started(&live, json!({})).await];
    until_it_has(&provider, 400).await;
    world.redis::<()>(&["FLUSHALL"]).await;

    for path in &paths {
        assert_eq!(when(&live, path, "finished").await["counts"]["handed_off"], 700);
        let log = live.log(&format!("campaign={}", &path["/v1/campaigns/".len()..])).await;
        let people: std::collections::HashSet<_> =
            log.iter().map(|delivery| delivery["recipient"].text()).collect();
        assert_eq!((log.len(), people.len()), (700, 700));
    }
    expect_each_once(&provider, 1400).await;
}

#[tokio::test]
async fn the_forecast_equals_the_outcome_and_each_persons_page_says_why() {
    let (_world, _up, tenant) = World::running().await;
    let live = &tenant.live;
    let _providers = [
        live.connect("sendgrid", json!({"price": "0.001"})).await,
        live.connect("twilio", json!({"price": "0.01"})).await,
    ];
    live.publish("t", json!({"email": {"subject": "{{ title }}", "text": "Hello"}, "sms": {"text": "x".repeat(200)}})).await;
    live.patch("/v1/settings", json!({"frequency_cap": {"count": 1, "window": "1h"}})).await.ok();
    let people = "id,email,phone,opt_out,preferred_channels
        reachable,a@example.test,+447911123456,,
        opted-out,b@example.test,,informational,
        no-address,,,,
        bounced,c@example.test,+447911123457,,
        picky,d@example.test,+447911123458,,sms
        capped,e@example.test,,,";
    live.import("", people).await;
    live.post("/v1/suppressions", json!({"address": "c@example.test"})).await.ok();
    live.hand_off(email_in("informational", "capped")).await;
    let plan = json!({"name": "News", "template": "t", "audience": {"all": true}});
    assert_eq!(
        live.post("/v1/campaigns", plan).await.problem(),
        (422, "missing_data", "data.title")
    );
    let path = live.draft(json!({"data": {"title": "News"}})).await;

    let forecast = live.get(&format!("{path}/forecast")).await.ok();
    drive(live, &path, "start").await;
    let outcome = when(live, &path, "finished").await;

    assert_eq!(
        (&forecast["people"], &forecast["reachable"], &forecast["cost"]),
        (&json!(6), &json!(3), &json!("0.061"))
    );
    assert_eq!(forecast["channels"].each("would_go"), json!([1, 3]));
    let by_email = json!({"no_address": 1, "address_suppressed": 1, "opted_out": 1, "channel_not_preferred": 1, "frequency_cap": 1});
    assert_eq!(forecast["channels"].each("suppressed_by"), json!([by_email, {"no_address": 3}]));
    assert_eq!(
        (&outcome["counts"]["handed_off"], &outcome["cost"]),
        (&json!(4), &forecast["cost"])
    );
    assert_eq!(outcome["suppressed_by"], by_email.with(json!({"no_address": 4})));
    let mut browser = Browser::of_owner(&tenant).await;
    for (person, words) in [
        ("reachable", "Handed off"),
        ("opted-out", "The recipient opted out"),
        ("no-address", "has no address"),
    ] {
        let page = browser.get(&format!("/t/{}/live/recipients/{person}", tenant.id)).await.ok();
        assert!(page.text().contains(words), "{person}");
    }
}

#[tokio::test]
async fn a_pause_stops_it_and_whoever_leaves_meanwhile_gets_nothing() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", quota(20)).await;
    prepare(&live, 600).await;
    let path = started(&live, json!({"audience": {"topic": "news"}})).await;
    until_it_has(&provider, 10).await;
    assert!(world.number("select count(*) from waiting").await <= 20 * 15);
    assert!(read(&live, &path).await["ends_at"].text() > &*in_seconds(15));

    assert_eq!(drive(&live, &path, "pause").await["paused_for"], "request");
    live.patch(&provider.path, quota(5000)).await.ok();
    let unheld = "select (select count(*) from waiting where held_at is null) + (select count(*) from leases)";
    eventually(0, async || world.number(unheld).await).await;
    let (calls, waiting) = (provider.calls(), live.log("status=queued").await);
    assert_eq!(waiting[0]["reason"], "campaign_paused");
    live.hand_off(email_in("promotional", "u0")).await;
    pause(1000).await;
    assert_eq!(provider.calls(), calls + 1);

    // Two whose deliveries wait, and one whose delivery is not made yet.
    let [left, unsubscribed] = [0, 1].map(|index| waiting[index]["recipient"].text());
    live.prefer(left, json!({"topics": {"news": false}})).await;
    live.prefer(unsubscribed, json!({"categories": {"informational": {"email": false}}})).await;
    let is_unreached = |id: &String| !waiting.iter().any(|delivery| delivery["recipient"] == *id);
    live.prefer(
        &(0..600).rev().map(|n| format!("u{n}")).find(is_unreached).unwrap(),
        json!({"topics": {"news": false}}),
    )
    .await;
    live.import("", "id,email,topics\nlate,late@example.test,news\n").await;
    drive(&live, &path, "resume").await;

    let campaign = when(&live, &path, "finished").await;
    assert_eq!(
        (&campaign["people"], &campaign["suppressed_by"]),
        (&json!(600), &json!({"left_topic": 2, "opted_out": 1}))
    );
    expect_each_once(&provider, 598).await;
    assert_eq!(
        live.post(&format!("{path}/pause"), json!({})).await.problem(),
        (409, "wrong_status", "")
    );
}

#[tokio::test]
async fn those_who_wait_for_morning_stall_nobody_and_a_cancel_ends_all_that_waits() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", quota(4)).await;
    prepare(&live, 400).await;
    let asleep = json!({"quiet_hours": {"email": quiet_now()}});
    let sleep = "update recipients set preferences = $1 where id in (select id from recipients order by id limit 150)";
    sqlx::query(sleep).bind(asleep).execute(&world.db).await.unwrap();
    let path = started(&live, json!({})).await;
    until_it_has(&provider, 3).await;
    assert_eq!(live.log("reason=quiet_hours").await.len(), 150);

    drive(&live, &path, "cancel").await;

    eventually(false, async || read(&live, &path).await["ends_at"].is_null()).await;
    let campaign = read(&live, &path).await;
    assert_eq!(
        (&campaign["status"], &campaign["counts"]["handed_off"]),
        (&json!("cancelled"), &json!(provider.calls()))
    );
    assert!(
        campaign["counts"]["cancelled"].as_u64() > Some(150)
            && campaign["remaining"].as_u64() > Some(100),
        "{campaign}"
    );
    assert_eq!(
        live.post(&format!("{path}/start"), json!({})).await.problem(),
        (409, "wrong_status", "")
    );
    world.expect_settled().await;
}

#[tokio::test]
async fn a_local_time_follows_each_zone_across_a_change_of_clocks() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", json!({})).await;
    prepare(&live, 1).await;
    live.patch("/v1/settings", json!({"time_zone": "Asia/Kolkata"})).await.ok();
    live.import("", "id,email,time_zone\na,a@example.test,Europe/Paris\nb,b@example.test,Asia/Tokyo\nu0,c@example.test,\n").await;
    // Paris moves its clocks on the last Sunday of March.
    let next_year = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).year() + 1;
    let sunday = jiff::civil::date(next_year, 3, 1)
        .nth_weekday_of_month(-1, jiff::civil::Weekday::Sunday)
        .unwrap();

    for (round, (day, paris)) in
        (1..).zip([(sunday.yesterday().unwrap(), "08:00"), (sunday, "07:00")])
    {
        let path = started(&live, json!({"local_time": format!("{day}T09:00")})).await;
        let run = async |sql| sqlx::query(sql).execute(&world.db).await.unwrap();
        run("update campaigns set rests_until = now()").await;
        eventually(json!(3), async || read(&live, &path).await["people"].take()).await;
        let waves = "select to_char(due_at at time zone 'UTC', 'YYYY-MM-DD HH24:MI') from campaign_chunks order by 1";
        let waves: Vec<String> = sqlx::query_scalar(waves).fetch_all(&world.db).await.unwrap();
        assert_eq!(waves, ["00:00", "03:30", paris].map(|time| format!("{day} {time}")));
        assert_eq!(read(&live, &path).await["status"], "scheduled");

        for (wave, address) in ["b", "c", "a"].into_iter().enumerate() {
            run("update campaign_chunks set due_at = now() where due_at = (select min(due_at) from campaign_chunks)").await;
            let count = (round - 1) * 3 + wave + 1;
            eventually(count, async || {
                run("update campaigns set rests_until = now(), starts_at = now()").await;
                provider.calls()
            })
            .await;
            expect_each_once(&provider, count).await;
            assert_eq!(provider.received()[count - 1].to, format!("{address}@example.test"));
        }
        when(&live, &path, "finished").await;
    }
}

#[tokio::test]
async fn what_misses_the_deadline_expires_as_was_foreseen() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let _provider = live.connect("sendgrid", json!({"rate_limit": {"per_day": 10}})).await;
    prepare(&live, 100).await;
    let path = live.draft(json!({"expires_at": in_seconds(6)})).await;

    let forecast = live.get(&format!("{path}/forecast")).await.ok()["channels"][0].take();
    drive(&live, &path, "start").await;

    let counts = when(&live, &path, "finished").await["counts"].take();
    assert_eq!(
        [
            &forecast["would_go"],
            &forecast["would_expire"],
            &counts["handed_off"],
            &counts["expired"]
        ],
        [9, 91, 9, 91]
    );
}

#[tokio::test]
async fn it_pauses_itself_for_bounces_complaints_and_the_budget() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let provider = live.connect("sendgrid", quota(100).with(json!({"price": "0.01"}))).await;
    prepare(&live, 3000).await;
    let path = started(&live, json!({})).await;

    for (event, count, cause) in
        [(Event::HardBounce, 60, "bounces"), (Event::Complaint, 10, "complaints")]
    {
        let before = provider.calls();
        until_it_has(&provider, before + 250).await;
        assert_eq!(read(&live, &path).await["status"], "running");
        let received = provider.received();
        let events: Vec<_> =
            received[before..before + count].iter().map(|message| (message, event)).collect();
        assert_eq!(provider.callback(&provider.callback_url, &events).send().await, 200);
        assert_eq!(when(&live, &path, "paused").await["paused_for"], cause);
        drive(&live, &path, "resume").await;
    }

    live.patch("/v1/settings", json!({"monthly_budget": "1"})).await.ok();
    assert_eq!(when(&live, &path, "paused").await["paused_for"], "budget");
    assert_eq!(
        live.post(&format!("{path}/resume"), json!({})).await.problem(),
        (409, "budget_spent", "")
    );
    live.patch("/v1/settings", json!({"monthly_budget": null})).await.ok();
    live.patch(&provider.path, quota(5000)).await.ok();
    drive(&live, &path, "resume").await;
    assert_eq!(when(&live, &path, "finished").await["complained"], 10);
    expect_each_once(&provider, 3000).await;
}

#[tokio::test]
async fn editing_a_draft_in_the_dashboard_changes_only_what_was_typed_over() {
    let (_world, _up, tenant) = World::running().await;
    let live = &tenant.live;
    let text = "{{ code }} {{ pin }} {{ count }} {{ note | default('') }}";
    live.publish("t", json!({"email": {"subject": "News", "text": text}})).await;
    live.publish("t", json!({"email": {"subject": "News", "text": "Hello"}})).await;
    let data = json!({"code": "123", "pin": "1", "count": 1, "note": "Old", "unseen": [1]});
    let path = live.draft(json!({"version": 1, "data": data})).await;
    let edit = path.replace("/v1", &format!("/t/{}/live", tenant.id)) + "/edit";
    let mut browser = Browser::of_owner(&tenant).await;
    assert!(browser.get(&edit).await.ok().text().contains("json.data.code"));

    let form = [
        ("name", "Renamed"),
        ("template", "t"),
        ("audience", "all"),
        ("channels", "email"),
        ("timing", "now"),
        ("json.data.code", "123"),
        ("json.data.pin", "2"),
        ("json.data.count", "2"),
        ("json.data.note", ""),
    ];
    assert_eq!(browser.post(&edit, &form).await.status, 303);

    let draft = live.get(&path).await.ok();
    assert_eq!(draft["version"], 1);
    assert_eq!(draft["data"], json!({"code": "123", "pin": "2", "count": 2, "unseen": [1]}));
}

#[tokio::test]
async fn the_campaign_form_keeps_its_audience_and_never_swaps_its_template() {
    let (_world, _up, tenant) = World::running().await;
    let content = json!({"email": {"subject": "News", "text": "Hello"}});
    tenant.live.publish("t", content.clone()).await;
    let unpublished = json!({"category": "informational", "content": content, "publish": false});
    tenant.live.post("/v1/templates/later/versions", unpublished).await.ok();
    let mut browser = Browser::of_owner(&tenant).await;
    let new = format!("/t/{}/live/new-campaign", tenant.id);

    let page = browser.get(&format!("{new}?audience=topic:news")).await.ok();
    let (_, picker) = page.text().split_once("method=\"get\"").unwrap();
    assert!(picker.split_once("Use this template").unwrap().0.contains("value=\"topic:news\""));

    let page = browser.post(&new, &[("template", "later")]).await.body;
    assert!(page.text().contains("Its template is not published here"), "{page}");
}

#[tokio::test]
async fn a_campaign_that_cannot_be_ended_holds_up_no_other() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let _provider = live.connect("sendgrid", json!({})).await;
    prepare(&live, 1).await;
    let fault = "
        create function refuse() returns trigger language plpgsql as $$ begin raise 'broken'; end $$;
        create trigger refuse before update on campaigns for each row
            when (new.ended_at is not null and new.plan ->> 'name' = 'Broken')
            execute function refuse()";
    sqlx::raw_sql(fault).execute(&world.db).await.unwrap();
    let broken = started(&live, json!({"name": "Broken"})).await;
    eventually(1, async || live.count("handed_off").await).await;

    when(&live, &started(&live, json!({})).await, "finished").await;

    assert_eq!(live.get(&broken).await.ok()["status"], "running");
}
