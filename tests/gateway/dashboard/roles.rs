//! The dashboard allows what the API allows the same token.

use serde_json::json;

use super::support::*;
use crate::harness::build_response;

#[tokio::test]
async fn a_read_token_and_other_tenants_tokens_change_nothing() {
    let fixture = Fixture::new().await;
    for (role, scope) in [
        ("read", json!({})),
        ("write", json!({ "portal": "other" })),
        ("write", json!({ "app": "shop" })),
    ] {
        let browser =
            Browser::sign_in(&fixture.context.admin().create_token(role, scope.clone()).await)
                .await;
        let before = fixture.count_audit_entries().await;
        for (page, form) in fixture.list_forms().await {
            let status = browser.post(&page, &form).await.status;
            // A replay within its own app finds nothing of this one's.
            let is_own = page.starts_with("/jobs/replay") && scope["app"].is_string();
            assert!(matches!(status, 403 | 404) || is_own, "{role} {scope}: {page} gave {status}");
        }
        assert_eq!(
            fixture.count_audit_entries().await - before,
            i64::from(scope["app"].is_string())
        );
        assert_eq!(fixture.context.admin().get_job(&fixture.failed).await["attempts"], 1);
    }

    let before = fixture.count_audit_entries().await;
    let forms = fixture.list_forms().await;
    for (page, form) in &forms {
        assert!(fixture.admin.post(page, form).await.status < 400, "{page}");
    }
    assert_eq!(fixture.count_audit_entries().await - before, forms.len() as i64);
}

#[tokio::test]
async fn a_read_token_is_offered_no_change() {
    let fixture = Fixture::new().await;
    let reader =
        Browser::sign_in(&fixture.context.admin().create_token("read", json!({})).await).await;
    for page in fixture.list_pages() {
        let response = reader.get(&page).await;
        let is_closed = matches!(page.as_str(), "/tokens" | "/jobs/replay");
        assert_eq!(response.status, if is_closed { 403 } else { 200 }, "{page}");
        for button in extract_between(&response.text, "<button", "</button>") {
            let harmless =
                [">Sign out", ">Filter", ">Preview"].iter().any(|label| button.ends_with(label));
            assert!(harmless, "{page} offers {button}");
        }
    }
}

#[tokio::test]
async fn a_portals_token_sees_nothing_of_another_portal() {
    let fixture = Fixture::new().await;
    let other = Browser::sign_in(
        &fixture.context.admin().create_token("write", json!({ "portal": "other" })).await,
    )
    .await;
    // Unlike the manifest's descriptions, which every portal shares, an error belongs to one.
    fixture.context.app.respond_with(|_| build_response(422, &[], "Card declined"));
    fixture.context.as_app().in_portal("default").enqueue("work", json!({})).await;
    fixture.admin.wait_for_text("", "Card declined").await;
    fixture.admin.wait_for_text("", "<dt>Pending</dt><dd>1</dd>").await;
    for page in fixture.list_pages() {
        let html = other.get(&page).await.text;
        for secret in ["default", "Card declined", &fixture.failed] {
            assert!(!html.contains(secret), "{page} shows {secret}");
        }
    }
    assert!(other.read("/schedules").await.contains("crm/live in other"));
    assert!(other.read("").await.contains("<dt>Pending</dt><dd>0</dd>"));
    for page in [
        "?portal=default",
        "/queues?portal=default",
        "/schedules?portal=default",
        "/gateways",
        SCHEDULE,
    ] {
        assert_eq!(other.get(page).await.status, 404, "{page}");
    }
}
