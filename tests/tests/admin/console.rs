//! The console in headless Chromium, driven over WebDriver. `.ci/long console` runs these.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ration_tests::{Http, Process, Ration, Redis, Verdict, eventually, free_address, program};
use serde_json::{Value, json};

use crate::{command, shop, succeeded};

const MARKUP: &str = "<img src=x onerror=document.title=1>";

struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Process,
}

impl Browser {
    fn open(ration: &Ration) -> Self {
        let (address, mut command) = (free_address(), Process::command(program("chromedriver"), None));
        command.arg(format!("--port={}", address.port()));
        let mut driver = Process::spawn("chromedriver", command);
        driver.wait_until_listening(address);
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --hide-scrollbars";
        let is_root = std::fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
        let args: Vec<_> = flags.split(' ').chain(is_root.then_some("--no-sandbox")).collect();
        let wanted = json!({
            "goog:chromeOptions": {"binary": program("chromium"), "args": args},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let opened = Http::post(address, "/session").json(&json!({"capabilities": {"alwaysMatch": wanted}})).send();
        let session = format!("/session/{}", succeeded(opened)["value"]["sessionId"].as_str().unwrap());
        let browser = Self { address, session, _driver: driver };
        let size = json!({"width": 1280, "height": 870, "deviceScaleFactor": 1, "mobile": false});
        browser.emulate("setDeviceMetricsOverride", size);
        browser.send("url", json!({"url": format!("http://{}", ration.admin)}));
        browser
    }

    fn try_send(&self, path: &str, body: Value) -> Option<Value> {
        let reply = Http::post(self.address, &format!("{}/{path}", self.session)).json(&body).send();
        (reply.status == 200).then(|| reply.json()["value"].take())
    }

    #[track_caller]
    fn send(&self, path: &str, body: Value) -> Value {
        self.try_send(path, body).unwrap_or_else(|| panic!("the browser refuses {path}"))
    }

    fn emulate(&self, what: &str, params: Value) {
        self.send("goog/cdp/execute", json!({"cmd": format!("Emulation.{what}"), "params": params}));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.try_send("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    #[track_caller]
    fn wait_for(&self, id: &str, text: &str) {
        let shown = format!("(e => e.checkVisibility() ? e.innerText : '')(document.getElementById('{id}'))");
        eventually(&format!("#{id} shows `{text}`"), || {
            self.evaluate(&shown).as_str().is_some_and(|all| all.contains(text))
        });
    }

    /// Tries again if the element was drawn anew in between.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let attempt = || {
            let found = self.try_send("element", json!({"using": "css selector", "value": selector}))?;
            let element = found.as_object()?.values().next()?.as_str()?;
            self.try_send(&format!("element/{element}/{action}"), body.clone())
        };
        eventually(&format!("{selector} takes a {action}"), || attempt().is_some());
    }

    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn type_in(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text}));
    }

    fn click_and_confirm(&self, selector: &str) {
        self.click(selector);
        self.send("alert/accept", json!({}));
    }

    /// Saves console-SCHEME.png in the build's folder for temporary files, and gives the page's colour.
    fn screenshot(&self, scheme: &str) -> Value {
        self.emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
        let image = succeeded(Http::get(self.address, &format!("{}/screenshot", self.session)).send());
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("console-{scheme}.png"));
        std::fs::write(file, BASE64_STANDARD.decode(image["value"].as_str().unwrap()).unwrap()).unwrap();
        self.evaluate("getComputedStyle(document.body).backgroundColor")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(Http::new("DELETE", self.address, &self.session).try_send());
    }
}

#[test]
#[ignore = "needs Chromium: run .ci/long console"]
fn an_operator_finds_explains_and_unblocks_a_key_that_contains_markup() {
    let ration = shop().env("ADMIN_TOKEN", "secret").start();
    let user = format!("user={MARKUP}");
    assert_eq!(ration.admitted("shop", &user, 5), 3);
    ration.hit(MARKUP, &user);
    let browser = Browser::open(&ration);
    browser.type_in("#token", "secret\n");
    browser.wait_for("denied", MARKUP);
    browser.wait_for("unmatched", MARKUP);
    browser.wait_for("rules", "shop.user");

    browser.click("#denied .link");
    browser.wait_for("explanation", "over the limit");
    browser.wait_for("explanation", "limits.yaml:3");
    browser.click_and_confirm("#explanation .actions button");
    browser.wait_for("notice", MARKUP);
    browser.wait_for("explanation", "3 of 3 left");
    assert!(ration.hit("shop", &user).allowed());

    browser.click_and_confirm("#modes button");
    browser.wait_for("modes", "on for 10 min");
    assert_eq!(ration.admitted("shop", "user=bo", 3), 1);

    browser.act("#entries", "clear", json!({}));
    browser.type_in("#entries", &format!("usr={MARKUP}"));
    browser.click("#explain button");
    browser.wait_for("explanation", "no rule takes that key");
    assert_eq!(browser.evaluate("[document.title, document.images.length]"), json!(["Ration", 1]));
    let errors = browser.send("se/log", json!({"type": "browser"}));
    assert!(
        errors.as_array().unwrap().iter().all(|error| error["message"].as_str().unwrap().contains("401")),
        "{errors}"
    );
}

const BUSY_SHOP: &str = "\
domain: shop
descriptors:
- key: api_key
  rate_limit: {unit: minute, requests_per_unit: 6000}
- key: remote_address
  rate_limits:
  - {unit: hour, requests_per_unit: 400}
  - {unit: hour, requests_per_unit: 40, mode: under_attack}
- key: route
  value: /login
  descriptors:
  - key: user
    rate_limit: {unit: hour, requests_per_unit: 10}
";

#[test]
#[ignore = "needs Chromium: run .ci/long console"]
fn a_busy_fleet_is_drawn_in_light_and_dark_and_an_outage_shows() {
    let mut redis = Redis::start();
    let mut fleet = shop().config(BUSY_SHOP).env("HOSTNAME", "ration-0").redis(&redis).start_fleet(2);
    let ration = &mut fleet[0];
    command(ration, "override set shop api_key=acme --to 20000 --for 6h");
    let browser = Browser::open(ration);
    browser.wait_for("health", "2 replicas");
    let started = Instant::now();
    let mut random = fastrand::Rng::with_seed(1);
    let mut traffic = |seconds| {
        while started.elapsed() < Duration::from_secs(seconds) {
            let customer = ["acme", "acme", "acme", "globex", "globex", "initech"][random.usize(..6)];
            ration.admitted("shop", &format!("api_key={customer}"), random.u64(2..7));
            ration.hit("shop", &format!("remote_address=198.51.100.{}", random.u8(..40)));
            ration.admitted("shop", "remote_address=203.0.113.7", if seconds > 6 { 3 } else { 0 });
            let rare = ["route=/login,user=mallory", "route=/login,user=eve", "user=al,route=/login", "API_key=hooli"];
            rare.get(random.usize(..12)).map(|descriptor| ration.hit("shop", descriptor));
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    traffic(6);
    traffic(22);
    browser.click("#denied .link");
    browser.wait_for("explanation", "400 / 400");
    assert_eq!(
        browser.evaluate("[...document.querySelectorAll('#chart polyline')].map(line => line.classList[0])"),
        json!(["allowed", "denied"])
    );
    assert_ne!(browser.screenshot("light"), browser.screenshot("dark"));

    redis.kill();
    ration.hit("shop", "api_key=new");
    browser.wait_for("health", "Redis down");
    ration.kill();
    browser.wait_for("trouble", "No fresh figures");
}
