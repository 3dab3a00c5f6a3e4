//! Posting webhooks' messages. Each webhook has a task of its own, which holds no connection while it
//! waits, so a dead endpoint holds up nothing else.

use std::{collections::HashSet, sync::Arc};

use domain::{
    EnvironmentId, Time, WebhookId,
    webhook::{Attempt, wait_after},
};
use futures::future::join_all;
use ledger::{webhook_messages, webhooks};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Message, Webhook};
use crate::{Result, Service};

/// Requests that one process has under way to one endpoint.
const AT_ONCE: i64 = 64;

pub(crate) struct Posters {
    busy: Mutex<HashSet<WebhookId>>,
    /// However many endpoints there are, they leave sending its connections.
    connections: Semaphore,
}

impl Default for Posters {
    fn default() -> Self {
        Self { busy: Mutex::default(), connections: Semaphore::new(2) }
    }
}

impl Service {
    pub async fn post_webhooks(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        let due =
            webhook_messages::due_across_tenants(&mut *self.db.batch_connection().await?).await?;
        for (environment, id) in
            due.into_iter().filter(|(_, id)| self.posters.busy.lock().insert(*id))
        {
            let (service, stop) = (self.clone(), stop.clone());
            self.unfinished.spawn(async move {
                if let Err(error) = service.serve_webhook(environment, id, &stop).await {
                    tracing::warn!(webhook = %id, cause = error.cause(), "its messages will be tried again");
                }
                service.posters.busy.lock().remove(&id);
            });
        }
        Ok(())
    }

    /// Until nothing is due. After a round in which nothing got through, it rests.
    async fn serve_webhook(
        &self,
        environment: EnvironmentId,
        id: WebhookId,
        stop: &CancellationToken,
    ) -> Result<()> {
        while !stop.is_cancelled() {
            let (webhook, messages) = {
                let _turn = self.posters.connections.acquire().await;
                let db = &mut *self.db.batch_connection().await?;
                let all = webhooks::list(db, environment).await?;
                let Some(webhook) = all.into_iter().find(|it| it.id == id && it.enabled) else {
                    break;
                };
                let until = Time::now() + self.config.lease();
                (webhook, webhook_messages::claim(db, id, AT_ONCE, until).await?)
            };
            if messages.is_empty() {
                break;
            }
            let attempts = self.attempt_each(&webhook, &messages).await;
            let is_down = !attempts.iter().any(Attempt::succeeded);
            self.record_attempts(&webhook, &messages, attempts).await?;
            if is_down {
                stop.run_until_cancelled(sleep(self.config.retry_delay)).await;
            }
        }
        Ok(())
    }

    async fn attempt_each(&self, webhook: &Webhook, messages: &[Message]) -> Vec<Attempt> {
        let old =
            webhook.sealed_old_secret.iter().filter(|_| webhook.overlap_until > Some(Time::now()));
        let open = |sealed: &Vec<u8>| self.vault.open(webhook.id.0.as_bytes(), sealed);
        let secrets: Vec<_> =
            [&webhook.sealed_secret].into_iter().chain(old).filter_map(open).collect();
        let (secrets, mut attempts) = (&secrets, Vec::new());
        for message in messages {
            let (id, body) =
                (message.id.to_string(), serde_json::to_vec(&message.event).expect("plain data"));
            attempts.push(async move {
                let at = Time::now();
                let answer = self.network.post_webhook(&webhook.url, secrets, &id, body).await;
                let milliseconds = Time::now().since(at).as_millis() as u32;
                Attempt { at, status: answer.clone().ok(), error: answer.err(), milliseconds }
            });
        }
        join_all(attempts).await
    }

    async fn record_attempts(
        &self,
        webhook: &Webhook,
        messages: &[Message],
        attempts: Vec<Attempt>,
    ) -> Result<()> {
        let is_gone = attempts.iter().any(Attempt::is_gone);
        let with_next = |(message, attempt): (&Message, Attempt)| {
            let wait = wait_after(message.failures, self.config.retry_delay)
                .filter(|_| !attempt.succeeded());
            (
                message.id,
                attempt,
                wait.map(|wait| Time::now() + wait.mul_f64(1.0 + fastrand::f64() / 10.0)),
            )
        };
        let tried: Vec<_> = messages.iter().zip(attempts).map(with_next).collect();
        let _turn = self.posters.connections.acquire().await;
        let db = &mut *self.db.batch_connection().await?;
        webhook_messages::record(db, webhook.id, &tried).await?;
        if is_gone {
            webhooks::turn_off_across_tenants(db, webhook.id).await?;
        }
        Ok(())
    }
}
