//! CSRF protection, and escaping of tenants' text.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn a_form_counts_only_from_the_dashboards_own_pages() {
    let fixture = Fixture::new().await;
    let mut forms = fixture.list_forms().await;
    forms.extend([("/sign-in".into(), vec![("token", ADMIN_TOKEN)]), ("/sign-out".into(), vec![])]);
    let before = fixture.count_audit_entries().await;
    for origin_headers in [
        &[][..],
        &[("origin", "null")],
        &[("origin", "https://elsewhere.example")],
        &[("origin", fixture.context.gateway.edge_url.as_str())],
        &[("sec-fetch-site", "same-site")],
        &[("sec-fetch-site", "cross-site"), ("origin", fixture.admin.url.as_str())],
    ] {
        for (page, form) in &forms {
            let response = fixture.admin.with_origin_headers(origin_headers).post(page, form).await;
            assert_eq!(response.status, 403, "{page} with {origin_headers:?}");
        }
    }
    for (page, form) in fixture.list_forms().await {
        fixture.admin.get(&format!("{page}?{}", serde_urlencoded::to_string(&form).unwrap())).await;
        let response = Browser::new(&fixture.admin.url).post(&page, &form).await;
        assert!(get_header(&response, "location").starts_with("/dashboard/sign-in"), "{page}");
    }
    assert_eq!(fixture.count_audit_entries().await, before);
}

#[tokio::test]
async fn every_page_has_the_strict_policy_and_shows_markup_as_text() {
    const MARKUP: &str = r#"'"></pre><img src=x onerror=alert(1)>"#;
    let fixture = Fixture::with_tenant_text(MARKUP).await;
    let admin = fixture.context.admin();
    admin.put("/portals/default", json!({ "name": MARKUP })).await.ok();
    let approvals = json!([{ "name": "mail.send", "options": { MARKUP: MARKUP } }]);
    admin.put(INSTALLATION, json!({ "approvedServices": approvals })).await.ok();
    let created = admin.post("/tokens", json!({ "name": MARKUP, "role": "operator" })).await.ok();
    let browser = Browser::sign_in(&admin.with_token(&expect_string(&created["token"]))).await;

    let fields = ["", "search", "name", "app", "status", "cursor", "cron", "endedAfter", "next"];
    for page in fixture.list_pages().into_iter().chain(["/sign-in".into(), "/nowhere".into()]) {
        for field in fields {
            let query = serde_urlencoded::to_string([(field, MARKUP)]).unwrap();
            let response = browser.get(&format!("{page}?{query}")).await;
            assert!(
                response.status < 500 && response.text.starts_with("<!doctype"),
                "{page}?{query}"
            );
            for unexpected in ["<img src=x", "<i>", "'\"", " style=", "<script>"] {
                assert!(!response.text.contains(unexpected), "{unexpected} in {page}?{query}");
            }
            let policy = get_header(&response, "content-security-policy");
            assert!(policy.starts_with("default-src 'none'; script-src 'self';"));
            assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"));
            assert_eq!(get_header(&response, "cache-control"), "no-store");
        }
    }
    // The error twice; the log, summary and order key; the keys and values of body and result.
    let job = fixture.admin.read(&format!("/jobs/{}", fixture.failed)).await;
    assert_eq!(job.matches("&#60;img src=x").count(), 9);
}

#[tokio::test]
async fn bad_input_gets_a_page_that_names_the_cause() {
    let fixture = Fixture::new().await;
    for (page, status, cause) in [
        ("/jobs?status=broken", 400, "unknown variant"),
        ("/jobs?endedAfter=yesterday", 422, "RFC 3339"),
        ("/jobs?cursor=x", 422, "not a nextCursor of this listing"),
        ("/jobs?name=%00", 422, "NUL"),
        ("/jobs/17", 404, "No such job"),
        ("/schedules/crm/live/default/none", 404, "No such schedule"),
        ("/nowhere", 404, "No such page"),
    ] {
        let response = fixture.admin.get(page).await;
        assert!(response.status == status && response.text.contains(cause), "{page}: {response:?}");
        assert!(response.text.contains("Sign out"), "{page} lacks the navigation");
    }
    assert_eq!(fixture.admin.post("/tokens", &[("name", &"x".repeat(66_000))]).await.status, 413);
}
