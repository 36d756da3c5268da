//! A real headless Chromium, driven by WebDriver on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub(crate) struct Chromium {
    driver: Child,
    url: String,
}

impl Chromium {
    pub(crate) fn start() -> Self {
        let mut driver =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        // It names its port once it listens.
        let lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = lines.map(Result::unwrap).find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        let mut browser = Self { driver, url: format!("http://127.0.0.1:{}", port.unwrap()) };

        let args = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"];
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"performance": "ALL"}});
        let session = browser.post("session", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.url += &format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        let request = reqwest::blocking::Client::new().post(format!("{}/{path}", self.url));
        let reply = request.body(body.to_string()).send().unwrap();
        let (is_success, text) = (reply.status().is_success(), reply.text().unwrap());
        assert!(is_success, "{path}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub(crate) fn emulate(&self, what: &str, params: Value) {
        self.post(
            "goog/cdp/execute",
            json!({"cmd": format!("Emulation.{what}"), "params": params}),
        );
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Opens a page, and returns the URLs that this asked for besides its own.
    pub(crate) fn open(&self, html: &str) -> Vec<String> {
        let file = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
        std::fs::write(&file, html).unwrap();
        let own = format!("file://{}", file.path().display());
        self.requests();
        self.post("url", json!({"url": own}));
        let mut requests = self.requests();
        assert!(requests.contains(&own), "the log of requests is empty");
        requests
            .retain(|url| *url != own && !url.starts_with("data:") && !url.starts_with("chrome:"));
        requests
    }

    fn requests(&self) -> Vec<String> {
        let log = self.post("se/log", json!({"type": "performance"}));
        let url = |entry: &Value| {
            let event: Value = serde_json::from_str(entry["message"].as_str()?).ok()?;
            Some(event["message"]["params"]["request"]["url"].as_str()?.to_owned())
        };
        log.as_array().unwrap().iter().filter_map(url).collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = reqwest::blocking::Client::new().delete(&self.url).send();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
