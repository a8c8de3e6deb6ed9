//! Headless Chromium, through chromedriver's WebDriver protocol.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::rig::*;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    /// Of the session, once there is one.
    url: String,
    client: reqwest::blocking::Client,
}

impl Browser {
    pub fn start() -> Self {
        let port = free_port();
        let driver = Command::new("chromedriver").arg(format!("--port={port}")).stdout(Stdio::null()).spawn();
        let driver = driver.expect("chromedriver is installed (Debian's chromium-driver)");
        let mut browser = Self { driver, url: format!("http://127.0.0.1:{port}"), client: http() };
        until(|| browser.client.get(format!("{}/status", browser.url)).send(), Result::is_ok).unwrap();
        let arguments = [
            "--headless",
            // The suite runs as root, for whom Chromium has no sandbox.
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
            // Keeps all traffic on loopback.
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wanted = json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.post("/session", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.url += &format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// An alert that a page has opened makes this fail too.
    #[track_caller]
    fn post(&self, route: &str, body: Value) -> Value {
        let response = self.client.post(format!("{}{route}", self.url)).json(&body).send().unwrap();
        let (status, mut reply) = (response.status(), response.json::<Value>().unwrap());
        assert!(status.is_success(), "{route} {body}: {}", reply["value"]["message"]);
        reply["value"].take()
    }

    #[track_caller]
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until the element shows this text.
    #[track_caller]
    pub fn await_text(&self, selector: &str, text: &str) {
        let shown = || self.evaluate(&format!("document.querySelector({})?.innerText", json!(selector)));
        until(shown, |shown| shown.as_str().is_some_and(|shown| shown.contains(text)));
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        self.post("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }));
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let is_there = || self.evaluate(&format!("document.querySelector({}) !== null", json!(selector)));
        until(|| (selector, is_there()), |(_, is_there)| *is_there == true);
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    /// Waits for the element, and for the page that the click leads to.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.element(selector)), json!({ "text": text }));
    }

    #[track_caller]
    pub fn sign_in(&self, agent: &Agent, token: &str) {
        self.open(&format!("{}/sign-in", agent.url));
        self.type_into("[name=token]", token);
        self.click("main button");
        self.await_text("#viewer", "oncall");
    }

    /// Presses a button, and sends the form that it leads to.
    #[track_caller]
    pub fn act(&self, button: &str, reason: &str) {
        self.click(button);
        self.type_into("[name=reason]", reason);
        self.click("main form button");
    }

    /// Presses Tab until the focus is on such an element.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        let is_reached = (0..60).any(|_| {
            self.press(TAB);
            self.evaluate(&format!("document.activeElement.matches({})", json!(selector))) == true
        });
        assert!(is_reached, "the keyboard does not reach {selector}");
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    /// Of the whole page, however long.
    pub fn screenshot(&self, path: &Path) {
        let area = self.evaluate("{x: 0, y: 0, width: innerWidth, height: document.body.scrollHeight, scale: 1}");
        let picture = self.devtools("Page.captureScreenshot", json!({ "clip": area, "captureBeyondViewport": true }));
        std::fs::write(path, BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()).unwrap();
    }

    /// Script errors, failed requests and breaches of the content security policy.
    pub fn complaints(&self) -> Vec<String> {
        each(&self.post("/se/log", json!({ "type": "browser" })), "message")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session ends Chromium. Either may be gone already.
        let _ = self.client.delete(&self.url).send();
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
