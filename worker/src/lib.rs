//! What runs in the background: an apalis worker for each channel and priority, and the timers.

mod queues;
mod timers;

use std::{sync::Arc, time::Duration};

use domain::Channel;
use service::{Service, operator::Presence};
use tokio_util::sync::CancellationToken;

use crate::timers::every;

/// Sends on `channels` until `stop`. Calls already under way go on; see [`Service::finish`].
pub async fn work(service: &Arc<Service>, channels: &[Channel], stop: &CancellationToken) {
    let ms = Duration::from_millis;
    tokio::join!(
        queues::run(service, channels, stop),
        every(ms(500), "sweep lanes", stop, || service.sweep_lanes()),
        every(ms(1000), "lapse leases", stop, || service.lapse_leases()),
        every(ms(1000), "expire deliveries", stop, || service.expire_waiting()),
        every(ms(1000), "release held deliveries", stop, || service.release_held()),
        every(ms(200), "read receipts", stop, || service.read_receipts()),
        every(ms(500), "ask providers", stop, || service.inquire()),
        every(ms(250), "run imports", stop, || service.run_imports()),
        every(ms(250), "gather audiences", stop, || service.gather_audiences()),
        every(ms(100), "expand campaigns", stop, || service.expand_campaigns()),
        every(ms(500), "watch campaigns", stop, || service.watch_campaigns()),
        every(ms(200), "follow routes", stop, || service.follow_cascades()),
        every(ms(250), "close digests", stop, || service.close_digests()),
        every(ms(250), "post webhooks", stop, || service.post_webhooks(stop)),
    );
}

/// Keeps a server's counts of what tenants use in step with the other servers', until `stop`.
pub async fn watch_limits(service: &Service, stop: &CancellationToken) {
    tokio::join!(
        every(Duration::from_millis(200), "share rates", stop, || service.share_rates()),
        every(Duration::from_secs(1), "note keys' use", stop, || service.store_key_uses()),
        every(Duration::from_secs(1), "count backlogs", stop, || service.count_backlogs()),
        every(Duration::from_secs(1), "count spending", stop, || async {
            service.count_spending().await.map(drop)
        }),
        every(Duration::from_secs(1), "count refused callbacks", stop, || service
            .store_callback_failures()),
    );
}

/// Keeps a server's inbox streams fed until `stop`, and then ends them.
pub async fn feed_streams(service: &Service, stop: &CancellationToken) {
    tokio::join!(
        every(Duration::from_millis(250), "hear of inboxes", stop, || service.hear_of_inboxes()),
        every(Duration::from_secs(5), "catch up inboxes", stop, || service.catch_up_streams()),
        every(Duration::from_secs(15), "say who is online", stop, || service.renew_presence()),
    );
    service.end_streams();
}

/// What any process does for the database until `stop`, so that intake can go on without a worker.
pub async fn keep_house(service: &Service, presence: &Presence, stop: &CancellationToken) {
    tokio::join!(
        every(Duration::from_secs(1), "fold rollups", stop, || service.fold_rollups()),
        every(Duration::from_secs(1), "add up figures", stop, || service.add_up_figures()),
        every(Duration::from_secs(1), "purge sensitive content", stop, || service
            .purge_sensitive()),
        every(Duration::from_secs(1), "check alerts", stop, || service.check_alerts()),
        every(Duration::from_secs(2), "mail alerts", stop, || service.mail_alerts()),
        every(Duration::from_secs(5), "announce itself", stop, || service.announce(presence)),
        every(Duration::from_secs(60), "tidy", stop, || service.tidy()),
        every(Duration::from_secs(60), "apply retention", stop, || service.apply_retention()),
    );
}
