//! The sample tenant, set up through the API as anyone would.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method};
use serde_json::{Value, json};
use service::tenants::NewTenant;
use simulator::{Event, Received, Simulator};
use tokio::time::sleep;

pub const CUSTOMERS: usize = 500;
/// The first so many have the app.
pub const WITH_DEVICES: usize = 40;
/// Addresses that start so do not exist, or have a full mailbox.
pub const DEAD: &str = "typo";
pub const FULL: &str = "full";

pub struct Api {
    client: Client,
    url: String,
    key: String,
}

pub struct Provider {
    pub simulator: Simulator,
    pub callback_url: String,
}

pub struct Shop {
    pub live: Api,
    pub test: Api,
    pub mail: Arc<Provider>,
    pub texts: Arc<Provider>,
    _others: [Arc<Provider>; 2],
}

impl Api {
    /// A refusal is an answer too, and comes back as its problem.
    pub async fn try_call(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<(bool, Value)> {
        let request =
            self.client.request(method, format!("{}/v1{path}", self.url)).bearer_auth(&self.key);
        let response =
            request.body(body.as_str().map_or(body.to_string(), Into::into)).send().await?;
        Ok((response.status().is_success(), response.json().await?))
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let (succeeded, answer) = self.try_call(method, path, &body).await?;
        ensure!(succeeded, "{path}: {answer}");
        Ok(answer)
    }

    /// A provider that reports on each message a little later.
    async fn connect(&self, kind: &str, terms: Value) -> Result<Arc<Provider>> {
        let itself = Arc::<OnceLock<Weak<Provider>>>::default();
        let observer = itself.clone();
        let simulator = Simulator::observed(move |message| {
            if let Some(provider) = observer.get().and_then(Weak::upgrade) {
                tokio::spawn(provider.report_on(message));
            }
        })?;
        let mut account = simulator.account(kind);
        account
            .as_object_mut()
            .context("an object")?
            .extend(terms.as_object().cloned().unwrap_or_default());
        let added = self.call(Method::POST, "/providers", account).await?;
        let callback_url = added["callback_url"].as_str().unwrap_or_default().to_owned();
        let provider = Arc::new(Provider { simulator, callback_url });
        itself.get_or_init(|| Arc::downgrade(&provider));
        Ok(provider)
    }
}

impl Provider {
    async fn report_on(self: Arc<Self>, message: Received) {
        let events: &[Event] = match (message.kind, fastrand::u32(..1000)) {
            ("fcm", _) => &[],
            _ if message.to.starts_with(DEAD) => &[Event::HardBounce],
            _ if message.to.starts_with(FULL) => &[Event::SoftBounce],
            ("twilio", ..30) => &[Event::SoftBounce],
            ("twilio", _) => &[Event::Delivered],
            (_, 0) => &[Event::Delivered, Event::Complaint],
            (_, ..400) => &[Event::Delivered, Event::Opened],
            _ => &[Event::Delivered],
        };
        for &event in events {
            sleep(Duration::from_millis(fastrand::u64(200..3000))).await;
            self.simulator.callback(&self.callback_url, &[(&message, event)]).send().await;
        }
    }
}

pub fn phone(customer: usize) -> String {
    // A range that is set aside for drama.
    format!("+447700900{customer:03}")
}

fn customers() -> Value {
    let row = |number: usize| {
        let opt_out = ["promotional.email", "sms"].get(number % 16).unwrap_or(&"");
        let (zone, plan) = (
            ["Europe/London", "Europe/Paris", "America/Chicago"][number % 3],
            ["free", "pro"][number % 2],
        );
        format!(
            "customer-{number},Customer {number},customer-{number}@example.com,{},{zone},{plan},{opt_out}\n",
            phone(number)
        )
    };
    let header = "id,name,email,phone,time_zone,plan,opt_out\n".to_owned();
    (header + &String::from_iter((0..CUSTOMERS).map(row))).into()
}

fn templates() -> [(&'static str, Value); 3] {
    let email = |subject, html| json!({"subject": subject, "html": html});
    [
        (
            "login-code",
            json!({"name": "Login code", "category": "security", "content": {
                "sms": {"text": "Your code is {{ code }}."},
            }}),
        ),
        (
            "order-shipped",
            json!({"name": "Order shipped", "category": "transactional", "content": {
                "email": email("Order {{ order }} has shipped", "<h1>On its way</h1><p>Order {{ order }} left us today.</p>"),
                "push": {"title": "On its way", "body": "Order {{ order }} has shipped."},
            }}),
        ),
        (
            "weekly-offer",
            json!({"name": "Weekly offer", "category": "promotional", "content": {
                "email": email("{{ percent }}% off this week", "<h1>{{ percent }}% off</h1><p>Until Sunday.</p>"),
            }}),
        ),
    ]
}

/// One that goes, and a draft.
async fn add_campaigns(live: &Api) -> Result<()> {
    let rule = json!({"field": "attributes.plan", "op": "is", "value": "pro"});
    live.call(Method::PUT, "/segments/paying", json!({"name": "Paying customers", "rule": rule}))
        .await?;
    live.call(Method::PUT, "/topics/arrivals", json!({"name": "New arrivals", "public": true}))
        .await?;
    let plan = |name, audience| json!({"name": name, "template": "weekly-offer", "data": {"percent": 30}, "audience": audience});
    let going = live
        .call(Method::POST, "/campaigns", plan("Thank-you sale", json!({"segment": "paying"})))
        .await?;
    let start = format!("/campaigns/{}/start", going["id"].as_str().context("a campaign")?);
    live.call(Method::POST, &start, Value::Null).await?;
    live.call(Method::POST, "/campaigns", plan("Winter sale", json!({"all": true}))).await.map(drop)
}

impl Shop {
    pub async fn open(url: &str, tenant: &NewTenant) -> Result<Self> {
        let client = Client::builder().no_proxy().build()?;
        let [live, test] = [&tenant.live_key, &tenant.test_key].map(|key| Api {
            client: client.clone(),
            url: url.to_owned(),
            key: key.clone(),
        });
        let settings = json!({"monthly_budget": "500", "sms_countries": ["GB", "US"], "promotional_daily_cap": 3});
        live.call(Method::PATCH, "/settings", settings).await?;
        let quota = json!({"per_second": 100, "per_day": 200_000});
        let mail =
            live.connect("sendgrid", json!({"price": "0.0004", "rate_limit": quota})).await?;
        let spare =
            live.connect("postmark", json!({"price": "0.0015", "route": {"order": 1}})).await?;
        let texts =
            live.connect("twilio", json!({"price": "0.0083", "prices": {"GB": "0.04"}})).await?;
        let push = live.connect("fcm", json!({})).await?;
        texts.simulator.limit(3);

        let import = live.call(Method::POST, "/imports?name=customers.csv", customers()).await?;
        let report = format!("/imports/{}", import["id"].as_str().context("an import")?);
        while live.call(Method::GET, &report, Value::Null).await?["status"] != "done" {
            sleep(Duration::from_millis(100)).await;
        }
        for number in 0..WITH_DEVICES {
            let device = push.simulator.device("fcm", &format!("device-{number}"));
            live.call(Method::POST, &format!("/recipients/customer-{number}/devices"), device)
                .await?;
        }
        for (key, template) in templates() {
            live.call(Method::POST, &format!("/templates/{key}/versions"), template).await?;
            for api in [&live, &test] {
                api.call(Method::POST, &format!("/templates/{key}/publish"), json!({"version": 1}))
                    .await?;
            }
        }
        add_campaigns(&live).await?;
        Ok(Self { live, test, mail, texts, _others: [spare, push] })
    }
}
