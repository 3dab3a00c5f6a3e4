//! Signing in and up, where a real browser is not needed. `end2end/` has the rest.

use crate::harness::*;

#[tokio::test]
async fn no_answer_says_whether_an_address_has_an_account() {
    let (_world, _up, tenant) = World::running().await;
    Browser::of_owner(&tenant).await;
    let mut browser = Browser::at(&tenant.live);

    for (path, tries, last_status) in
        [("/sign-in", 11, 429), ("/sign-up", 1, 200), ("/forgot-password", 5, 429)]
    {
        let mut answers = Vec::new();
        for email in [&*tenant.owner, "nobody@example.test"] {
            let form =
                [("email", email), ("password", "not the password"), ("organisation", "Shop")];
            let mut seen = Vec::new();
            for _ in 0..tries {
                let answer = browser.post(path, &form).await;
                seen.push((answer.status, answer.body.text().replace(email, "")));
            }
            answers.push(seen);
        }
        assert_eq!(answers[0], answers[1], "{path}");
        assert_eq!(answers[0].last().unwrap().0, last_status, "{path}");
    }
    let right = [("email", &*tenant.owner), ("password", PASSWORD)];
    assert_eq!(browser.post("/sign-in", &right).await.status, 429);
}

#[tokio::test]
async fn the_services_own_mail_goes_through_tidings() {
    let (world, _up, operator) = World::running().await;
    let provider = operator.live.connect("sendgrid", json!({})).await;
    let world = world
        .set("TIDINGS_MAIL_KEY", &operator.live.key)
        .set("TIDINGS_PUBLIC_URL", "https://notify.example.test");
    let server = world.start("serve").await;
    let mut browser = Browser::at(&operator.live.at(&server));

    browser.post("/sign-up", &[("email", "new@example.test"), ("organisation", "New")]).await;

    expect_each_once(&provider, 1).await;
    let mail = provider.received().remove(0);
    let link = mail
        .body
        .lines()
        .find_map(|line| line.strip_prefix("https://notify.example.test"))
        .unwrap();
    assert_eq!((browser.get(link).await.status, browser.get(link).await.status), (200, 200));
    let joined = browser.post(link, &[("password", PASSWORD)]).await;
    let cookie = joined.headers["set-cookie"].to_str().unwrap();
    for part in ["__Host-tidings=", "HttpOnly", "Secure", "SameSite=Lax"] {
        assert!(cookie.contains(part), "{cookie}");
    }
    assert_eq!(
        world.number("select rate_limit::bigint from tenants where name = 'New'").await,
        100
    );
    assert!(!server.log().contains(link));
    let delivery = operator.live.log("").await.remove(0);
    let page = format!("/t/{}/live/deliveries/{}", operator.id, delivery["id"].text());
    let shown = Browser::of_owner(&operator).await.get(&page).await.ok();
    assert!(shown.text().contains(&mail.to) && !shown.text().contains(link));
}

#[tokio::test]
async fn the_operator_can_close_sign_up() {
    let (_world, _up, tenant) =
        World::new().await.set("TIDINGS_SIGN_UP", "closed").and_start("up").await;
    let mut owner = Browser::of_owner(&tenant).await;
    let form = [("email", "new@example.test"), ("organisation", "New")];

    assert_eq!(Browser::at(&tenant.live).post("/sign-up", &form).await.status, 403);
    assert_eq!(owner.post("/organisations", &form).await.status, 403);
}

#[tokio::test]
async fn signing_in_changes_the_cookie_stays_on_this_site_and_signing_out_ends_it() {
    let (_world, _up, tenant) = World::running().await;
    let mut browser = Browser::of_owner(&tenant).await;
    let (mut copy, home) = (Browser::at(&tenant.live), format!("/t/{}/test", tenant.id));
    copy.cookie.clone_from(&browser.cookie);
    let form = [("email", &*tenant.owner), ("password", PASSWORD)];

    let signed_in = browser.post("/sign-in?next=//example.test", &form).await;

    assert_eq!(signed_in.headers["location"], "/");
    assert_eq!((browser.get(&home).await.status, copy.get(&home).await.status), (200, 303));
    copy.cookie.clone_from(&browser.cookie);
    browser.post("/sign-out", &[]).await;
    assert_eq!(copy.get(&home).await.status, 303);
}

#[tokio::test]
async fn a_second_factor_cannot_be_turned_on_without_the_password() {
    let (world, _up, tenant) = World::running().await;
    let mut browser = Browser::of_owner(&tenant).await;
    let set_up = format!("/t/{}/live/account/totp", tenant.id);
    browser.post(&format!("{set_up}/begin"), &[]).await;
    let page = browser.get(&set_up).await.ok();
    let (_, secret) = page.text().split_once("class=\"secret\"").unwrap();
    let secret = secret.split(['<', '>']).find(|text| text.len() == 32).unwrap();
    let app = totp_rs::Totp::from_url(format!("otpauth://totp/owner?secret={secret}")).unwrap();
    let code = app.generate_current().to_string();
    let turned_on = "select count(*) from users where totp_step is not null";

    browser.post("/sign-in/code", &[("code", &code)]).await;
    assert_eq!(world.number(turned_on).await, 0);

    // The code was a right one.
    browser.post(&set_up, &[("code", &code), ("password", PASSWORD)]).await.ok();
    assert_eq!(world.number(turned_on).await, 1);
}
