//! Form submissions.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn replaying_all_takes_only_the_jobs_that_were_counted() {
    let fixture = Fixture::new().await;
    let fail_in = async |portal| {
        let app = fixture.context.as_app().in_portal(portal);
        let id = app.enqueue("work", json!({})).await;
        app.wait_for_job_status(&id, "failed").await;
        id
    };
    let (counted, in_other_portal) = (fail_in("default").await, fail_in("other").await);
    let confirmation = fixture
        .admin
        .wait_for_text("/jobs/replay?status=failed&portal=default", "Replay 2 jobs?")
        .await;
    fixture.context.advance_clock(1).await;
    let later = fail_in("default").await;

    fixture.context.app.respond_with_status(200);
    fixture.admin.submit(&find_link(&confirmation, "card narrow").unwrap(), &[]).await;
    fixture.context.wait_until_idle().await;
    for (id, status) in [
        (&fixture.failed, "done"),
        (&counted, "done"),
        (&in_other_portal, "failed"),
        (&later, "failed"),
    ] {
        assert_eq!(fixture.context.admin().get_job(id).await["status"], status);
    }
}

#[tokio::test]
async fn a_pending_job_is_cancelled_once() {
    let Fixture { context, admin, pending, .. } = &Fixture::new().await;
    let form = find_link(&admin.read(&format!("/jobs/{pending}")).await, "<h1>").unwrap();
    admin.submit(&form, &[]).await;
    assert_eq!(context.admin().get_job(pending).await["status"], "cancelled");
    assert_eq!(admin.post(&form, &[]).await.status, 409);
}

#[tokio::test]
async fn a_schedule_is_previewed_changed_and_reset() {
    let Fixture { context, admin, .. } = &Fixture::new().await;
    let stored =
        async || context.admin().get(&format!("{INSTALLATION}/schedules/digest")).await.ok();
    let preview = admin.read(&format!("{SCHEDULE}?cron=30+6+*+*+1&timeZone=Asia/Tokyo")).await;
    let times = extract_between(&preview, "<li><code>", "<");
    assert!(
        times.len() == 5
            && times.iter().all(|time| time.starts_with("Mon") && time.ends_with("06:30 +09:00"))
    );

    let rejected = admin.post(SCHEDULE, &[("cron", "61 * * * *")]).await;
    assert!(rejected.status == 422 && rejected.text.contains(r#"value="61 * * * *""#));
    assert_eq!(stored().await["overridden"], false);

    admin.submit(SCHEDULE, &[("cron", "30 6 29 2 *"), ("timeZone", "UTC")]).await;
    let moved = json!({ "name": "digest", "cron": "0 9 29 2 *", "timeZone": "Asia/Tokyo" });
    context.redeploy(json!({ "queues": [{ "name": "work" }], "schedules": [moved] })).await.ok();
    let changed = stored().await;
    assert_eq!([&changed["cron"], &changed["timeZone"]], ["30 6 29 2 *", "Asia/Tokyo"]);

    admin.submit(SCHEDULE, &[("cron", "not a cron"), ("reset", "true")]).await;
    assert_eq!(stored().await["cron"], "0 9 29 2 *");
}

#[tokio::test]
async fn approving_a_service_keeps_the_options_of_the_others() {
    let Fixture { context, admin, .. } = &Fixture::new().await;
    let mail = json!({ "name": "mail.send", "options": { "from": "a@crm.example" } });
    context.admin().put(INSTALLATION, json!({ "approvedServices": [mail] })).await.ok();
    assert_eq!(admin.read(INSTALLED).await.matches("awaits approval").count(), 1);

    let form = format!("{INSTALLED}/services");
    let approved =
        async || context.admin().get(INSTALLATION).await.ok()["approvedServices"].clone();
    let page = admin.read(INSTALLED).await;
    assert_eq!(extract_between(&page, r#"name="approved" value=""#, "\""), ["mail.send"]);
    let unchanged = [("approved", "mail.send"), ("service", "mail.send")];
    admin.submit(&form, &[unchanged[0], unchanged[1], ("service", "files.read")]).await;
    let files = json!({ "name": "files.read", "options": {} });
    assert_eq!(approved().await, json!([mail, files]));
    admin.submit(&form, &[("approved", "mail.send")]).await;
    // The same page, left open in another tab, neither approves one again nor revokes the other.
    admin.submit(&form, &unchanged).await;
    assert_eq!(approved().await, json!([files]));
    admin.submit(&form, &[("approved", "files.read")]).await;
    assert_eq!(approved().await, json!([]));

    context.admin().delete(INSTALLATION).await.ok();
    assert_eq!(admin.post(&form, &[]).await.status, 404);
}

#[tokio::test]
async fn a_new_token_is_shown_once_and_has_its_role_and_scope() {
    let Fixture { context, admin, .. } = &Fixture::new().await;
    let page = admin
        .post("/tokens", &[("name", "support"), ("role", "read"), ("portal", "other"), ("app", "")])
        .await;
    let created = context.admin().with_token(extract_between(&page.text, "\"secret\">", "<")[0]);
    created.get(&format!("{ENVIRONMENT}/portals/other")).await.expect(200);
    created.put(&format!("{ENVIRONMENT}/portals/other"), json!({})).await.expect(403);
    created.get(INSTALLATION).await.expect(404);
    assert!(!admin.read("/tokens").await.contains(&created.token));
}
