//! What one simulator's connections share.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::{Call, Event, Received, callbacks::Plan, keys::Identity, resend, script::Script};

pub type Observer = Box<dyn Fn(Received) + Send + Sync>;

#[derive(Default)]
pub struct State {
    pub identity: Identity,
    pub script: Mutex<Script>,
    pub plan: Mutex<Option<Arc<Plan>>>,
    pub received: Mutex<Vec<Received>>,
    pub requests: Mutex<Vec<Call>>,
    pub resend_keys: Mutex<resend::Keys>,
    pub hides_from_lookups: AtomicBool,
    pub offers_starttls: AtomicBool,
    pub smtp_sessions: AtomicUsize,
    pub handshakes: AtomicUsize,
    /// By `provider_ref`, so that lookups agree with the callbacks that have been made.
    fates: Mutex<HashMap<String, Event>>,
    observer: Option<Observer>,
}

impl State {
    pub fn new(observer: Option<Observer>) -> Self {
        Self { observer, ..Self::default() }
    }

    pub fn keeps_records(&self) -> bool {
        self.observer.is_none()
    }

    pub fn take(self: &Arc<Self>, message: Received) {
        let planned = self.plan.lock().clone().map(|plan| (plan, message.clone()));
        match &self.observer {
            Some(observer) => observer(message),
            None => self.received.lock().push(message),
        }
        if let Some((plan, message)) = planned {
            tokio::spawn(plan.carry_out(Arc::downgrade(self), message));
        }
    }

    pub fn note(&self, message: &Received, event: Event) {
        if self.keeps_records() && !matches!(event, Event::Opened | Event::Complaint) {
            self.fates.lock().insert(message.provider_ref.clone(), event);
        }
    }

    /// What a lookup can find, newest first, each with the last thing reported of it.
    pub fn records(
        &self,
        kind: &str,
        is_wanted: impl Fn(&Received) -> bool,
    ) -> Vec<(Received, Option<Event>)> {
        if self.hides_from_lookups.load(Relaxed) {
            return Vec::new();
        }
        let (received, fates) = (self.received.lock(), self.fates.lock());
        let wanted = received.iter().rev().filter(|one| one.kind == kind && is_wanted(one));
        wanted.map(|one| (one.clone(), fates.get(&one.provider_ref).copied())).collect()
    }
}
