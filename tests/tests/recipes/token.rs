//! Tokens for the sample key in the recipes.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::hmac;
use serde_json::{Value, json};

const SAMPLE_KEY: &str = "sample-key-that-everyone-knows-do-not-deploy";

fn signed(key: &str, mut claims: Value) -> String {
    claims["iss"] = "https://issuer.example".into();
    let text = [json!({"alg": "HS256"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes());
    format!("Bearer {text}.{}", BASE64.encode(signature))
}

/// An `authorization` header.
pub fn bearer(claims: Value) -> String {
    signed(SAMPLE_KEY, claims)
}

pub fn user(name: &str) -> String {
    bearer(json!({"sub": name}))
}

/// `authorization` headers that name no verified user.
pub fn rejected() -> [String; 7] {
    [
        String::new(),
        "Bearer nonsense".into(),
        signed("another-key-of-much-the-same-length-as-that", json!({"sub": "al", "plan": "pro"})),
        bearer(json!({"sub": "al", "exp": 1_000_000})),
        bearer(json!({})),
        bearer(json!({"sub": ""})),
        bearer(json!({"sub": 7})),
    ]
}
