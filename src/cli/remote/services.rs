//! `onegate services`.

use clap::{Args, Subcommand};

use crate::{
    cli::{
        client::{
            CliResult, Client, Route,
            input::{self, Confirmation},
            output,
        },
        dev_env::SIGNING_SECRET,
    },
    control::services::{ServiceInput, ServiceView},
};

const EXAMPLES: &str = "Examples:
  onegate services set mail.execute --url https://mail.internal.example --methods POST
  onegate install --portal acme --approve mail.execute";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ServicesArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// The registered services (the default)
    List,
    /// Register or change a service; omitted settings keep their values
    Set {
        /// The service's name
        name: String,
        /// Where it runs; needed the first time
        #[arg(long)]
        url: Option<String>,
        /// What jobs may send it [initially: GET,POST]
        #[arg(long, value_name = "METHOD,...", value_delimiter = ',')]
        methods: Vec<String>,
        /// Whether jobs may call it at all [initially: true]
        #[arg(long, value_name = "BOOL")]
        in_jobs: Option<bool>,
    },
    /// Delete a service
    Delete {
        /// The service's name
        name: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

pub fn run(args: ServicesArgs, client: &Client) -> CliResult {
    let services = Route::new(["services"]);
    match args.action.unwrap_or(Action::List) {
        Action::List => client.print_table(
            &client.list(&services)?,
            ["NAME", "METHODS", "IN JOBS", "URL"],
            format_row,
        ),
        Action::Set { name, url, methods, in_jobs } => {
            let input = ServiceInput { url, methods: input::omit_if_empty(methods), in_jobs };
            let service = client.put::<ServiceView>(&services.join([&name]), &input)?;
            let details = output::format_details(&[
                ("name", &service.name),
                ("methods", &service.methods),
                ("inJobs", &service.in_jobs),
                ("url", &service.url),
            ]);
            let secrets =
                output::format_secrets(&[(SIGNING_SECRET, service.signing_secret.as_deref())]);
            client.print_result(&service, details + &secrets)
        }
        Action::Delete { name, confirmation } => {
            confirmation.require(&format!("delete the service {name} and its signing secret"))?;
            client.print_result(&client.delete(&services.join([&name]))?, format!("Deleted {name}"))
        }
    }
}

fn format_row(ServiceView { name, methods, in_jobs, url, .. }: &ServiceView) -> [String; 4] {
    [name.clone(), methods.join(", "), in_jobs.to_string(), url.clone()]
}
