//! Calls the admin API and prints its answers.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use ration_proto::admin::admin_client::AdminClient;
use ration_proto::admin::{Change, Reach};
use serde::Serialize;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status};

use crate::cli::{block_on, print};
use crate::settings::{Admin, AdminPort, AdminToken};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The exit code of a change that holds on one replica and has not reached Redis.
const PENDING: u8 = 3;

pub type Client = AdminClient<InterceptedService<Channel, Bearer>>;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// Any replica's admin listener, as HOST:PORT or a URL [default: 127.0.0.1:6071]
    #[arg(long, env = "RATION_ADMIN", hide_env_values = true, value_name = "ADDRESS")]
    admin: Option<String>,

    /// So that a command run beside a server finds it.
    #[arg(long, env, hide = true, default_value_t)]
    admin_port: AdminPort,

    /// The token, if the server wants one
    #[arg(long, env = "ADMIN_TOKEN", hide_env_values = true)]
    token: Option<AdminToken>,

    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

impl Server {
    fn call<T>(&self, call: impl AsyncFnOnce(Client) -> Result<Response<T>, Status>) -> Result<T, Box<dyn Error>> {
        let address = self.admin.clone().unwrap_or_else(|| format!("{}:{}", Admin::DEFAULT_HOST, self.admin_port));
        let url = if address.contains("://") { address.clone() } else { format!("http://{address}") };
        let endpoint = Endpoint::new(url).map_err(|_| format!("`{address}` is not an address; write HOST:PORT"))?;
        let token = self.token.as_ref().and_then(AdminToken::text).map(|token| format!("Bearer {token}").parse());
        let bearer = Bearer(token.transpose().map_err(|_| "the token has a character that a header cannot carry")?);
        block_on(async {
            let connected = endpoint.connect_timeout(CONNECT_TIMEOUT).timeout(CALL_TIMEOUT).connect().await;
            let channel = connected.map_err(|error| {
                let cause = std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error);
                format!("cannot reach the admin API at {address}: {cause}; give its address with --admin")
            })?;
            match call(AdminClient::with_interceptor(channel, bearer).max_decoding_message_size(usize::MAX)).await {
                Ok(response) => Ok(response.into_inner()),
                Err(error) => Err(match error.code() {
                    Code::Unauthenticated => "the server wants a valid token; give it in ADMIN_TOKEN or --token".into(),
                    Code::Unimplemented => format!("{address} does not serve the admin API").into(),
                    _ => error.message().into(),
                }),
            }
        })
    }

    /// Prints an answer as `text` words it, or as JSON.
    pub fn show<T: Serialize>(&self, answer: &T, text: impl FnOnce(&T) -> String) -> Result<ExitCode, Box<dyn Error>> {
        print(&if self.json { serde_json::to_string_pretty(answer)? } else { text(answer) })?;
        Ok(ExitCode::SUCCESS)
    }

    pub fn ask<T: Serialize>(
        &self,
        call: impl AsyncFnOnce(Client) -> Result<Response<T>, Status>,
        text: fn(&T) -> String,
    ) -> Result<ExitCode, Box<dyn Error>> {
        self.show(&self.call(call)?, text)
    }

    /// Makes a change, and says how far it got.
    pub fn change(
        &self,
        call: impl AsyncFnOnce(Client) -> Result<Response<Change>, Status>,
    ) -> Result<ExitCode, Box<dyn Error>> {
        let change = self.call(call)?;
        let (text, code) = match change.reach() {
            Reach::Fleet => ("done, for the whole fleet", 0),
            Reach::Process => ("done, until this server stops: it has no Redis", 0),
            Reach::Pending | Reach::Unspecified => {
                ("done on this replica only: the others follow when Redis answers", PENDING)
            }
        };
        self.show(&change, |_| text.to_owned())?;
        Ok(code.into())
    }
}
