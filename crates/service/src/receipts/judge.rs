//! What one delivery's receipts amount to. It looks only at the whole set, never at their order.

use std::collections::HashMap;

use domain::{
    AccountId, Channel, Money, Status,
    figures::Milestone,
    outcome::Outcome,
    receipt::{Fact, Verdict, verdict},
};
use ledger::{
    figures::{Sighting, Stream},
    receipts::{Attempt, Kept, Subject, Unread},
};

/// Beyond this, a delivery keeps no more opens, clicks and delays; and beyond twice this, nothing.
const MOST_RECEIPTS: usize = 100;

/// The attempt that a receipt is about. None if its account never had this delivery.
pub fn attempt_of<'a>(subject: &'a Subject, receipt: &Unread) -> Option<&'a Attempt> {
    let own = subject.attempts.iter().filter(|attempt| attempt.account == receipt.account);
    own.max_by_key(|attempt| {
        let is_named =
            attempt.provider_ref.is_some() && attempt.provider_ref == receipt.provider_ref;
        // An attempt with an id of its own is the subject only of receipts that name it, or none.
        let could_be = attempt.outcome.may_have_gone()
            || (attempt.outcome == Outcome::Accepted && receipt.provider_ref.is_none());
        let came_before = attempt.authorized_at <= receipt.received_at;
        (is_named, came_before, could_be, attempt.outcome == Outcome::Accepted, attempt.number)
    })
}

pub fn has_room(kept: &[Kept], fact: Fact) -> bool {
    let is_trivial = fact.is_an_aside() && fact.suppresses().is_none();
    kept.len() < if is_trivial { MOST_RECEIPTS } else { 2 * MOST_RECEIPTS }
}

/// The form in which a receipt is kept.
pub fn to_keep(receipt: &Unread, about: Option<(&Subject, Option<&Attempt>)>) -> Kept {
    let (subject, attempt) = (about.map(|about| about.0), about.and_then(|about| about.1));
    // Erasure finds receipts by their delivery, and has been through this one's already.
    let own = attempt.map(|attempt| &attempt.address).filter(|address| !address.is_empty());
    let is_email = subject.is_some_and(|subject| subject.channel == Channel::Email);
    let is_copy = |address: &&String| {
        is_email && own.is_some_and(|own| own.to_lowercase() != address.to_lowercase())
    };
    Kept {
        about: subject.map_or(receipt.digest, |subject| subject.id.0),
        digest: receipt.digest,
        environment: receipt.environment,
        account: receipt.account,
        attempt: attempt.map(|attempt| attempt.number),
        received_at: receipt.received_at,
        at: receipt.at,
        fact: receipt.fact,
        price: receipt.price,
        provider_ref: own.and(receipt.provider_ref.clone()),
        copy: receipt.address.as_ref().filter(is_copy).cloned(),
        detail: own.and(receipt.detail.clone()),
    }
}

/// The status that they give it, if that is news, and the receipt that says so.
pub fn new_status<'a>(subject: &Subject, kept: &'a [Kept]) -> Option<(Verdict, &'a Kept)> {
    // Once it has been sent anew, only an arrival counts from the attempts before.
    let counts = |receipt: &&Kept| {
        let is_current = receipt.attempt > subject.earlier_attempts;
        receipt.attempt.is_some()
            && receipt.copy.is_none()
            && (is_current || receipt.fact == Fact::Delivered)
    };
    let verdict = verdict(subject.channel, kept.iter().filter(counts).map(|receipt| receipt.fact))?;
    let deciding = kept.iter().filter(counts).filter(|receipt| receipt.fact == verdict.fact);
    let deciding = deciding.min_by_key(|receipt| receipt.digest)?;
    // That a provider took a message does not undo its own later refusal.
    let is_weaker = verdict.status == Status::HandedOff && subject.status == Status::Bounced;
    let is_news = (verdict.status, verdict.reason) != (subject.status, subject.reason);
    (is_news && !is_weaker).then_some((verdict, deciding))
}

/// Corrects an attempt's cost, and says what to charge for the difference.
pub fn reprice(attempt: &mut Attempt, kept: &[Kept]) -> Option<(AccountId, Money)> {
    let own = kept.iter().filter(|receipt| receipt.attempt == Some(attempt.number));
    let own = own.filter(|receipt| receipt.fact != Fact::NotFound);
    // A long SMS can be several of the provider's messages, each with receipts of its own.
    let mut parts = HashMap::new();
    for (receipt, price) in own.clone().filter_map(|receipt| Some((receipt, receipt.price?))) {
        let part = parts.entry(&receipt.provider_ref).or_insert(0);
        *part = price.0.max(*part);
    }
    let reported = (!parts.is_empty()).then(|| Money(parts.values().sum()));
    let (cost, is_priced) = match reported {
        Some(reported) if attempt.is_priced => (reported.max(attempt.cost), true),
        Some(reported) => (reported, true),
        None => (attempt.quote.filter(|_| own.count() > 0 && !attempt.is_priced)?, false),
    };
    let difference = Money(cost.0 - attempt.cost.0);
    let has_changed = (cost, is_priced) != (attempt.cost, attempt.is_priced);
    (attempt.cost, attempt.is_priced) = (cost, is_priced);
    attempt.account.filter(|_| has_changed).map(|account| (account, difference))
}

/// What the last `new` of a delivery's receipts are the first to say.
pub fn sightings(
    subject: &Subject,
    kept: &[Kept],
    new: usize,
) -> impl Iterator<Item = Sighting> + use<> {
    let first = |facts: &[Fact]| {
        let index =
            kept.iter().position(|kept| kept.copy.is_none() && facts.contains(&kept.fact))?;
        (index >= kept.len() - new).then(|| &kept[index])
    };
    let Subject { environment, channel, priority, category, template, accepted_at, .. } = *subject;
    let account = subject.attempts.last().and_then(|attempt| attempt.account);
    let stream = Stream { environment, channel, priority, category, template, account };
    let sighting = |measure, took| Sighting {
        stream,
        delivery: subject.id,
        campaign: subject.campaign,
        accepted_at,
        measure,
        took,
    };
    let took = first(&[Fact::Delivered]).and_then(|receipt| {
        let attempt =
            subject.attempts.iter().find(|attempt| Some(attempt.number) == receipt.attempt)?;
        Some(receipt.received_at.since(attempt.finished_at).as_micros() as i64)
    });
    let seen = [
        first(&[Fact::Opened, Fact::Read, Fact::Clicked])
            .map(|_| sighting(Some(Milestone::Read), None)),
        first(&[Fact::Complained]).map(|_| sighting(Some(Milestone::Complained), None)),
        took.map(|took| sighting(None, Some(took))),
    ];
    seen.into_iter().flatten()
}
