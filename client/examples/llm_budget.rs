//! Eight parallel prompts on a budget of 10,000 tokens a minute, paced to the provider's five calls a second.
//!
//! ```sh
//! cargo run -- --config client/examples/limits.yaml
//! cargo run -p ration-client --example llm_budget
//! ```

use std::env;
use std::time::Duration;

use ration_client::{Client, Error, Hit};
use tokio::task::JoinSet;

const MAX_TOKENS: u64 = 2000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::new(env::var("RATION_URL").unwrap_or("http://127.0.0.1:8081".into()))?;
    let prompts: JoinSet<_> = (1..=8).map(|number| prompt(client.clone(), number)).collect();
    for outcome in prompts.join_all().await {
        println!("{}", outcome?);
    }
    if let Some(tokens) = client.peek(&budget().cost(0)).await?.remaining() {
        println!("{tokens} tokens are left");
    }
    Ok(())
}

fn budget() -> Hit {
    Hit::new("llm", ("tenant", "acme"))
}

async fn prompt(client: Client, number: u64) -> Result<String, Error> {
    // The most it could cost is held first, so that prompts in flight cannot overrun the budget together.
    let reservation = client.reserve(&budget().cost(MAX_TOKENS)).await?;
    if !reservation.is_allowed() {
        return Ok(format!("prompt {number}: {:?}", reservation.decision().verdict()));
    }
    let turn = client.until_allowed(&Hit::new("llm", ("provider", "main")), Duration::from_secs(10)).await?;
    let used = if turn.is_allowed() { ask_the_model(number).await } else { 0 };
    client.settle(&reservation, used).await?;
    Ok(format!("prompt {number}: used {used} of {MAX_TOKENS} tokens"))
}

/// Stands in for the provider, and returns the tokens used.
async fn ask_the_model(number: u64) -> u64 {
    tokio::time::sleep(Duration::from_millis(100)).await;
    150 * number
}
