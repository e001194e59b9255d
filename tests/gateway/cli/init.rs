//! `init`. The SDK's tests run the app that it writes.

use super::shell::{Shell, assert_contains};

#[tokio::test]
async fn init_writes_a_valid_manifest_with_this_machines_zone_spelled_out() {
    let mut shell = Shell::new();
    shell.variables.push(("TZ", "America/Vancouver".into()));
    shell.read_stdout("init 'My Shop'").await;
    assert_contains(&shell.read("My Shop/onegate.json"), &[r#""timeZone": "America/Vancouver""#]);
    assert_contains(
        &shell.read_stdout("check 'My Shop/onegate.json'").await,
        &["my-shop 0.1.0 is valid"],
    );
    assert_eq!(
        shell.read("My Shop/onegate.schema.json").trim_end(),
        shell.read_stdout("schema").await
    );
}

#[tokio::test]
async fn init_replaces_nothing_and_keeps_the_data_directory_out_of_git() {
    let shell = Shell::new();
    shell.write("app.mjs", "mine");
    shell.write(".gitignore", "dist");
    shell.run("init --time-zone Europe/Berln").await.expect_failure(2, "Europe/Berlin");
    assert_contains(
        &shell.read_stdout("init --slug crm --time-zone utc").await,
        &["Kept your app.mjs"],
    );
    assert_eq!([shell.read("app.mjs"), shell.read(".gitignore")], ["mine", "dist\n.onegate/\n"]);
    shell.run("init --slug other").await.expect_failure(1, "already exists");
    assert_contains(&shell.read_stdout("check").await, &["crm 0.1.0 is valid", "in UTC"]);
}
