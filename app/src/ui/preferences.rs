//! The form for a person's preferences, in the dashboard and in their own center.
//!
//! It carries what it first showed, and only the difference is saved. So a page that was left open
//! cannot undo an opt-out that came later.

use domain::{
    Category, Channel, Invalid,
    consent::{Change, Preferences},
    quiet::QuietHours,
    wording::Wording,
};
use leptos::prelude::*;
use service::topics::Topic;

use crate::web::Form;

pub struct Grid<'a> {
    pub wording: &'static Wording,
    pub categories: &'a [Category],
    pub topics: &'a [Topic],
    /// Each with what to show under its name.
    pub channels: &'a [(Channel, Option<String>)],
}

fn switch_name(category: Option<&Category>, channel: Channel) -> String {
    category.map_or(channel.to_string(), |category| format!("{}.{channel}", category.key))
}

fn topic_name(topic: &Topic) -> String {
    format!("topic:{}", topic.key)
}

fn hours_name(channel: Channel, edge: &str) -> String {
    format!("quiet_hours.{channel}.{edge}")
}

impl Grid<'_> {
    /// The channels' own switches, and then each optional category's.
    fn switches(&self) -> impl Iterator<Item = (Option<&Category>, Channel)> {
        let rows =
            [None].into_iter().chain(self.categories.iter().filter(|c| !c.required).map(Some));
        rows.flat_map(|row| self.channels.iter().map(move |(channel, _)| (row, *channel)))
    }

    pub fn form(&self, preferences: &Preferences) -> Form {
        let mut form = Form::default();
        for (category, channel) in self.switches() {
            if category.map_or(preferences.channel_is_on(channel), |c| {
                preferences.category_is_on(c, channel)
            }) {
                form.tick("on", switch_name(category, channel));
                form.tick("was", switch_name(category, channel));
            }
        }
        for topic in self.topics.iter().filter(|topic| preferences.topics.contains(&topic.key)) {
            form.tick("on", topic_name(topic));
            form.tick("was", topic_name(topic));
        }
        for (&channel, QuietHours { from, to }) in &preferences.quiet_hours {
            form.tick(&hours_name(channel, "from"), from);
            form.tick(&hours_name(channel, "to"), to);
            form.tick("was", format!("{channel} {from} {to}"));
        }
        form
    }

    /// The change, with the labels that were ticked and unticked as its wording.
    pub fn read(&self, form: &Form) -> Result<Change, Invalid> {
        let (mut change, mut labels) = (Change::default(), Vec::new());
        let mut changed = |name: String, label: String| {
            let on = form.has("on", &name);
            (on != form.has("was", &name)).then(|| {
                labels.push(format!("{} {label}", if on { "☑" } else { "☐" }));
                on
            })
        };
        for (category, channel) in self.switches() {
            if let Some(on) = changed(switch_name(category, channel), self.label(category, channel))
            {
                change.set(category.map(|category| category.key.as_str()), channel, on);
            }
        }
        for topic in self.topics {
            change.topics.extend(
                changed(topic_name(topic), topic.name.clone()).map(|on| (topic.key.clone(), on)),
            );
        }
        for &(channel, _) in self.channels {
            let [from, to] = ["from", "to"].map(|edge| form.text(&hours_name(channel, edge)));
            let was = form.all("was").find_map(|was| was.strip_prefix(&format!("{channel} ")));
            if was.unwrap_or(" ") == format!("{from} {to}") {
                continue;
            }
            let hours = match (from.parse(), to.parse()) {
                (Ok(from), Ok(to)) if from != to => Some(QuietHours { from, to }),
                _ if from.is_empty() && to.is_empty() => None,
                _ => {
                    return Err(Invalid::new(
                        format!("quiet_hours.{channel}"),
                        self.wording.bad_hours,
                    ));
                }
            };
            change.quiet_hours.insert(channel, hours);
            labels.push(format!("{}: {}", self.wording.quiet_hours, self.wording.channel(channel)));
        }
        Ok(Change { wording: Some(labels.join("; ").chars().take(3000).collect()), ..change })
    }

    fn label(&self, category: Option<&Category>, channel: Channel) -> String {
        let row =
            category.map_or(self.wording.use_channel, |category| self.wording.category(category));
        format!("{row}: {}", self.wording.channel(channel))
    }

    pub fn table(&self) -> AnyView {
        let (form, wording) = (expect_context::<Form>(), self.wording);
        let heading = |(channel, address): &(Channel, Option<String>)| {
            view! {
                <th scope="col">{wording.channel(*channel)}<span class="address">{address.clone()}</span></th>
            }
        };
        let row = |category: Option<&Category>| {
            let cell = |&(channel, _): &(Channel, _)| {
                let name = switch_name(category, channel);
                let inside = match category.is_some_and(|category| category.required) {
                    true => view! { <span class="muted small">{wording.always}</span> }.into_any(),
                    false => view! {
                        <label><input type="checkbox" name="on" checked=form.has("on", &name) value=name.clone()
                            aria-label=self.label(category, channel) /></label>
                    }.into_any(),
                };
                view! { <td class=channel.as_str()>{inside}</td> }
            };
            let name = category
                .map_or(wording.use_channel, |category| wording.category(category))
                .to_owned();
            view! { <tr class=category.is_none().then_some("master")><th scope="row">{name}</th>{self.channels.iter().map(cell).collect_view()}</tr> }
        };
        let was = form
            .all("was")
            .map(|was| view! { <input type="hidden" name="was" value=was.to_owned() /> });
        let topic = |topic: &Topic| {
            let (name, label) = (topic_name(topic), topic.name.clone());
            view! { <label class="choice"><input type="checkbox" name="on" checked=form.has("on", &name) value=name.clone() />{label}</label> }
        };
        let topics = (!self.topics.is_empty()).then(|| view! {
            <fieldset><legend><h2>{wording.topics}</h2></legend>{self.topics.iter().map(topic).collect_view()}</fieldset>
        });
        view! {
            <table class="grid">
                <thead><tr><td></td>{self.channels.iter().map(heading).collect_view()}</tr></thead>
                <tbody>{row(None)}{self.categories.iter().map(Some).map(row).collect_view()}</tbody>
            </table>
            {topics}
            {was.collect_view()}
        }
        .into_any()
    }

    pub fn quiet_hours(&self) -> AnyView {
        let (form, wording) = (expect_context::<Form>(), self.wording);
        let row = |&(channel, _): &(Channel, _)| {
            let error = form.take_error_for(&format!("quiet_hours.{channel}"));
            let edge = |edge, label: &'static str| {
                let (name, full_label) =
                    (hours_name(channel, edge), format!("{}: {label}", wording.channel(channel)));
                view! {
                    <label><span class="muted small">{label}</span>
                        <input class="control" type="time" value=form.text(&name).to_owned() name=name.clone() aria-label=full_label
                            aria-invalid=error.is_some().then_some("true") autofocus=error.is_some() />
                    </label>
                }
            };
            view! {
                <div class="hours"><span>{wording.channel(channel)}</span>{edge("from", wording.from)}{edge("to", wording.to)}</div>
                {error.clone().map(|error| view! { <p class="error" role="alert">{error}</p> })}
            }
        };
        view! {
            <div class="stack tight"><h2>{wording.quiet_hours}</h2><p class="muted">{wording.quiet_lead}</p></div>
            {self.channels.iter().map(row).collect_view()}
        }
        .into_any()
    }
}
