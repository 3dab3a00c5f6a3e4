//! Listing and searching recipients.

use crate::harness::*;

#[tokio::test]
async fn the_list_pages_by_id_and_a_search_matches_the_start_of_anything() {
    let (_world, _up, Tenant { live, .. }) = World::running().await;
    live.import(
        "",
        "id,name,email,phone\nb,Élan Shop,,\na,,Post@example.test,\n100%,,,+447911123456\n",
    )
    .await;
    live.send(email("postie@example.test")).await;
    let list = async |query: &str| live.get(&format!("/v1/recipients?{query}")).await.ok();

    let first = list("limit=2").await;
    assert_eq!((first["data"].each("id"), &first["next"]), (json!(["100%", "a"]), &json!("a")));
    assert_eq!(list("after=a").await["data"].each("id"), json!(["b"]));
    for (search, expected) in [
        ("élan", json!(["b"])),
        ("POST", json!(["a", "postie@example.test"])),
        ("%2B44%207911", json!(["100%"])),
        ("447911123456", json!(["100%"])),
        ("10", json!(["100%"])),
        ("%25", json!([])),
    ] {
        assert_eq!(
            list(&format!("search={search}")).await["data"].each("id"),
            expected,
            "{search}"
        );
    }
}
