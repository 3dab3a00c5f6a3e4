//! Checks a request against its tenant's configuration, and turns it into an entry.

use std::{collections::HashSet, sync::Arc};

use domain::{
    Category, Channel, Class, Invalid, NotificationId, Priority, TemplateId, Time,
    cascade::Cascade,
    consent::unknown_category,
    digest::Dispatch,
    send::{Addressee, SendRequest, To, key_digest},
};
use ledger::{
    Scope,
    intake::{Key, Notification},
};
use templates::Data;
use uuid::Uuid;

use super::{
    Accepted, Warning,
    entry::{Draft, Entry, Target},
    gathering::{Gathering, as_digest_of_one},
};
use crate::{
    Caller, Error, Result, Service,
    directory::{Setup, Version},
    templates::{check_version, lacking},
};

impl Service {
    /// Also returns the reply to give if the entry turns out to be new.
    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        request: SendRequest,
        fingerprint: Uuid,
    ) -> Result<(Entry, Accepted)> {
        let mut setup = caller.setup.clone();
        let names_a_new_category =
            request.category.as_ref().is_some_and(|key| setup.category(key).is_none());
        if pin(&setup, &request).is_err() || names_a_new_category {
            setup = Box::pin(self.newest_setup(setup.scope.environment)).await?;
        }
        let template = pin(&setup, &request)?;
        let version = match template {
            Some((id, number)) => Some(self.template_version(setup.scope, id, number).await?),
            None => None,
        };
        let category = category_for(&setup, &request, version.as_ref())?;
        // Together, because the log goes by the id's time and the figures by the other.
        let (id, now) = (NotificationId::generate(), Time::now());
        let terms = request.terms(category, version.as_ref().and_then(|v| v.priority), now)?;
        let (channels, cascade) = channels_for(&request, version.as_deref())?;
        let to_a_list = matches!(request.to, To::Many(_));
        let (mut targets, mut data) = (targets(setup.scope, request.to)?, request.data);
        let items = request
            .digest
            .as_ref()
            .map(|digest| as_digest_of_one(digest, &mut data, &mut targets))
            .transpose()?;
        let data = data.map(String::from);
        if let Some(version) = &version {
            let has_subject =
                request.fallback.as_ref().is_some_and(|fallback| fallback.subject.is_some());
            if channels.contains(&Channel::Email) && !has_subject && !version.template.has_subject()
            {
                return Err(Invalid::new("template", "Its email has no subject. Add one to it.")
                    .coded("no_subject")
                    .into());
            }
            check_data(&setup, version, &channels, data.clone(), &targets).await?;
        }
        if !request.attachments.is_empty() && !channels.contains(&Channel::Email) {
            return Err(Invalid::new("attachments", "Only an email takes attachments.").into());
        }
        if !request.dry_run {
            self.intake.admission.add_backlog(
                &setup,
                terms.priority,
                targets.len() * channels.len(),
            )?;
        }

        let environment = setup.scope.environment;
        let window = setup.duplicate_window_at(terms.priority);
        let key = match &request.key {
            Some(key) => Some((key_digest(key), None)),
            None => (!window.is_zero()).then_some((fingerprint, Some(now + window))),
        };
        let key = key.map(|(digest, expires_at)| Key {
            environment,
            digest,
            fingerprint,
            notification: id,
            expires_at,
        });
        let content = request.content.map(|c| serde_json::to_string(&c).expect("plain data"));
        let content =
            content.or(request.fallback.map(|f| serde_json::to_string(&f).expect("plain data")));
        let template_weight = version.map_or(0, |version| version.template.bytes.1);
        let mut weight =
            content.iter().chain(&data).map(String::len).sum::<usize>() + template_weight;
        let (mut warnings, mut gathering) = (warnings(&setup, &channels, &targets), None);
        if let (Some(digest), Some(items), Some((_, version))) = (request.digest, items, template) {
            if terms.priority == Priority::URGENT || category.sensitive {
                let detail = "What is urgent or sensitive is never gathered, so it goes by itself."
                    .to_owned();
                warnings.push(Warning { code: "not_gathered", field: "digest".to_owned(), detail });
            } else if digest
                .window
                .zip(terms.deadline)
                .is_some_and(|(window, deadline)| deadline <= terms.due_at + window.0)
            {
                let detail = "It would expire before its digest could go. Shorten the window, or move the deadline.";
                return Err(Invalid::new("digest.window", detail).coded("already_expired").into());
            } else {
                let (category, priority, channels, cascade) =
                    (category.id.0, terms.priority, channels.clone(), cascade.clone());
                let dispatch = Dispatch {
                    version,
                    category,
                    priority,
                    channels,
                    cascade,
                    weight: template_weight,
                };
                gathering =
                    Some(Gathering::new(digest, setup.rules.zone.clone(), items, &dispatch));
            }
        }

        let accepted = Accepted {
            id,
            status: "accepted",
            duplicate: false,
            category: category.key.clone(),
            priority: terms.priority,
            warnings,
        };
        let mut notification = Notification {
            id,
            environment,
            accepted_at: now,
            key: request.key,
            category: category.id,
            sensitive: category.sensitive,
            template,
            content,
            // Each event keeps its own, until its digest takes it.
            data: data.filter(|_| gathering.is_none() || request.dry_run),
            attachments: None,
            send_at: request.send_at,
            terms,
            campaign: None,
            cascade,
        };
        if !request.attachments.is_empty() {
            let taking = self.take_in_files(
                setup.scope,
                &mut notification,
                request.attachments,
                !request.dry_run,
            );
            // Its deliveries share the bytes.
            weight += Box::pin(taking).await? / targets.len().min(8);
        }
        let draft = Draft { notification, key, channels, weight, to_a_list, gathering };
        Ok((Entry::new(targets, Some(draft)), accepted))
    }
}

/// In the order that they are tried, if they take turns.
fn channels_for(
    request: &SendRequest,
    version: Option<&Version>,
) -> Result<(Vec<Channel>, Option<Cascade>), Invalid> {
    let covered = match version {
        Some(version) => version.channels.clone(),
        None => request.content.iter().flat_map(|content| content.channels()).collect(),
    };
    let usual =
        version.and_then(|version| version.cascade.as_ref()).filter(|_| request.channels.is_none());
    let Some(cascade) = request.route.as_ref().or(usual) else {
        return Ok((request.channels_among(&covered)?, None));
    };
    cascade.validate(&covered).map_err(|invalid| invalid.under("route"))?;
    Ok((cascade.order.clone(), Some(cascade.clone())))
}

async fn check_data(
    setup: &Setup,
    version: &Version,
    channels: &[Channel],
    shared: Option<String>,
    targets: &[Target],
) -> Result<(), Invalid> {
    let (shared, mut tried_shared) = (shared.map(Data::new), false);
    for (index, target) in targets.iter().enumerate().filter(|(_, target)| !target.repeated) {
        let own = target.data().map(str::to_owned);
        if own.is_none() && std::mem::replace(&mut tried_shared, true) {
            continue;
        }
        let (is_own, layers) = (own.is_some(), setup.layers(shared.clone(), own));
        if let Some(variable) =
            lacking(setup, &version.template, channels, layers, !is_own || index == 0).await
        {
            let is_path = variable.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
            let is_data = is_path && version.template.variables().contains(&variable);
            let detail =
                format!("The template needs `{variable}`, and the data has no value for it.");
            let invalid = Invalid::new(if is_data { &*variable } else { "" }, detail)
                .coded("missing_data")
                .under("data");
            return Err(if is_own { invalid.under(&target.field) } else { invalid });
        }
        tokio::task::consume_budget().await;
    }
    Ok(())
}

/// The template and version that the request gets, for good.
fn pin(setup: &Setup, request: &SendRequest) -> Result<Option<(TemplateId, i32)>, Invalid> {
    let Some(key) = &request.template else {
        return Ok(None);
    };
    let template = setup.templates.get(key).ok_or_else(|| {
        let detail = "No template has this key. Create it with POST /v1/templates/{key}/versions.";
        Invalid::new("template", detail).coded("unknown_template")
    })?;
    let version = request.version.or(template.published_version).ok_or_else(|| {
        let detail =
            format!("Publish a version in {}, or name one in \"version\".", setup.scope.mode);
        Invalid::new("template", detail).coded("template_not_published")
    })?;
    check_version(template, version)?;
    Ok(Some((template.id, version)))
}

pub(crate) fn named_category<'a>(setup: &'a Setup, key: &str) -> Result<&'a Category, Invalid> {
    setup.category(key).ok_or_else(|| unknown_category("category", &setup.categories))
}

fn category_for<'a>(
    setup: &'a Setup,
    request: &SendRequest,
    version: Option<&Arc<Version>>,
) -> Result<&'a Category> {
    let Some(version) = version else {
        let by_priority = Class::for_priority(request.priority).as_str();
        return Ok(named_category(setup, request.category.as_deref().unwrap_or(by_priority))?);
    };
    let category = setup.category_by_id(version.category).ok_or(Error::NotFound("category"))?;
    if request.category.as_ref().is_some_and(|asked| *asked != category.key) {
        let detail = format!("The template's category is \"{}\". Leave this out.", category.key);
        return Err(Invalid::new("category", detail).into());
    }
    Ok(category)
}

fn targets(scope: Scope, to: To) -> Result<Vec<Target>, Invalid> {
    let target = |addressee, field| match addressee {
        Addressee::Id(id) => Ok(Target::by_id(scope, id, field)),
        Addressee::Inline(person) => Target::inline(scope, person, field),
    };
    let fields: Vec<_> = (0..to.list().len()).map(|index| to.field(index)).collect();
    let addressees = match to {
        To::One(addressee) => vec![addressee],
        To::Many(addressees) => addressees,
    };
    let pairs = addressees.into_iter().zip(fields);
    let mut targets =
        pairs.map(|(who, field)| target(who, field)).collect::<Result<Vec<_>, _>>()?;
    let mut seen = HashSet::new();
    for Target { identity, repeated, .. } in &mut targets {
        *repeated = !seen.insert(&*identity);
    }
    Ok(targets)
}

fn warnings(setup: &Setup, channels: &[Channel], targets: &[Target]) -> Vec<Warning> {
    let unserved = channels.iter().filter(|&&channel| !setup.serves(channel));
    let waiting = unserved.map(|channel| Warning {
        code: "no_provider",
        field: "channels".to_owned(),
        detail: format!(
            "No provider is connected for {channel}. It waits for one until it expires."
        ),
    });
    let repeated = targets.iter().filter(|target| target.repeated).map(|target| Warning {
        code: "repeated_recipient",
        field: target.field.clone(),
        detail: "This recipient is already in the list, and is told once.".to_owned(),
    });
    let budget = setup.budget().and_then(|budget| {
        let code = if budget.is_spent() { "budget_spent" } else { "budget_nearly_spent" };
        Some(Warning { code, field: String::new(), detail: budget.warning()? })
    });
    waiting.chain(repeated).chain(budget).collect()
}
