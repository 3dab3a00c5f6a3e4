//! What an email needs from the database at the last moment: its files, and whether its copies may go.

use std::{collections::HashSet, sync::Arc, time::Duration};

use domain::{
    Category, Channel, NotificationId, address::Mailbox, attachment::Attachment,
    content::EmailContent, input::MEGABYTE, suppression::Subject,
};
use ledger::{Scope, attachments, suppressions};
use moka::sync::Cache;
use providers::File;
use tokio::sync::OnceCell;

use crate::{Error, Result, Service};

/// The cell lets all of a notification's deliveries wait for one read.
type Entry = Arc<OnceCell<Arc<[File]>>>;
pub type Files = Cache<NotificationId, Entry>;

pub fn cache() -> Files {
    let weigh = |_: &_, entry: &Entry| {
        1024 + entry.get().map_or(0, |files| files.iter().map(File::held_bytes).sum::<usize>())
            as u32
    };
    let cache = Cache::builder().max_capacity(80 * MEGABYTE as u64).weigher(weigh);
    cache
        .eviction_policy(moka::policy::EvictionPolicy::lru())
        .time_to_idle(Duration::from_secs(10))
        .build()
}

impl Service {
    pub(super) async fn files(
        &self,
        scope: Scope,
        id: NotificationId,
        listed: &[Attachment],
    ) -> Result<Arc<[File]>> {
        let cache = &self.dispatch.files;
        let entry = cache.get_with(id, Entry::default);
        if let Some(files) = entry.get() {
            return Ok(files.clone());
        }
        let read = || async {
            let stored = attachments::read(&mut *self.db.connection().await?, scope, id).await?;
            let file = |(about, bytes): (&Attachment, Vec<u8>)| {
                File::new(
                    about.filename.clone().unwrap_or_default(),
                    about.content_type.clone().unwrap_or_default(),
                    &bytes,
                )
            };
            let is_whole = stored.len() == listed.len();
            is_whole
                .then(|| listed.iter().zip(stored).map(file).collect())
                .ok_or(Error::NotFound("attachment any more"))
        };
        let files = entry.get_or_try_init(read).await?.clone();
        // Stored again to be weighed at its real size.
        cache.insert(id, entry);
        cache.run_pending_tasks();
        Ok(files)
    }

    /// Lets go of files that are no longer being sent.
    pub(crate) fn release_files(&self) {
        self.dispatch.files.run_pending_tasks();
    }

    /// Takes out copies to addresses that are suppressed or are there twice. Says which were suppressed.
    pub(super) async fn screen_copies(
        &self,
        scope: Scope,
        category: &Category,
        to: &str,
        email: &mut EmailContent,
    ) -> Result<Option<String>> {
        let subject = |address: &str| Subject::address(scope.environment, Channel::Email, address);
        let subject_of =
            |copy: &String| copy.parse::<Mailbox>().ok().map(|copy| subject(copy.email.as_str()));
        let subjects: Vec<_> = email.cc.iter().chain(&email.bcc).filter_map(subject_of).collect();
        let mut held = suppressions::on(&mut *self.db.connection().await?, &subjects).await?;
        held.retain(|suppression| suppression.block.stops(Channel::Email, category));
        let (mut seen, mut stopped) = (HashSet::from([subject(to)]), Vec::new());
        for copies in [&mut email.cc, &mut email.bcc] {
            copies.retain(|copy| {
                let Some(subject) = subject_of(copy).filter(|subject| seen.insert(*subject)) else {
                    return false;
                };
                let is_stopped = held.iter().any(|suppression| suppression.subject == subject);
                stopped.extend(is_stopped.then(|| copy.clone()));
                !is_stopped
            });
        }
        Ok((!stopped.is_empty())
            .then(|| format!("No copy went to {}, because of a suppression.", stopped.join(", "))))
    }
}
