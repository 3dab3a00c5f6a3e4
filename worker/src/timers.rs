//! Duties that repeat.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// Runs `duty`, rests for `period`, and repeats until `stop`. An outage is logged when it starts
/// and when it ends, not on every try.
pub async fn every<Duty: Future<Output = service::Result<()>>>(
    period: Duration,
    name: &'static str,
    stop: &CancellationToken,
    duty: impl Fn() -> Duty,
) {
    let repeat = async {
        let mut failing = false;
        loop {
            let result = duty().await;
            match &result {
                Err(error) if !failing => {
                    tracing::warn!(duty = name, cause = error.cause(), "failing")
                }
                Ok(()) if failing => tracing::info!(duty = name, "working again"),
                _ => {}
            }
            failing = result.is_err();
            sleep(period).await;
        }
    };
    stop.run_until_cancelled(repeat).await;
}
