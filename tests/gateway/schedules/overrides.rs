//! What an admin sets on a manifest's schedule.

use serde_json::json;

use super::support::*;

#[tokio::test]
async fn a_disabled_schedule_stays_so_across_deploys_and_catches_nothing_up() {
    let once = || json!({ "catchUp": "once" });
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, once())).await;
    let disabled = context.admin().patch(TICK, json!({ "enabled": false })).await.expect(200);
    assert_eq!((&disabled["enabled"], &disabled["nextRunAt"]), (&json!(false), &json!(null)));
    context.redeploy(build_tick_schedule("10 * * * *", once())).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 12:11")).await;

    context.admin().patch(TICK, json!({ "enabled": true })).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 13:30")).await;
    assert_eq!(context.list_run_times(), ["01-02 13:10"]);
    assert!(context.list_skipped_times().await.is_empty());
}

#[tokio::test]
async fn an_override_outlives_deploys_until_null_gives_the_manifests_value_back() {
    let context =
        create_context_at("01-02 00:00", build_tick_schedule("0 9 * * *", json!({}))).await;
    let other = "/apps/crm/env/live/portals/other";
    context.admin().put(other, json!({})).await.expect(201);
    let own = json!({ "cron": "0 12 * * *", "timeZone": "asia/tokyo" });
    let set = context.admin().patch(TICK, own).await.expect(200);
    assert_eq!((&set["timeZone"], &set["overridden"]), (&json!("Asia/Tokyo"), &json!(true)));

    context.redeploy(build_tick_schedule("0 20 * * *", json!({}))).await.expect(200);
    context.advance_clock_to(&to_rfc3339("01-02 10:00")).await;
    assert_eq!(context.list_run_times(), ["01-02 03:00"]);
    let untouched = context.admin().get(&format!("{other}/schedules/tick")).await.expect(200);
    assert_eq!(format_short_time(&untouched["nextRunAt"]), "01-02 20:00");

    context.admin().patch(TICK, json!({ "cron": null })).await.expect(200);
    assert_eq!(context.get_next_tick().await, "01-02 11:00");
    let reset = context.admin().patch(TICK, json!({ "timeZone": null })).await.expect(200);
    assert_eq!(
        (format_short_time(&reset["nextRunAt"]), &reset["overridden"]),
        (format_short_time(&untouched["nextRunAt"]), &json!(false))
    );
}

#[tokio::test]
async fn a_bad_override_names_its_field_and_changes_nothing() {
    let context = create_context_at("01-02 09:30", build_tick_schedule(HOURLY, json!({}))).await;
    let before = context.get_tick().await;
    for (field, value) in [("cron", "@daily"), ("cron", "0 0 30 2 *"), ("timeZone", "Mars/Olympus")]
    {
        let rejected = context.admin().patch(TICK, json!({ "enabled": false, field: value })).await;
        assert_eq!(list_problem_paths(rejected), [field]);
    }
    assert_eq!(context.get_tick().await, before);
}
