//! `onegate demo`: a gateway, a sample app, and a short tour over real sockets.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use bytes::Bytes;
use clap::{Args, FromArgMatches};
use http::{Request, StatusCode, header};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    attempt_log,
    dev_env::{self, DevEnv},
    serve,
    terminal::print,
};
use crate::{
    config::{DEFAULT_API_ADDR, DEFAULT_EDGE_ADDR, Settings},
    control::Caller,
    dashboard,
    demo::{self, SampleApp},
    model::{AppUrl, DEFAULT_ENVIRONMENT, JobKind, JobStatus, Scope, SigningKeys, generate_token},
    net::client::{AddressPolicy, Egress, NetworkScope, Route, read_capped},
    net::server::Listener,
    protocol::job_request::build_handler_path,
    server::{Addresses, Embedding, Gateway, Launch, Signals, init_logging},
};

const ANY_PORT: &str = "127.0.0.1:0";
const STEP_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct DemoArgs {
    /// Exit after the tour
    #[arg(long)]
    once: bool,
    /// Keep the database in this directory instead of deleting it on exit
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The API's address [default: 127.0.0.1:8790, or any free port with --once]
    #[arg(long, value_name = "ADDR", env = "ONEGATE_API_ADDR")]
    api_addr: Option<SocketAddr>,
    /// The edge's address [default: 127.0.0.1:8788, or any free port with --once]
    #[arg(long, value_name = "ADDR", env = "ONEGATE_EDGE_ADDR")]
    edge_addr: Option<SocketAddr>,
}

impl DemoArgs {
    /// Reads no other environment variable: they may be set for a production gateway.
    fn build_settings(&self, admin_token: &str) -> anyhow::Result<Settings> {
        let command =
            Settings::augment_args(clap::Command::new("demo")).mut_args(|arg| arg.env(None));
        let defaults = Settings::from_arg_matches(&command.try_get_matches_from(["demo"])?)?;
        let addr = |given: Option<SocketAddr>, default: &str| {
            given.map_or_else(|| if self.once { ANY_PORT } else { default }.parse(), Ok)
        };
        Ok(Settings {
            data_dir: self.data_dir.clone().unwrap_or_default(),
            api_addr: addr(self.api_addr, DEFAULT_API_ADDR)?,
            edge_addr: addr(self.edge_addr, DEFAULT_EDGE_ADDR)?,
            admin_token: Some(admin_token.into()),
            ..defaults
        })
    }
}

pub async fn run(args: DemoArgs) -> anyhow::Result<()> {
    let admin_token = generate_token();
    let settings = args.build_settings(&admin_token)?;
    init_logging(settings.log_format);
    print("Starting Postgres, the gateway and a sample app...")?;
    let (app, app_listener) =
        (SampleApp::default(), Listener::bind("sample app", ANY_PORT.parse()?)?);
    let (app_url, app_keys) = (format!("http://{}", app_listener.local_addr()), app.0.clone());
    tokio::spawn(app_listener.serve(
        None,
        move |request, _| app.clone().handle(request),
        CancellationToken::new(),
    ));

    let embedding =
        if args.data_dir.is_some() { Embedding::InDataDir } else { Embedding::Temporary };
    let gateway = Gateway::start(Launch {
        settings,
        for_development: true,
        embedding,
        observer: Arc::new(attempt_log::print_attempt),
    })
    .await?;
    let (control, addresses) = (gateway.control.clone(), gateway.addresses.clone());
    let work = async {
        let mut env = DevEnv::default();
        env.deploy(&control, demo::SLUG, &app_url, &demo::manifest()).await?;
        let scope = Scope::environment(demo::SLUG, DEFAULT_ENVIRONMENT);
        let secret = control.apps.get_signing_secret(&Caller::internal("demo"), &scope).await?;
        _ = app_keys.set(SigningKeys::new(&secret));
        serve::print_addresses(&addresses)?;
        let egress = Egress::new(
            AddressPolicy::new(vec!["0.0.0.0/0".parse()?, "::/0".parse()?], Vec::new()),
            Vec::new(),
        )?;
        let tour = Tour {
            egress,
            addresses,
            app_token: env.get(dev_env::APP_TOKEN).unwrap_or_default().into(),
        };
        tour.run_steps().await?;
        tour.print_suggestions(&admin_token, args.once)?;
        if args.once {
            return Ok(());
        }
        let link =
            dashboard::create_sign_in_link(&control, &tour.addresses.api, &admin_token).await?;
        print(format!("Or open the dashboard. This link signs you in, once:\n\n  {link}\n"))?;
        std::future::pending().await
    };
    gateway.run(Signals::catch()?, work).await
}

struct Tour {
    egress: Egress,
    addresses: Addresses,
    app_token: String,
}

impl Tour {
    async fn run_steps(&self) -> anyhow::Result<()> {
        print("\n1. Jobs are committed to Postgres and delivered as signed requests")?;
        for name in ["Ada", "Grace"] {
            self.run_job("greet", json!({ "name": name }), JobStatus::Done).await?;
        }
        print("\n2. A 5xx gets a retry, with backoff")?;
        self.run_job("flaky", Value::Null, JobStatus::Done).await?;
        print("\n3. A 4xx is a permanent failure")?;
        self.run_job("greet", json!({}), JobStatus::Failed).await?;

        print("\n4. The edge serves the app to the public, but not its job routes")?;
        for (path, expected, note) in [
            ("/".to_owned(), StatusCode::OK, "reached the app"),
            (
                build_handler_path(JobKind::Queue, "greet"),
                StatusCode::NOT_FOUND,
                "blocked; the app never saw it",
            ),
        ] {
            let (status, _) = self
                .send_request("POST", &format!("{}{path}", self.addresses.edge), Value::Null)
                .await?;
            ensure!(
                status == expected,
                "the edge responded with {status} for {path}, expected {expected}"
            );
            print(format!("POST {path}  {}  {note}", status.as_u16()))?;
        }
        Ok(())
    }

    async fn run_job(&self, queue: &str, body: Value, expected: JobStatus) -> anyhow::Result<()> {
        let api = format!("{}/api/v1", self.addresses.api);
        let (_, accepted) = self
            .send_request("POST", &format!("{api}/queues/{queue}/jobs"), json!({ "body": body }))
            .await?;
        let id =
            accepted["id"].as_str().ok_or_else(|| anyhow!("the job was rejected: {accepted}"))?;
        let ended = async {
            while self.send_request("GET", &format!("{api}/jobs/{id}"), Value::Null).await?.1["status"]
                != json!(expected)
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        };
        tokio::time::timeout(STEP_TIMEOUT, ended).await.map_err(|_| {
            anyhow!("timed out after {STEP_TIMEOUT:?} waiting for job {id} to be {expected:?}")
        })?
    }

    async fn send_request(
        &self,
        method: &str,
        url: &str,
        body: Value,
    ) -> anyhow::Result<(StatusCode, Value)> {
        let url: AppUrl = url.parse()?;
        let request = Request::builder()
            .method(method)
            .uri(url.path_and_query())
            .header(header::AUTHORIZATION, format!("Bearer {}", self.app_token))
            .body(Bytes::from(body.to_string()).into())?;
        let response = self
            .egress
            .send(&url, request, Route { scope: NetworkScope::AppNetworks, fresh_connection: true })
            .await?;
        Ok((
            response.status(),
            serde_json::from_slice(&read_capped(response.into_body(), 1 << 20).await.bytes)?,
        ))
    }

    fn print_suggestions(&self, admin_token: &str, once: bool) -> std::io::Result<()> {
        let Self { addresses: Addresses { api, edge, .. }, app_token, .. } = self;
        let blocked = build_handler_path(JobKind::Queue, "greet");
        let when = if once {
            "Without --once the demo stays up, and lines like these work"
        } else {
            "The demo stays up until Ctrl-C. Try these"
        };
        print(format!(
            r#"
{when} in another terminal:

  # Enqueue a job
  curl {api}/api/v1/queues/greet/jobs -H 'Authorization: Bearer {app_token}' -d '{{"body":{{"name":"you"}}}}'
  # See what failed, and why
  curl '{api}/api/v1/jobs?status=failed' -H 'Authorization: Bearer {admin_token}'
  # Move the clock, and watch the schedule run three times
  curl {api}/api/v1/dev/clock -H 'Authorization: Bearer {admin_token}' -d '{{"advanceSeconds":180}}'
  # Request a job route through the edge, which blocks it
  curl -X POST {edge}{blocked}
"#
        ))
    }
}
