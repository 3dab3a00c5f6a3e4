//! What receipts mean for addresses: bounces, complaints, STOP and START.

use domain::{
    CategoryId, Channel,
    consent::{Change, Via},
    receipt::Fact,
    suppression::{Block, Cause},
};
use ledger::{
    Connection, alerts,
    receipts::Unread,
    suppressions::{self, Suppression},
};

use crate::{
    Result,
    directory::Setup,
    suppressions::{Ban, impose, lift_stop},
};

pub struct Word<'a> {
    pub setup: &'a Setup,
    pub receipt: &'a Unread,
    pub channel: Channel,
    pub address: String,
    pub category: Option<CategoryId>,
    pub was_erased: bool,
}

pub fn concerns_an_address(fact: Fact) -> bool {
    fact == Fact::Start || fact.suppresses().is_some()
}

/// In their order.
pub async fn apply(db: &mut Connection, words: Vec<Word<'_>>) -> Result<()> {
    let mishap = |Word { receipt, .. }: &Word<'_>| {
        let is_one = matches!(receipt.fact, Fact::Bounced | Fact::Complained);
        Some((receipt.account.filter(|_| is_one)?, receipt.fact == Fact::Complained))
    };
    alerts::add_mishaps_across_tenants(db, &words.iter().filter_map(mishap).collect::<Vec<_>>())
        .await?;
    let mut dead = Vec::new();
    for Word { setup, receipt, channel, address, category, was_erased } in words {
        let Some(cause) = receipt.fact.suppresses() else {
            lift_stop(db, setup, &address).await?;
            continue;
        };
        let category = category.and_then(|id| setup.category_by_id(id));
        let category = category.filter(|category| cause == Cause::OptOut && !category.required);
        let block = Block { channel, cause, category: category.map(|category| category.id) };
        let detail = receipt.detail.clone();
        let via = match cause {
            Cause::Stop => Via::Stop,
            Cause::Complaint => Via::Complaint,
            _ => Via::UnsubscribeLink,
        };
        if cause == Cause::Bounce || was_erased {
            let hashed = Suppression::of_address(setup.scope.environment, &address, block);
            let (address, detail) = if was_erased { (None, None) } else { (Some(address), detail) };
            dead.push(Suppression { address, detail, ..hashed });
        } else {
            let change = Change::switch(category.map(|category| &*category.key), channel, false);
            let said = Some((change, via));
            impose(
                db,
                setup,
                Ban { address: &address, block, detail, said, actor: None, sayer: None },
            )
            .await?;
        }
    }
    Ok(suppressions::add_across_tenants(db, &dead).await.map(drop)?)
}
