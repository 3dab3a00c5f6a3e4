//! Importing files as people save them.

use nix::sys::signal::Signal;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::harness::*;

const CLEAN: &str = "id,email,phone,name,opt_out,consent_at,plan name\n\
    007,a@example.test,+447911123456,\"Shop, Zoë's\",sms promotional.email,2024-02-13,pro\n\
    008,b@example.test,,,,2024-02-01,0042\n";

/// All that an import of [`CLEAN`] says about its two people, who are then erased.
async fn take_people(api: &Api) -> Value {
    let mut people = Vec::new();
    for id in ["007", "008"] {
        let export = api.about(id, "/export").await;
        people.push(json!([
            export["recipient"],
            export["consent"].each("change"),
            export["consent"].each("given_at")
        ]));
        api.delete(&format!("/v1/recipients/{id}")).await.ok();
    }
    json!(people)
}

fn workbook() -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Notes about this export").unwrap();
    let sheet = workbook.add_worksheet();
    let (padded, date) =
        (Format::new().set_num_format("000"), Format::new().set_num_format("mm/dd/yyyy"));
    sheet.write(0, 1, "Customers").unwrap();
    sheet
        .write_row(2, 1, ["ID", "E-mail", "Phone", "Name", "Opt out", "Consent at", "Plan name"])
        .unwrap();
    sheet
        .write_row(3, 2, ["a@example.test", "", "Shop, Zoë's", "sms promotional.email", "", "pro"])
        .unwrap();
    sheet.write_row(5, 2, ["b@example.test", "", "", "", "", "0042"]).unwrap();
    sheet.write(3, 3, 7_911_123_456_u64).unwrap();
    for (row, id, day) in [(3, 7, 13), (5, 8, 1)] {
        sheet.write_with_format(row, 1, id, &padded).unwrap();
        sheet
            .write_with_format(row, 6, ExcelDateTime::from_ymd(2024, 2, day).unwrap(), &date)
            .unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

#[tokio::test]
async fn a_file_as_people_save_it_loads_like_a_clean_one() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    live.patch("/v1/settings", json!({"region": "GB"})).await.ok();
    live.import("", CLEAN).await;
    let expected = take_people(&live).await;
    assert_eq!(
        (&expected[0][0]["name"], &expected[1][0]["attributes"]),
        (&json!("Shop, Zoë's"), &json!({"plan_name": "0042"}))
    );
    assert_eq!(
        expected[0][1],
        json!([{"channels": {"sms": false}, "categories": {"promotional": {"email": false}}}])
    );
    assert_eq!(expected[1][2], json!(["2024-02-01T00:00:00Z"]));

    let separated = |separator: &str| {
        CLEAN.replace(',', separator).replace(&format!("Shop{separator}"), "Shop,")
    };
    let dated = |first, second| CLEAN.replace("2024-02-13", first).replace("2024-02-01", second);
    let texts = [
        format!("sep=;\n{}", separated(";")),
        separated("|").replace('\n', "\r"),
        format!(
            "Customers, all of them\nEmail,admin@example.test\n\n{}",
            CLEAN.replace('\n', ",\n,,,\n \n")
        ),
        CLEAN.replacen(
            "id,email,phone,name,opt_out,consent_at,plan name",
            "User ID,E-MAIL,Phone,NAME,optOut,Consent At,Plan-Name",
            1,
        ),
        CLEAN
            .replace("007", "=\"007\"")
            .replace("+447911123456", "07911 123456")
            .replace("sms promo", "SMS; Promo")
            .trim_end()
            .to_owned(),
        dated("13/02/2024", "01/02/2024"),
        dated("2/13/24", "2/1/24"),
        dated("13 Feb 2024", "45323"),
    ];
    let utf16 =
        format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (index, file) in
        texts.map(String::into_bytes).into_iter().chain([utf16, workbook()]).enumerate()
    {
        let report = live.import("", file).await;
        assert_eq!(
            (&report["created"], &report["errors"]),
            (&json!(2), &json!([])),
            "file {index}"
        );
        assert_eq!(take_people(&live).await, expected, "file {index}");
    }
}

#[tokio::test]
async fn good_rows_load_and_bad_ones_are_reported_by_line() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    let file = "\u{feff}id, Email ,name,opt_out\r\nu1,u1@example.test,\"Shop,\r\nNorth\"\r\n\r\nu2,=no-address,Two\r\n\
        u3,u3@example.test,Three,newsleter\r\n1.2E+11,u4@example.test\r\nu5,u5@example.test,A,B,C\r\nu6,,\0\r\nu1,,,sms\r\n";

    let report = live.import("", file).await;

    assert_eq!(
        (&report["created"], &report["updated"], report["errors"].each("line")),
        (&json!(1), &json!(1), json!([5, 6, 7, 8, 9]))
    );
    assert!(report["errors"][0]["detail"].text().starts_with("email: Expected an email address"));
    assert_eq!(live.about("u1", "").await["name"], "Shop, North");
    let bad = live.get(&format!("/v1/imports/{}/errors", report["id"].text())).await.ok();
    assert!(bad.text().lines().nth(1).unwrap().ends_with(r#""u2","'=no-address","Two""#), "{bad}");
}

#[tokio::test]
async fn what_is_ambiguous_unreadable_or_too_large_is_refused_whole_with_its_cause() {
    let (world, _up, Tenant { live, .. }) = World::running().await;
    let (either_way, other_id) =
        ("email,consent_at\nA@example.test,01/02/2024\n", "email,crm_id\na@example.test,7\n");
    let mut bomb = workbook();
    let directory = bomb.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[directory + 24..directory + 28].copy_from_slice(&2_000_000_000_u32.to_le_bytes());
    let files: [(&[u8], _, _); _] = [
        (either_way.as_bytes(), 422, "“01/02/2024” on line 2"),
        (other_id.as_bytes(), 422, "id_column"),
        (b"id,name\nu1,Fine\nu2,Zo\xeb\n", 422, "Line 3 is not UTF-8"),
        (b"id,name\nu1,\"Open\nu2,Two\n", 422, "opens on line 2"),
        (b"id,email,E-Mail\nu1,a@example.test,b@example.test\n", 422, "“email” and “E-Mail”"),
        (b"u1,a@example.test\n", 422, "no header"),
        (b"colour,size\nred,4\n", 422, "No column is id"),
        (b"\n", 422, "empty"),
        (&workbook()[..900], 422, "not a readable .xlsx"),
        (&bomb, 413, "1 GB"),
    ];
    for (file, status, cause) in files {
        let answer = live.upload("", file.to_vec()).await;
        assert!(
            answer.problem().0 == status && answer.body["detail"].text().contains(cause),
            "{cause}: {}",
            answer.body
        );
    }
    assert_eq!(world.number("select count(*) from imports").await, 0);

    live.import("date_order=month_first", either_way).await;
    assert_eq!(
        live.about("a@example.test", "/consent").await["data"][0]["given_at"],
        "2024-01-02T00:00:00Z"
    );
    live.import("id_column=CRM+id", other_id).await;
    assert_eq!(live.about("7", "").await["email"], "a@example.test");
}

#[tokio::test]
async fn an_import_never_undoes_an_opt_out_and_repeating_it_adds_no_record() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    live.put("/v1/categories/letters", json!({"class": "promotional", "opt_in": true})).await.ok();
    live.put("/v1/recipients/u1", json!({"name": "Old", "email": "u1@example.test"})).await.ok();
    let opted_out = live.prefer("u1", json!({"categories": {"letters": {"email": false}}})).await;
    let records = live.about("u1", "/consent").await;

    for _ in 0..2 {
        live.import("", "id,name,email,opt_out,opt_in,consent_source\nu1,New,,no,letters.email,\nu2,,,,letters.email,Old form\n").await;
    }

    let person = live.about("u1", "").await;
    assert_eq!((person["name"].text(), person["email"].text()), ("New", "u1@example.test"));
    assert_eq!(
        (live.about("u1", "/preferences").await, live.about("u1", "/consent").await),
        (opted_out, records)
    );
    assert_eq!(
        live.about("u2", "/preferences").await["categories"],
        json!({"letters": {"email": true}})
    );
    assert_eq!(live.about("u2", "/consent").await["data"].each("source"), json!(["Old form"]));
}

#[tokio::test]
async fn an_import_outlives_its_worker_and_counts_each_row_once() {
    let (world, _server, Tenant { live, .. }) = World::new().await.and_start("serve").await;
    let rows: String = (0..40_000).map(|n| format!("u{n},sms,\n")).collect();
    // Chunks that are written at once must not let an earlier row win.
    let again: String = (0..3000).map(|n| format!("u0,,{n}\n")).collect();
    let path = format!(
        "/v1/imports/{}",
        live.upload("", format!("id,opt_out,name\n{rows}{again}")).await.ok()["id"].text()
    );
    let mut worker = world.start("work").await;
    eventually(true, async || live.get(&path).await.ok()["created"] != 0).await;
    worker.stop(Signal::SIGKILL).await;
    assert_eq!(live.get(&path).await.ok()["status"], "running");

    let _workers = (world.start("work").await, world.start("work").await);

    eventually(json!("done"), async || live.get(&path).await.ok()["status"].take()).await;
    let report = live.get(&path).await.ok();
    assert_eq!((&report["created"], &report["updated"]), (&json!(40_000), &json!(3000)));
    assert_eq!(live.about("u0", "").await["name"], "2999");
    assert_eq!(world.number("select count(*) from consent_records").await, 40_000);
}

#[tokio::test]
async fn the_send_page_reaches_the_recipient_whose_id_is_the_address() {
    let (_world, _up, tenant) = World::running().await;
    tenant.test.import("", "email,opt_out\nann@example.test,email\n").await;
    let mut browser = Browser::of_owner(&tenant).await;

    for (to, expected) in [
        ("ann@example.test", "would be suppressed"),
        ("Ann@example.test", "would be suppressed"),
        ("guest@example.test", "would go now"),
    ] {
        let form = [
            ("json.to", to),
            ("json.category", "informational"),
            ("json.content.email.subject", "Hello"),
            ("json.content.email.text", "Hello"),
            ("dry_run", "yes"),
        ];
        let page = browser.post(&format!("/t/{}/test/send", tenant.id), &form).await.ok();
        assert!(page.text().contains(expected), "{to}: {page}");
    }
}
