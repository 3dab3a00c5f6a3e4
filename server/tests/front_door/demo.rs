//! `tidings demo`.

use nix::sys::signal::Signal::SIGTERM;

use crate::harness::*;

#[tokio::test]
async fn the_demo_brings_varied_traffic_says_that_it_is_simulated_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Process::command(env!("CARGO_BIN_EXE_tidings"));
    command.arg("demo").env("TMPDIR", folder.path()).env("DATABASE_URL", "not one that it may use");
    let mut demo = Process::start(&mut command).await;
    let live = Api { url: demo.url(), key: link_in(&demo.greeting, "tdg_live_") };

    let reasons = async || json!(live.log("").await).each("reason");
    for reason in
        ["bad_address", "undelivered", "rejected", "opted_out", "country_not_allowed", "scheduled"]
    {
        eventually((reason, true), async || {
            (reason, reasons().await.as_array().unwrap().contains(&json!(reason)))
        })
        .await;
    }
    assert!(live.count("delivered").await > 0);
    let texts = live.get("/v1/providers").await.ok()["data"][2]["id"].take();
    let health = live.get(&format!("/v1/providers/{}/health", texts.text())).await.ok();
    assert_eq!(health["state"], "throttled");
    let mut browser = Browser::at(&live);
    browser.post(&link_in(&demo.greeting, "/link/"), &[("password", PASSWORD)]).await;
    let home = browser.get("/").await.headers["location"].to_str().unwrap().to_owned();
    let person = live.get("/v1/recipients?limit=1").await.ok()["data"][0]["id"].take();
    let links = live.post(&format!("/v1/recipients/{}/links", person.text()), json!({})).await.ok();
    for path in [&*home, "/sign-in", &link_in(links["preferences_url"].text(), "/p/"), "/p/nothing"]
    {
        assert!(browser.get(path).await.body.text().contains("are simulated"), "{path}");
    }

    assert!(demo.stop(SIGTERM).await.success());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
