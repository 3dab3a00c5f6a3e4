//! An API client with one key.

use std::sync::LazyLock;

use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};

use super::{Event, Json, Process, Simulator, Value, eventually, json};

// Connections belong to the runtime that opened them, and every test has its own.
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(0)
        .build()
        .unwrap()
});

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub key: String,
}

/// A provider account, and the simulator behind it.
pub struct Account {
    pub simulator: Simulator,
    /// In the API.
    pub path: String,
    pub callback_url: String,
}

impl std::ops::Deref for Account {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}

impl Account {
    /// Reports on the message with this index, and expects to be heard.
    pub async fn report(&self, index: usize, event: Event) {
        let post = self.callback(&self.callback_url, &[(&self.received()[index], event)]);
        assert_eq!(post.send().await, 200);
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.body);
        self.body
    }

    /// The status, code and field of a problem, once its shape is checked.
    #[track_caller]
    pub fn problem(&self) -> (u16, &str, &str) {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.body);
        assert_eq!(self.headers["x-request-id"], self.body["request_id"].text());
        assert!(self.body["detail"].text().ends_with('.'), "{}", self.body);
        (self.status, self.body["code"].text(), self.body["field"].as_str().unwrap_or_default())
    }
}

impl Api {
    /// The same key at another server.
    pub fn at(&self, server: &Process) -> Self {
        Self { url: server.url(), key: self.key.clone() }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { url: self.url.clone(), key: key.to_owned() }
    }

    /// Anonymous when the key is empty.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = CLIENT.request(method, format!("{}{path}", self.url));
        if self.key.is_empty() { request } else { request.bearer_auth(&self.key) }
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::DELETE, path)).await
    }

    pub async fn try_send(&self, request: Value) -> Answer {
        self.post("/v1/notifications", request).await
    }

    /// Returns the notification's id.
    pub async fn send(&self, request: Value) -> String {
        let answer = self.try_send(request).await;
        assert_eq!(answer.status, 202, "{}", answer.body);
        answer.body["id"].text().to_owned()
    }

    /// Connects a new simulator as this environment's provider, with any `extras` in the request.
    pub async fn connect(&self, kind: &str, extras: Value) -> Account {
        let simulator = Simulator::start().unwrap();
        let added = self.post("/v1/providers", simulator.account(kind).with(extras)).await.ok();
        let callback_url = added["callback_url"].as_str().unwrap_or_default().to_owned();
        Account { simulator, path: format!("/v1/providers/{}", added["id"].text()), callback_url }
    }

    pub async fn health(&self, account: &Account) -> Value {
        self.get(&format!("{}/health", account.path)).await.ok()
    }

    /// A notification's first delivery, in full.
    pub async fn story(&self, notification: &str) -> Value {
        let id = &self.deliveries_of(notification).await[0]["id"];
        self.get(&format!("/v1/deliveries/{}", id.text())).await.ok()
    }

    /// Sends, waits for the hand-off, and returns the notification's id.
    pub async fn hand_off(&self, request: Value) -> String {
        let id = self.send(request.with(json!({"key": fastrand::u64(..).to_string()}))).await;
        self.delivery_when(&id, "handed_off").await;
        id
    }

    pub async fn publish(&self, key: &str, content: Value) -> Value {
        let version = json!({"category": "informational", "content": content, "publish": true});
        self.post(&format!("/v1/templates/{key}/versions"), version).await.ok()
    }

    pub async fn prefer(&self, recipient: &str, change: Value) -> Value {
        self.patch(&format!("/v1/recipients/{recipient}/preferences"), change).await.ok()
    }

    /// One part of a recipient, such as `/consent`.
    pub async fn about(&self, recipient: &str, part: &str) -> Value {
        self.get(&format!("/v1/recipients/{recipient}{part}")).await.ok()
    }

    /// Sends to one person on one channel, and gives the reason, or else the status, once decided.
    pub async fn outcome(&self, request: Value) -> String {
        let id = self.send(request.with(json!({"key": fastrand::u64(..).to_string()}))).await;
        let read = async || {
            let delivery = self.deliveries_of(&id).await[0].take();
            delivery["reason"].as_str().unwrap_or(delivery["status"].text()).to_owned()
        };
        eventually(false, async || ["queued", "in_flight"].contains(&&*read().await)).await;
        read().await
    }

    pub async fn upload(&self, query: &str, file: impl Into<reqwest::Body>) -> Answer {
        Answer::to(self.request(Method::POST, &format!("/v1/imports?{query}")).body(file)).await
    }

    /// Waits for it to finish, and returns its report.
    pub async fn import(&self, query: &str, file: impl Into<reqwest::Body>) -> Value {
        let path = format!("/v1/imports/{}", self.upload(query, file).await.ok()["id"].text());
        eventually(json!("done"), async || self.get(&path).await.ok()["status"].take()).await;
        self.get(&path).await.ok()
    }

    /// As that recipient, by their inbox token.
    pub async fn reader(&self, recipient: &str) -> Self {
        self.with_key(self.post(&format!("/v1/recipients/{recipient}/links"), json!({})).await.ok()["inbox_token"].text())
    }

    /// Of the template `t` to everyone, unless `plan` says otherwise. Returns its path.
    pub async fn draft(&self, plan: Value) -> String {
        let plan = json!({"name": "News", "template": "t", "audience": {"all": true}}).with(plan);
        format!("/v1/campaigns/{}", self.post("/v1/campaigns", plan).await.ok()["id"].text())
    }

    pub async fn deliveries_of(&self, notification: &str) -> Value {
        self.get(&format!("/v1/notifications/{notification}")).await.ok()["deliveries"].take()
    }

    /// Waits for a notification's one delivery to have `status`, and returns it in full.
    pub async fn delivery_when(&self, notification: &str, status: &str) -> Value {
        eventually(json!([status]), async || self.deliveries_of(notification).await.each("status"))
            .await;
        self.story(notification).await
    }

    /// Reads every page of the log that `query` selects.
    pub async fn log(&self, query: &str) -> Vec<Value> {
        let (mut all, mut after) = (Vec::new(), String::new());
        loop {
            let page =
                self.get(&format!("/v1/deliveries?limit=400&after={after}&{query}")).await.ok();
            all.extend(page["data"].as_array().unwrap().iter().cloned());
            let Some(next) = page["next"].as_str() else { return all };
            after = next.to_owned();
        }
    }

    pub async fn count(&self, status: &str) -> usize {
        self.log(&format!("status={status}")).await.len()
    }

    /// Waits for `count` captures, and returns them oldest first.
    pub async fn captured(&self, count: usize) -> Value {
        let read = async || self.get("/v1/sandbox/messages?limit=1000").await.ok()["data"].take();
        eventually(count, async || read().await.as_array().unwrap().len()).await;
        read().await.as_array().unwrap().iter().rev().cloned().collect()
    }
}
