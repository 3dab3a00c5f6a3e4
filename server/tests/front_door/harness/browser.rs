//! Just enough of a browser for the dashboard: one cookie, and forms.

use reqwest::{Method, header::SET_COOKIE};

use super::{Answer, Api, Tenant};

pub const PASSWORD: &str = "correct horse battery";

pub struct Browser {
    site: Api,
    pub cookie: String,
}

impl Browser {
    pub fn at(site: &Api) -> Self {
        Self { site: site.with_key(""), cookie: String::new() }
    }

    pub async fn of_owner(tenant: &Tenant) -> Self {
        let mut browser = Self::at(&tenant.live);
        assert_eq!(browser.post(&tenant.owner_link, &[("password", PASSWORD)]).await.status, 303);
        browser
    }

    pub async fn get(&mut self, path: &str) -> Answer {
        self.call(Method::GET, path, &[], &[]).await
    }

    pub async fn post(&mut self, path: &str, form: &[(&str, &str)]) -> Answer {
        self.call(Method::POST, path, form, &[("sec-fetch-site", "same-origin")]).await
    }

    pub async fn call(
        &mut self,
        method: Method,
        path: &str,
        form: &[(&str, &str)],
        headers: &[(&str, &str)],
    ) -> Answer {
        let request = self.site.request(method, path).header("cookie", &self.cookie).form(form);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let answer = Answer::to(request).await;
        if let Some(cookie) = answer.headers.get(SET_COOKIE) {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().to_owned();
        }
        answer
    }
}
