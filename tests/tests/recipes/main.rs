//! The recipes in `deploy/examples`, each run from its own files through Envoy, two replicas and Redis.

mod bucket;
mod layers;
mod llm_budget;
mod login;
mod quickstart;
mod side_effects;
mod site;
mod token;
mod uploads;
