//! Times whole pages of the dashboard, as its owner.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, redirect::Policy};

use crate::{installation::Tenant, instance::Instance};

pub const TIMES: usize = 7;
/// The rows of a full page.
pub const FULL: usize = 50;

pub struct Pages {
    client: Client,
    cookie: String,
    base: String,
}

impl Pages {
    pub async fn sign_in(instance: &Instance, tenant: &Tenant) -> Result<Self> {
        let client = Client::builder().no_proxy().redirect(Policy::none()).build()?;
        let sign_in = client.post(&tenant.owner_link).header("sec-fetch-site", "same-origin");
        let signed_in = sign_in.form(&[("password", "a benchmark's password")]).send().await?;
        let cookie = signed_in.headers().get("set-cookie").context("a cookie")?.to_str()?;
        let cookie = cookie.split(';').next().unwrap_or_default().to_owned()
            + "; tidings_zone=America/New_York";
        Ok(Self {
            client,
            cookie,
            base: format!("http://{}/t/{}/live", instance.address, tenant.id),
        })
    }

    /// Fails unless the page shows that many rows. Returns it.
    pub async fn time(&self, path: &str, rows: usize) -> Result<String> {
        let page = self.fetch_repeatedly(path).await?;
        let shown = page.matches("<tr>").count().saturating_sub(1);
        ensure!(shown == rows, "{path} showed {shown} rows, not {rows}");
        Ok(page)
    }

    pub async fn time_showing(&self, path: &str, words: &str) -> Result<()> {
        ensure!(self.fetch_repeatedly(path).await?.contains(words), "{path} did not show {words}");
        Ok(())
    }

    /// `path` goes on from the environment's own.
    pub async fn fetch(&self, path: &str) -> Result<String> {
        let request =
            self.client.get(format!("{}{path}", self.base)).header("cookie", &self.cookie);
        Ok(request.send().await?.error_for_status()?.text().await?)
    }

    async fn fetch_repeatedly(&self, path: &str) -> Result<String> {
        let (mut took, mut page) = (Vec::new(), String::new());
        for _ in 0..TIMES {
            let started = Instant::now();
            page = self.fetch(path).await?;
            took.push(started.elapsed());
        }
        took.sort();
        let [median, worst] =
            [TIMES / 2, TIMES - 1].map(|n| took[n].div_duration_f64(Duration::from_millis(1)));
        println!("  median {median:5.1} ms, worst {worst:5.1} ms  {path}");
        Ok(page)
    }
}
